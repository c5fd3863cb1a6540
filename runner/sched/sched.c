/* sched.c - takes events, and hands each to the part that it concerns (see state.h). */
#include "proto/util/limits.h"
#include "runner/sched/state.h"

Sched *sched_new(const SchedSuite *suites, uint32_t n_suites, const SchedRank *ranks,
                 uint32_t n_ranks, uint32_t first_task)
{
    Sched *sched = g_new(Sched, 1);
    *sched = (Sched){
        .cluster = cluster_new(ranks, n_ranks),
        .suites = g_new(Suite, n_suites),
        .n_suites = n_suites,
        .n_unlisted = n_suites,
        .lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)line_free),
        .waiting = g_sequence_new(NULL),
        .task_by_id = g_hash_table_new(NULL, NULL),
        .next_task = first_task,
        .scratch = g_ptr_array_new_with_free_func(g_free),
    };
    sched->health = health_new(sched->cluster);
    for (uint32_t i = 0; i < n_suites; i++) {
        sched->suites[i] = (Suite){.spec = &suites[i], .index = i};
        estimate_set_forecast(sched, &sched->suites[i], true);
    }
    suites_link(sched);
    return sched;
}

void sched_free(Sched *sched)
{
    if (!sched)
        return;
    while (sched->tasks.head)
        sched_task_free(sched, sched->tasks.head->data);
    for (uint32_t i = 0; i < sched->n_suites; i++)
        suite_clear(&sched->suites[i]);
    g_free(sched->suites);
    g_queue_clear(&sched->unblocked);
    g_sequence_free(sched->waiting);
    g_hash_table_unref(sched->lines);
    g_hash_table_unref(sched->task_by_id);
    g_ptr_array_unref(sched->scratch);
    health_free(sched->health);
    cluster_free(sched->cluster);
    g_free(sched);
}

static void restore_test(Sched *sched, Suite *suite, uint32_t test, const SchedPast *past)
{
    if (past->final) {
        suite_finalize_test(sched, suite, test, past->fails);
    } else if (past->failed_attempts || past->gpus_wanted) {
        Tries *history = suite_history(suite, test);
        history->fails = past->failed_attempts > 0;
        history->tries = MIN(past->failed_attempts, LIMIT_RETRIES);
        /* If this session lacks the GPUs, the test skips again, and that is final. */
        Demand more = {.needs = suite->spec->needs, .gpus = past->gpus_wanted};
        if (past->gpus_wanted && cluster_could_meet(sched->cluster, &more))
            history->gpus = past->gpus_wanted;
    }
}

void sched_restore(Sched *sched, uint32_t index, const SchedList *list, const SchedPast *past)
{
    Suite *suite = &sched->suites[index];
    if (!list) {
        suite_give_up(sched, suite, NULL);
        return;
    }
    suite_set_list(sched, suite, list);
    for (uint32_t test = 0; test < list->count; test++)
        restore_test(sched, suite, test, &past[test]);
    suite_update(sched, suite);
}

static void lose_rank(Sched *sched, uint32_t rank)
{
    cluster_rank_lost(sched->cluster, rank);
    /* First all stop, so that none of them is given another's tests. */
    for (GList *link = sched->tasks.head; link; link = link->next) {
        SchedTask *task = link->data;
        if (task->booking.rank == rank)
            sched_task_set_stage(task, TASK_ENDING);
    }
    for (GList *link = sched->tasks.head, *next; link; link = next) {
        next = link->next;
        SchedTask *task = link->data;
        if (task->booking.rank == rank)
            sched_task_ended(sched, task, true);
    }
}

static void take_event(Sched *sched, const Event *event)
{
    SchedTask *task = g_hash_table_lookup(sched->task_by_id, GUINT_TO_POINTER(event->task));
    switch (event->kind) {
    case EVENT_RANK_READY:
        cluster_rank_ready(sched->cluster, event->rank, event->ready.bad_gpus,
                           event->ready.n_bad_gpus);
        sched->changed = true;
        break;
    case EVENT_RANK_LOST:
        lose_rank(sched, event->rank);
        sched->changed = true;
        break;
    case EVENT_LOADED:
        if (task)
            sched_task_loaded(sched, task, event);
        break;
    case EVENT_RESULT:
        if (task)
            result_take(sched, task, event->result.attempt, event->result.covers);
        break;
    case EVENT_RETURNED:
        if (task)
            ranges_returned(sched, task, event->returned.ranges, event->returned.n_ranges);
        break;
    case EVENT_ENDED:
        if (task)
            sched_task_ended(sched, task, false);
        break;
    case EVENT_TICK:
        results_check_limits(sched);
        health_wake(sched, false);
        sched->changed = true;
        break;
    }
}

void sched_step(Sched *sched, const Event *event, GArray *actions)
{
    sched->now_ms = event->now_ms;
    sched->actions = actions;
    sched->first_action = actions->len;
    if (sched->scratch->len)
        g_ptr_array_set_size(sched->scratch, 0);
    if (!sched->started)
        suites_begin(sched);
    sched->started = true;

    take_event(sched, event);
    suites_open_unblocked(sched);
    if (sched->changed)
        choose_tasks(sched, event->kind == EVENT_TICK || !sched->tasks.length);
    /* A suspect site is better than none. */
    if (!sched->tasks.length && health_wake(sched, true))
        choose_tasks(sched, true);
    sched->changed = false;
}

bool sched_task_is_live(const Sched *sched, uint32_t task)
{
    return g_hash_table_contains(sched->task_by_id, GUINT_TO_POINTER(task));
}

SchedState sched_state(const Sched *sched)
{
    if (sched->tasks.length)
        return SCHED_WORKING;
    if (sched->n_settled == sched->n_suites)
        return SCHED_DONE;
    /* Every step starts what it can, so without a task nothing could be started. */
    return !sched->started || cluster_awaits_ranks(sched->cluster) ? SCHED_WORKING : SCHED_STUCK;
}

SchedProgress sched_progress(const Sched *sched, int64_t now_ms)
{
    uint32_t slots = cluster_slots(sched->cluster);
    return (SchedProgress){
        .suites_done = sched->n_settled,
        .suites_unlisted = sched->n_unlisted,
        .tests_listed = sched->tests_listed,
        .tests_done = sched->tests_final,
        .slots = slots,
        .slots_busy = slots - cluster_free_slots(sched->cluster),
        .left_ms = estimate_left_ms(sched, now_ms),
    };
}
