#include "tests/sim/world.h"

enum {
    TICK_US = 200 * 1000,
    BAD_TEST_US = 100, /* How fast a bad node or GPU fails a test. */
    FIXTURE_TESTS = 5,
    MOST_SESSIONS = 50,
    MOST_QUIET_TICKS = 5 * 3600, /* An hour without an attempt means that the run hangs. */
};

typedef enum { TO_SCHED, TO_WORKER, TO_PROCESS, RESTART } Destination;

/* Something that will happen: a message arrives, or a process ends its load or its test. */
typedef struct {
    uint64_t at_us, serial;
    Destination to;
    Event event;
    Action action;
    Tf__Attempt attempt;
    GArray *returned;
    bool on_bad_gpu;
} Happening;

/* The worker's side of a task. */
typedef struct {
    uint32_t id, rank, n_gpus, suite;
    bool bad, own_list;
    bool loaded, busy, finishing;
    uint32_t test;
    uint64_t idle_since_us; /* 0 before its first test. */
    GQueue queue;           /* Of test indices. */
} Process;

typedef struct {
    const Scenario *scenario;
    GRand *rand;
    Audit *audit;
    uint8_t **ran; /* For each test of each suite: whether it has ever been executed. */
    uint32_t losses, restarts;
    Summary summary;

    /* Of one session. */
    Sched *sched;
    GSequence *future;
    GHashTable *processes;
    uint64_t *up_us, *down_us; /* For each rank: when the latest message will arrive. */
    uint64_t now_us, serial;
} World;

static bool chance(World *world, double p)
{
    return p > 0 && g_rand_double(world->rand) < p;
}

static uint64_t up_to(World *world, uint64_t most)
{
    return (uint64_t)g_rand_double_range(world->rand, 0, (double)most);
}

static void happening_free(Happening *happening)
{
    if (happening->returned)
        g_array_unref(happening->returned);
    g_free(happening);
}

static int compare_happenings(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    const Happening *x = a, *y = b;
    if (x->at_us != y->at_us)
        return x->at_us < y->at_us ? -1 : 1;
    return x->serial < y->serial ? -1 : 1;
}

static Happening *schedule(World *world, Destination to, uint64_t at_us)
{
    Happening *happening = g_new(Happening, 1);
    *happening = (Happening){.at_us = at_us, .serial = world->serial++, .to = to};
    g_sequence_insert_sorted(world->future, happening, compare_happenings, NULL);
    return happening;
}

/* Messages on one link keep their order. */
static Happening *send(World *world, Destination to, uint32_t rank, uint64_t after_us)
{
    const Scenario *scenario = world->scenario;
    uint64_t *latest_us = to == TO_SCHED ? &world->up_us[rank] : &world->down_us[rank];
    uint64_t delay_us =
        scenario->least_delay_us + up_to(world, scenario->most_delay_us - scenario->least_delay_us);
    *latest_us = MAX(*latest_us, world->now_us + delay_us);
    return schedule(world, to, *latest_us + after_us);
}

/* Workers */

static Happening *reply(World *world, const Process *process, EventKind kind)
{
    uint64_t after_us = kind == EVENT_ENDED ? world->scenario->exit_us : 0;
    Happening *happening = send(world, TO_SCHED, process->rank, after_us);
    happening->event = (Event){.kind = kind, .task = process->id};
    return happening;
}

static void report(World *world, const Process *process, Tf__Attempt attempt, Range covers)
{
    do {
        Happening *happening = reply(world, process, EVENT_RESULT);
        happening->attempt = attempt;
        happening->event.result.covers = covers;
    } while (world->scenario->jumbled && chance(world, 0.05));
}

static void report_fault(World *world, const Process *process, Tf__Phase phase)
{
    report(world, process, (Tf__Attempt){.phase = phase, .outcome = TF__OUTCOME__CRASHED},
           (Range){0});
}

static void process_free(Process *process)
{
    g_queue_clear(&process->queue);
    g_free(process);
}

static void end_process(World *world, Process *process)
{
    if (world->scenario->jumbled) {
        report(world, process, (Tf__Attempt){.test = UINT32_MAX}, (Range){0, UINT32_MAX});
        reply(world, process, EVENT_ENDED);
    }
    reply(world, process, EVENT_ENDED);
    g_hash_table_remove(world->processes, GUINT_TO_POINTER(process->id));
}

static void work_for(World *world, Process *process, uint64_t us)
{
    process->busy = true;
    schedule(world, TO_PROCESS, world->now_us + us)->event.task = process->id;
}

static uint64_t duration_us(const World *world, const Process *process)
{
    const SimSuite *suite = scenario_suite(world->scenario, process->suite);
    return process->bad ? BAD_TEST_US : suite->duration_us[process->test];
}

static void go_on(World *world, Process *process)
{
    const SimSuite *suite = scenario_suite(world->scenario, process->suite);
    if (process->busy)
        return;
    if (process->queue.length) {
        if (process->idle_since_us)
            world->summary.starved_us += world->now_us - process->idle_since_us;
        process->test = GPOINTER_TO_UINT(g_queue_pop_head(&process->queue));
        work_for(world, process, duration_us(world, process));
    } else if (process->finishing) {
        if (chance(world, suite->exit_fails))
            report_fault(world, process, TF__PHASE__EXIT);
        end_process(world, process);
    }
}

static void end_load(World *world, Process *process)
{
    const SimSuite *suite = scenario_suite(world->scenario, process->suite);
    uint64_t load_us = suite->load_us + world->scenario->spawn_us;
    world->summary.load_us += load_us;
    if (chance(world, suite->load_fails) ||
        (process->bad && world->scenario->badness == BAD_CANNOT_LOAD)) {
        report_fault(world, process, TF__PHASE__LOAD);
        end_process(world, process);
        return;
    }
    bool dies = chance(world, suite->ends_silently);
    if (!dies || chance(world, 0.5)) {
        process->loaded = true;
        process->own_list = chance(world, suite->list_differs);
        Event *event = &reply(world, process, EVENT_LOADED)->event;
        event->loaded.list = sim_suite_list(suite);
        event->loaded.same_list = !process->own_list;
        event->loaded.load_us = load_us;
    }
    if (dies)
        end_process(world, process);
}

static Tf__Outcome outcome_of(Behaviour behaviour, bool first_time, uint32_t gpus)
{
    switch (behaviour) {
    case DOES_FAIL:
    case DOES_POISON:
        return TF__OUTCOME__FAILED;
    case DOES_SKIP:
        return TF__OUTCOME__SKIPPED;
    case DOES_FAIL_FIRST:
        return first_time ? TF__OUTCOME__FAILED : TF__OUTCOME__PASSED;
    case DOES_FAIL_THEN_SKIP:
        return first_time ? TF__OUTCOME__FAILED : TF__OUTCOME__SKIPPED;
    case DOES_CRASH:
    case DOES_CRASH_FIXTURE:
        return TF__OUTCOME__CRASHED;
    case DOES_WANT_GPUS:
        return gpus < SIM_GPUS_WANTED ? TF__OUTCOME__SKIPPED : TF__OUTCOME__PASSED;
    case DOES_PASS:
    case DOES_COUNT:
        break;
    }
    return TF__OUTCOME__PASSED;
}

static void end_test(World *world, Process *process)
{
    const SimSuite *suite = scenario_suite(world->scenario, process->suite);
    Behaviour behaviour = suite->behaviour[process->test];
    if (process->bad)
        behaviour = world->scenario->badness == BAD_CRASHES ? DOES_CRASH : DOES_FAIL;
    uint8_t *ran = &world->ran[process->suite][process->test];
    Tf__Attempt attempt = {
        .test = process->test,
        .outcome = outcome_of(behaviour, !*ran, process->n_gpus),
        .duration_us = duration_us(world, process),
    };
    if (behaviour == DOES_WANT_GPUS && attempt.outcome == TF__OUTCOME__SKIPPED)
        attempt.gpus_wanted = SIM_GPUS_WANTED;
    if (behaviour == DOES_PASS && process->own_list && chance(world, 0.1))
        attempt.outcome = TF__OUTCOME__NOT_RUN;
    *ran = true;
    world->summary.test_us += attempt.duration_us;
    process->idle_since_us = world->now_us;

    Range covers = {process->test, behaviour == DOES_CRASH_FIXTURE ? FIXTURE_TESTS : 0};
    report(world, process, attempt, covers);
    if (attempt.outcome == TF__OUTCOME__CRASHED || behaviour == DOES_POISON)
        end_process(world, process);
    else
        go_on(world, process);
}

static void start_process(World *world, const Action *action, bool on_bad_gpu)
{
    const Scenario *scenario = world->scenario;
    Process *process = g_new(Process, 1);
    *process = (Process){
        .id = action->task,
        .rank = action->rank,
        .n_gpus = action->n_gpus,
        .suite = action->suite,
        .bad = on_bad_gpu || (int)scenario_rank(scenario, action->rank)->node == scenario->bad_node,
    };
    g_hash_table_insert(world->processes, GUINT_TO_POINTER(process->id), process);
    work_for(world, process, scenario->spawn_us + scenario_suite(scenario, action->suite)->load_us);
}

static void give_back(World *world, Process *process)
{
    GArray *ranges = g_array_new(false, false, sizeof(Range));
    while (process->queue.length) {
        Range one = {GPOINTER_TO_UINT(g_queue_pop_head(&process->queue)), 1};
        Range *last = ranges->len ? &g_array_index(ranges, Range, ranges->len - 1) : NULL;
        if (last && last->first + last->count == one.first)
            last->count++;
        else
            g_array_append_val(ranges, one);
    }
    Happening *happening = reply(world, process, EVENT_RETURNED);
    happening->returned = ranges;
    happening->event.returned.ranges = (Range *)ranges->data;
    happening->event.returned.n_ranges = ranges->len;
}

static void obey(World *world, Process *process, const Action *action)
{
    if (action->kind == ACTION_CANCEL) {
        end_process(world, process);
        return;
    }
    if (action->kind == ACTION_RECALL)
        give_back(world, process);
    process->finishing |= action->kind == ACTION_FINISH;
    for (uint32_t i = 0; i < action->range.count; i++)
        g_queue_push_tail(&process->queue, GUINT_TO_POINTER(action->range.first + i));
    go_on(world, process);
}

/* The coordinator */

static void step(World *world, Happening *happening, GArray *actions)
{
    Event *event = &happening->event;
    event->now_ms = (int64_t)(world->now_us / 1000);
    if (event->kind == EVENT_RESULT)
        event->result.attempt = &happening->attempt;
    if (event->kind == EVENT_TICK)
        schedule(world, TO_SCHED, world->now_us + TICK_US)->event.kind = EVENT_TICK;

    g_array_set_size(actions, 0);
    sched_step(world->sched, event, actions);
    audit_step(world->audit, event, actions);
    for (uint32_t i = 0; i < actions->len; i++) {
        const Action *action = &g_array_index(actions, Action, i);
        if (action->kind >= ACTION_RECORD)
            continue;
        Happening *order = send(world, TO_WORKER, action->rank, 0);
        order->action = *action;
        order->event.task = action->task;
        order->on_bad_gpu = (int)action->rank == world->scenario->bad_gpu_rank && action->n_gpus &&
                            action->gpus[0] == 0;
    }
}

static void happen(World *world, Happening *happening, GArray *actions)
{
    Process *process =
        g_hash_table_lookup(world->processes, GUINT_TO_POINTER(happening->event.task));
    world->now_us = happening->at_us;
    if (happening->to == TO_SCHED) {
        step(world, happening, actions);
    } else if (happening->to == TO_WORKER && happening->action.kind == ACTION_START) {
        start_process(world, &happening->action, happening->on_bad_gpu);
    } else if (happening->to == TO_WORKER && process) {
        obey(world, process, &happening->action);
    } else if (happening->to == TO_PROCESS && process) {
        process->busy = false;
        (process->loaded ? end_test : end_load)(world, process);
    }
}

/* A lost rank goes on working and talking, like one that was only cut off for a while. */
static void plan_session(World *world)
{
    const Scenario *scenario = world->scenario;
    schedule(world, TO_SCHED, world->now_us)->event.kind = EVENT_TICK;
    for (uint32_t rank = 0; rank < scenario->ranks->len; rank++)
        send(world, TO_SCHED, rank, 0)->event = (Event){.kind = EVENT_RANK_READY, .rank = rank};
    for (; world->losses; world->losses--) {
        uint32_t rank = (uint32_t)up_to(world, scenario->ranks->len);
        schedule(world, TO_SCHED, world->now_us + up_to(world, scenario->span_us))->event =
            (Event){.kind = EVENT_RANK_LOST, .rank = rank};
    }
    if (world->restarts) {
        world->restarts--;
        schedule(world, RESTART, world->now_us + up_to(world, scenario->span_us));
    }
}

static SchedState play(World *world)
{
    g_autoptr(GArray) actions = g_array_new(false, false, sizeof(Action));
    uint32_t attempts = 0, quiet_ticks = 0;
    while (sched_state(world->sched) == SCHED_WORKING) {
        GSequenceIter *next = g_sequence_get_begin_iter(world->future);
        Happening *happening = g_sequence_get(next);
        if (happening->to == RESTART)
            return SCHED_WORKING;
        happen(world, happening, actions);
        quiet_ticks += happening->event.kind == EVENT_TICK;
        g_sequence_remove(next);

        if (attempts != audit_tally(world->audit)->attempts)
            quiet_ticks = 0;
        attempts = audit_tally(world->audit)->attempts;
        audit_check(world->audit, quiet_ticks < MOST_QUIET_TICKS);
    }
    audit_end_session(world->audit, sched_state(world->sched));
    return sched_state(world->sched);
}

static SchedState run_session(World *world, const SchedSuite *specs)
{
    const Scenario *scenario = world->scenario;
    g_autoptr(Sched) sched = sched_new(specs, scenario->suites->len, scenario_rank(scenario, 0),
                                       scenario->ranks->len, audit_tally(world->audit)->tasks + 1);
    g_autoptr(GSequence) future = g_sequence_new((GDestroyNotify)happening_free);
    g_autoptr(GHashTable) processes =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_free);
    world->sched = sched;
    world->future = future;
    world->processes = processes;
    audit_begin_session(world->audit, sched);
    plan_session(world);
    return play(world);
}

Summary world_run(const Scenario *scenario, uint32_t seed)
{
    uint32_t n_suites = scenario->suites->len;
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autofree SchedSuite *specs = scenario_specs(scenario);
    g_autofree uint64_t *links_us = g_new0(uint64_t, 2 * (size_t)scenario->ranks->len);
    g_autoptr(GPtrArray) ran = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < n_suites; i++)
        g_ptr_array_add(ran, g_new0(uint8_t, scenario_suite(scenario, i)->count));
    World world = {
        .scenario = scenario,
        .rand = rand,
        .audit = audit_new(scenario, seed),
        .ran = (uint8_t **)ran->pdata,
        .losses = scenario->losses,
        .restarts = scenario->restarts,
        .up_us = links_us,
        .down_us = links_us + scenario->ranks->len,
    };
    do
        audit_check(world.audit, ++world.summary.sessions <= MOST_SESSIONS);
    while (run_session(&world, specs) != SCHED_DONE);

    world.summary.tally = *audit_tally(world.audit);
    world.summary.end_us = world.now_us;
    audit_free(world.audit);
    return world.summary;
}
