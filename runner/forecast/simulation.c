#include "runner/forecast/simulation.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "runner/coordinator/coordinator.h"
#include "runner/forecast/virtual.h"
#include "runner/trials/lessons.h"
#include "worker/node/share.h"

/* Ticks are as frequent as in a real run at first. Later they come after this share of the time so
 * far, which changes a result by no more, and lets a week be simulated in seconds. */
enum { TICK_US = 100 * 1000, TICK_PARTS = 2000 };

/* A run's clock stops at about twice this. */
enum { MOST_DAYS = 100 };

typedef struct {
    Run *run;
    JournalWriter *journal;
    VirtualWorkers *workers;
    GError *error;
} Simulation;

static void record(const Tf__Record *record, void *data)
{
    Simulation *simulation = data;
    run_apply(simulation->run, record, (JournalPlace){0},
              simulation->error ? NULL : &simulation->error);
    if (simulation->journal)
        journal_writer_add(simulation->journal, record);
}

static void order(uint32_t rank G_GNUC_UNUSED, const Tf__Order *order, void *data)
{
    const Simulation *simulation = data;
    if (order->kind_case != TF__ORDER__KIND_START) {
        virtual_order(simulation->workers, order);
        return;
    }
    const Run *run = simulation->run;
    const RunTask *task = run->tasks->pdata[run->tasks->len - 1];
    virtual_start(simulation->workers, run->suites[task->suite].spec, task, order->start);
}

static void record_plan(Simulation *simulation, const Run *recorded, const Allocation *allocation,
                        bool timed)
{
    g_autoptr(Tf__Plan) plan = message_copy(recorded->plan);
    plan->settings->jobs = allocation->jobs;
    message_set(&plan->settings->baseline, "");
    if (timed)
        lessons_apply(plan, recorded);
    record(RECORD(PLAN, plan, plan), simulation);
}

static void record_session(Simulation *simulation, const Allocation *allocation, Tf__Hello *hello)
{
    g_autoptr(GPtrArray) shares = share_out(&hello, 1, simulation->run->plan->settings);
    const Tf__Setup *share = shares->pdata[0];
    Tf__Session *session = message_new(&tf__session__descriptor);
    for (uint32_t i = 0; i < allocation->nodes; i++) {
        g_autofree char *node = g_strdup_printf("node%u", i);
        Tf__RankInfo rank = TF__RANK_INFO__INIT;
        rank.rank = i;
        rank.node = node;
        rank.slots = share->slots;
        rank.cpus = share->cpus;
        rank.gpus = share->gpus;
        rank.n_gpus = share->n_gpus;
        rank.gpu_slots = share->gpu_slots;
        rank.n_gpu_slots = share->n_gpu_slots;
        MESSAGE_APPEND(session, ranks, message_copy(&rank));
    }
    record(RECORD(SESSION, session, session), simulation);
    message_free(session);
}

static void coordinate(Simulation *simulation, Coordinator *coordinator, uint32_t n_ranks)
{
    int64_t tick_us = virtual_now_us(simulation->workers);
    coordinator_set_time(coordinator, tick_us / 1000);
    for (uint32_t rank = 0; rank < n_ranks; rank++)
        coordinator_step(coordinator, (Event){.kind = EVENT_RANK_READY, .rank = rank});

    while (sched_state(coordinator_sched(coordinator)) == SCHED_WORKING && !simulation->error) {
        uint32_t rank;
        g_autoptr(Tf__Reply) reply = virtual_next(simulation->workers, tick_us, &rank);
        coordinator_set_time(coordinator, virtual_now_us(simulation->workers) / 1000);
        if (reply) {
            coordinator_take_reply(coordinator, rank, reply);
        } else {
            coordinator_step(coordinator, (Event){.kind = EVENT_TICK});
            tick_us += MAX(TICK_US, tick_us / TICK_PARTS);
        }
        if (tick_us > MOST_DAYS * G_TIME_SPAN_DAY && !simulation->error)
            fail(&simulation->error, "on %u node%s, the work would take more than %d days", n_ranks,
                 text_plural(n_ranks), MOST_DAYS);
    }
}

Run *simulation_run(const Workload *workload, const Allocation *allocation, bool timed,
                    JournalWriter *journal, GError **error)
{
    g_autoptr(Run) run = run_new("");
    g_autoptr(VirtualWorkers) workers = virtual_new(workload, allocation);
    g_autoptr(Tf__Hello) hello = allocation_hello(allocation);
    Simulation simulation = {.run = run, .journal = journal, .workers = workers};
    record_plan(&simulation, workload->run, allocation, timed);
    record_session(&simulation, allocation, hello);

    g_autofree uint64_t *memory_mb = g_new(uint64_t, allocation->nodes);
    for (uint32_t i = 0; i < allocation->nodes; i++)
        memory_mb[i] = hello->memory_mb;
    g_autoptr(SchedInput) input =
        sched_input_new(run, run->plan->settings, timed ? workload->run : NULL);
    CoordinatorOutput output = {.record = record, .order = order, .data = &simulation};
    g_autoptr(Coordinator) coordinator = coordinator_new(run, input, memory_mb, false, output);
    coordinate(&simulation, coordinator, allocation->nodes);

    Tf__Close close = TF__CLOSE__INIT;
    close.complete = sched_state(coordinator_sched(coordinator)) == SCHED_DONE;
    close.closed_at_ms = (virtual_now_us(workers) + workload->end_us + 999) / 1000;
    record(RECORD(CLOSE, close, &close), &simulation);
    if (simulation.error) {
        g_propagate_error(error, simulation.error);
        return NULL;
    }
    if (!close.complete) {
        fail(error, "such nodes could not finish the work of %s", workload->run->folder);
        return NULL;
    }
    run_settle(run);
    g_clear_pointer(&coordinator, coordinator_free);
    g_clear_pointer(&input, sched_input_free);
    return g_steal_pointer(&run);
}
