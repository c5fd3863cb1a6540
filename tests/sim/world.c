#include "tests/sim/world.h"

#include "reports/reports.h"
#include "runner/coordinator/coordinator.h"

#include <glib/gstdio.h>

enum {
    TICK_US = 200 * 1000,
    RECORDS_PER_FRAME = 64,
    MOST_SESSIONS = 50,
    MOST_QUIET_TICKS = 5 * 3600, /* An hour without a record means that the run hangs. */
};

struct World {
    const Scenario *scenario;
    uint32_t seed;
    GRand *rand;
    Workers *workers;
    Run *timings;
    Audit *audit; /* NULL unless the plan is the whole scenario. */

    /* Of one session. */
    Run *run;
    JournalWriter *journal;
    uint32_t records, records_per_frame;
};

static void check_no_error(const World *world, const GError *error)
{
    if (error)
        g_error("seed %u: %s", world->seed, error->message);
}

static void apply(const World *world, Run *run, const Tf__Record *record)
{
    GError *error = NULL;
    run_apply(run, record, (JournalPlace){0}, &error);
    check_no_error(world, error);
}

/* The coordinator's output */

static void flush(const World *world)
{
    GError *error = NULL;
    journal_writer_flush(world->journal, &error);
    check_no_error(world, error);
}

static void record(const Tf__Record *record, void *data)
{
    World *world = data;
    apply(world, world->run, record);
    journal_writer_add(world->journal, record);
    if (++world->records % world->records_per_frame == 0)
        flush(world);
}

static void order(uint32_t rank, const Tf__Order *order, void *data)
{
    workers_order(((World *)data)->workers, rank, order);
}

static void watch(const Event *event, const GArray *actions, void *data)
{
    const World *world = data;
    if (world->audit)
        audit_step(world->audit, event, actions);
}

/* Timings */

static void add_timed_suite(const World *world, uint32_t index)
{
    const SimSuite *suite = scenario_suite(world->scenario, index);
    Tf__Task task = TF__TASK__INIT;
    Tf__TaskLoaded loaded = TF__TASK_LOADED__INIT;
    Tf__TestList *list = message_new(&tf__test_list__descriptor);
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    task.id = loaded.task = index + 1;
    task.suite = list->suite = attempt.suite = index;
    loaded.load_us = suite->load_us;
    for (uint32_t test = 0; test < suite->count; test++)
        MESSAGE_APPEND(list, names, g_strdup(sim_name('t', test).text));
    apply(world, world->timings, RECORD(TASK, task, &task));
    apply(world, world->timings, RECORD(TASK_LOADED, task_loaded, &loaded));
    apply(world, world->timings, RECORD(TEST_LIST, test_list, list));
    message_free(list);

    attempt.outcome = TF__OUTCOME__PASSED;
    for (attempt.test = 0; attempt.test < suite->count; attempt.test++) {
        attempt.duration_us = suite->duration_us[attempt.test];
        apply(world, world->timings, RECORD(ATTEMPT, attempt, &attempt));
    }
}

World *world_new(const Scenario *scenario, uint32_t seed)
{
    World *world = g_new(World, 1);
    *world = (World){.scenario = scenario,
                     .seed = seed,
                     .rand = g_rand_new_with_seed(seed),
                     .timings = run_new("")};
    world->workers = workers_new(scenario, world->rand);

    g_autoptr(Tf__Plan) plan = scenario_plan(scenario);
    apply(world, world->timings, RECORD(PLAN, plan, plan));
    for (uint32_t i = 0; i < scenario->suites->len; i++) {
        if (scenario_suite(scenario, i)->timed)
            add_timed_suite(world, i);
    }
    return world;
}

void world_free(World *world)
{
    g_clear_pointer(&world->audit, audit_free);
    run_free(world->timings);
    workers_free(world->workers);
    g_rand_free(world->rand);
    g_free(world);
}

/* Sessions */

static int64_t now_ms(const World *world)
{
    return (int64_t)(workers_times(world->workers).now_us / 1000);
}

static void record_session(World *world)
{
    Tf__Session *session = message_new(&tf__session__descriptor);
    session->started_at_ms = now_ms(world);
    for (uint32_t i = 0; i < world->scenario->ranks->len; i++) {
        const SchedRank *has = scenario_rank(world->scenario, i);
        Tf__RankInfo *rank = message_new(&tf__rank_info__descriptor);
        rank->rank = i;
        rank->slots = has->slots;
        rank->cpus = has->cpus;
        message_set(&rank->node, sim_name('n', has->node).text);
        for (uint32_t gpu = 0; gpu < has->gpus; gpu++)
            MESSAGE_APPEND(rank, gpus, g_strdup(sim_name('g', gpu).text));
        MESSAGE_APPEND(session, ranks, rank);
    }
    record(RECORD(SESSION, session, session), world);
    message_free(session);
}

static void post_within_span(World *world, Arrival arrival)
{
    double delay_us = g_rand_double_range(world->rand, 0, (double)world->scenario->span_us);
    workers_post(world->workers, (uint64_t)delay_us, arrival);
}

/* A lost rank goes on working and talking, like one that was only cut off for a while. */
static void plan_session(World *world, const SessionSetup *setup)
{
    if (setup->plan)
        workers_begin_run(world->workers);
    workers_begin_session(world->workers, world->run->plan->settings);
    workers_post(world->workers, 0, (Arrival){.event.kind = EVENT_TICK});
    for (uint32_t i = 0; i < setup->losses; i++) {
        uint32_t rank = sim_from_to(world->rand, 0, world->scenario->ranks->len - 1);
        post_within_span(world, (Arrival){.event = {.kind = EVENT_RANK_LOST, .rank = rank}});
    }
    if (setup->stops)
        post_within_span(world, (Arrival){.stops = true});
}

static SchedState play(World *world, Coordinator *coordinator, const SessionSetup *setup)
{
    g_autofree bool *lost = g_new0(bool, world->scenario->ranks->len);
    uint32_t quiet_ticks = 0;
    while (sched_state(coordinator_sched(coordinator)) == SCHED_WORKING) {
        Arrival arrival = workers_next(world->workers);
        if (arrival.stops)
            return SCHED_WORKING;
        uint32_t before = world->records;
        coordinator_set_time(coordinator, now_ms(world));
        if (arrival.reply) {
            coordinator_take_reply(coordinator, arrival.rank, arrival.reply);
            if (setup->listen && !lost[arrival.rank])
                setup->listen(&arrival, before, world->records, setup->data);
            message_free(arrival.reply);
        } else {
            coordinator_step(coordinator, arrival.event);
            if (arrival.event.kind == EVENT_RANK_LOST || arrival.event.kind == EVENT_RANK_READY)
                lost[arrival.event.rank] = arrival.event.kind == EVENT_RANK_LOST;
            if (arrival.event.kind == EVENT_TICK) {
                workers_post(world->workers, TICK_US, arrival);
                quiet_ticks++;
            }
        }
        if (world->records > before)
            quiet_ticks = 0;
        if (quiet_ticks >= MOST_QUIET_TICKS)
            g_error("seed %u: the run hangs", world->seed);
    }
    SchedState state = sched_state(coordinator_sched(coordinator));
    if (world->audit)
        audit_end_session(world->audit, state);
    return state;
}

static SchedState coordinate(World *world, const SessionSetup *setup)
{
    const Scenario *scenario = world->scenario;
    g_autofree uint64_t *memory_mb = g_new(uint64_t, scenario->ranks->len);
    for (uint32_t i = 0; i < scenario->ranks->len; i++)
        memory_mb[i] = scenario_rank(scenario, i)->node_memory_mb;
    g_autoptr(SchedInput) input =
        sched_input_new(world->run, world->run->plan->settings, world->timings);
    CoordinatorOutput output = {.record = record, .order = order, .watch = watch, .data = world};
    g_autoptr(Coordinator) coordinator =
        coordinator_new(world->run, input, memory_mb, false, output);
    if (world->audit)
        audit_begin_session(world->audit, world->run);
    plan_session(world, setup);
    return play(world, coordinator, setup);
}

static void record_close(World *world, bool complete)
{
    Tf__Close close = TF__CLOSE__INIT;
    close.complete = complete;
    close.closed_at_ms = now_ms(world);
    if (complete && *world->run->plan->settings->baseline) {
        GError *error = NULL;
        apply(world, world->run, RECORD(CLOSE, close, &close));
        run_settle(world->run);
        g_autoptr(Tf__Comparison) comparison = run_compare_with_baseline(world->run, &error);
        check_no_error(world, error);
        record(RECORD(COMPARISON, comparison, comparison), world);
    }
    record(RECORD(CLOSE, close, &close), world);
}

Run *world_session(World *world, const SessionSetup *setup)
{
    GError *error = NULL;
    world->records = 0;
    world->records_per_frame = setup->frames_each_record ? 1 : RECORDS_PER_FRAME;
    world->journal =
        journal_writer_open(setup->folder, setup->plan ? JOURNAL_NEW : JOURNAL_RESUME, &error);
    check_no_error(world, error);
    world->run = setup->plan ? run_new(setup->folder) : run_load(setup->folder, &error);
    check_no_error(world, error);
    if (setup->plan)
        record(RECORD(PLAN, plan, (Tf__Plan *)setup->plan), world);
    record_session(world);

    SchedState state = coordinate(world, setup);
    bool killed = state == SCHED_WORKING && sim_chance(world->rand, 0.5);
    if (!killed)
        record_close(world, state == SCHED_DONE);
    flush(world);
    g_clear_pointer(&world->journal, journal_writer_free);
    run_judge(world->run);
    return g_steal_pointer(&world->run);
}

void world_remove_run(const char *folder)
{
    g_autofree char *journal = g_build_filename(folder, JOURNAL_FILE_NAME, NULL);
    g_remove(journal);
    g_rmdir(folder);
}

Summary world_run_keeping(const Scenario *scenario, uint32_t seed, Run **kept)
{
    GError *error = NULL;
    g_autoptr(World) world = world_new(scenario, seed);
    g_autoptr(Tf__Plan) plan = scenario_plan(scenario);
    g_autofree char *folder = g_dir_make_tmp("testfan-sim-XXXXXX", &error);
    check_no_error(world, error);
    world->audit = audit_new(scenario, seed);

    Summary summary = {0};
    for (bool complete = false; !complete; summary.sessions++) {
        audit_check(world->audit, summary.sessions < MOST_SESSIONS);
        bool first = summary.sessions == 0;
        g_autoptr(Run) run =
            world_session(world, &(SessionSetup){.folder = folder,
                                                 .plan = first ? plan : NULL,
                                                 .losses = first ? scenario->losses : 0,
                                                 .stops = summary.sessions < scenario->restarts});
        complete = run->complete;
    }

    const Run *run = *kept = run_load(folder, &error);
    check_no_error(world, error);
    audit_check(world->audit, run->judgement.verdict != VERDICT_INCOMPLETE);
    summary.failed = run->totals.failing;
    summary.abandoned = run->totals.of[TF__OUTCOME__NOT_RUN];
    summary.tally = *audit_tally(world->audit);
    summary.times = workers_times(world->workers);
    world_remove_run(folder);
    return summary;
}

Summary world_run(const Scenario *scenario, uint32_t seed)
{
    g_autoptr(Run) run = NULL;
    return world_run_keeping(scenario, seed, &run);
}
