/* result.c - which attempts are final, and when a suite is hopeless. */
#include "proto/outcome.h"
#include "proto/util/limits.h"
#include "runner/sched/state.h"

static void record(Sched *sched, const SchedTask *task, Range range, bool final)
{
    GArray *actions = sched->actions;
    if (range.count && actions->len > sched->first_action) {
        Action *last = &g_array_index(actions, Action, actions->len - 1);
        if (last->kind == ACTION_RECORD && last->final == final &&
            last->range.first + last->range.count == range.first) {
            last->range.count += range.count;
            return;
        }
    }
    sched_task_order(sched, task, ACTION_RECORD, range);
    g_array_index(actions, Action, actions->len - 1).final = final;
}

/* Counts a try that did not pass, and returns whether it was the last. A try on a node or GPU that
 * has since been drained says nothing about the build, and does not count. */
static bool use_try(Sched *sched, const SchedTask *task, Tries *history)
{
    int retries = (int)MIN(task->batch->suite->spec->retries, LIMIT_RETRIES);
    bool refund =
        history->tries && history->site && cluster_is_drained(sched->cluster, history->site);
    history->tries = MIN(history->tries - refund, retries) + 1;
    history->fails = true;
    history->site = task->booking.site;
    return history->tries > retries && !cluster_is_drained(sched->cluster, history->site);
}

static bool gets_more_gpus(const Sched *sched, const SchedTask *task, const Tf__Attempt *attempt)
{
    const Tf__Needs *needs = task->batch->suite->spec->needs;
    return attempt->outcome == TF__OUTCOME__SKIPPED && !needs->no_gpu &&
           attempt->gpus_wanted > task->booking.n_gpus && attempt->gpus_wanted <= UINT16_MAX &&
           cluster_could_meet(sched->cluster,
                              &(Demand){.needs = needs, .gpus = attempt->gpus_wanted});
}

/* Returns whether the attempt is the test's last. */
static bool judge(Sched *sched, const SchedTask *task, uint32_t test, const Tf__Attempt *attempt)
{
    Suite *suite = task->batch->suite;
    Tries before = suite->history ? suite->history[test] : (Tries){0};
    bool fails = outcome_fails(attempt->outcome, attempt->strict);
    bool passes = outcome_clears_failure(attempt->outcome, attempt->strict);
    if (before.site && (fails || passes))
        health_note_retry(sched, task, test, before.site, passes);

    if (gets_more_gpus(sched, task, attempt)) {
        suite_history(suite, test)->gpus = (uint16_t)attempt->gpus_wanted;
        return false;
    }
    bool not_run = attempt->outcome == TF__OUTCOME__NOT_RUN;
    fails |= before.fails && !passes;
    if (fails && !not_run && suite->spec->retries &&
        !use_try(sched, task, suite_history(suite, test)))
        return false;
    suite_finalize_test(sched, suite, test, fails || not_run);
    return true;
}

static void take_test(Sched *sched, SchedTask *task, uint32_t test, const Tf__Attempt *attempt)
{
    Suite *suite = task->batch->suite;
    task->batch->left--;
    suite->round_left--;
    bool final = judge(sched, task, test, attempt);
    if (!final)
        suite->again_us += (double)attempt->duration_us;
    record(sched, task, (Range){test, 1}, final);
}

static void take_covered(Sched *sched, SchedTask *task, const Tf__Attempt *attempt, Range covers)
{
    Batch *batch = task->batch;
    g_auto(Spans) tests = SPANS_INIT(&batch->suite->weights);
    spans_cut(&task->assigned, covers, &tests);
    spans_cut(&batch->long_tests, covers, &tests);
    spans_cut(&batch->pool, covers, &tests);
    for (GList *link = batch->tasks.head; link; link = link->next)
        spans_cut(&((SchedTask *)link->data)->reserved, covers, &tests);

    for (GList *link = tests.ranges.head; link; link = link->next) {
        const Range *range = link->data;
        for (uint32_t i = 0; i < range->count; i++)
            take_test(sched, task, range->first + i, attempt);
    }
}

/* Whether the suite has crashed where its first crash was not, or has nowhere else to go. */
static bool has_crashed_elsewhere(const Sched *sched, const SchedTask *task)
{
    const Cluster *cluster = sched->cluster;
    uint32_t first = task->batch->suite->crash_site, here = task->booking.site;
    Demand demand = task->line->demand;
    demand.avoid = &first;
    demand.n_avoid = 1;
    switch (cluster_distance(cluster, &demand)) {
    case DISTANCE_OTHER_NODE:
        return cluster_node_site(cluster, here) != cluster_node_site(cluster, first);
    case DISTANCE_OTHER_GPU:
        return here != first || task->booking.n_gpus != 1;
    case DISTANCE_NONE:
        break;
    }
    return true;
}

/* Halfway to the bound the suite moves, so that one bad node or card cannot get it given up. */
static void count_crash(Sched *sched, SchedTask *task)
{
    Suite *suite = task->batch->suite;
    if (suite->crashes++ == 0) {
        suite->crash_site = task->booking.site;
        suite->crashes_spread = false;
    }
    suite->crashes_spread |= has_crashed_elsewhere(sched, task);
    if (!suite->crashes_spread && suite->crashes >= MOST_CRASHES / 2)
        batch_avoid(sched, task->batch, suite->crash_site);
    if (suite->crashes_spread && suite->crashes >= MOST_CRASHES && suite->round_left) {
        g_autofree char *reason = g_strdup_printf(
            "the suite was given up after %u crashes or timeouts in a row", suite->crashes);
        suite_give_up(sched, suite, reason);
    }
}

static void take_test_result(Sched *sched, SchedTask *task, const Tf__Attempt *attempt,
                             Range covers)
{
    Batch *batch = task->batch;
    Suite *suite = batch->suite;
    uint32_t test = attempt->test;
    if (!spans_cut(&task->assigned, (Range){test, 1}, NULL))
        return;
    bool fails = outcome_fails(attempt->outcome, attempt->strict);
    if (batch->trial_site) {
        health_note_trial(sched, task, fails);
        return;
    }
    bool first_try = !suite->history || !suite->history[test].fails;
    bool crashed =
        attempt->outcome == TF__OUTCOME__CRASHED || attempt->outcome == TF__OUTCOME__TIMED_OUT;
    task->since_ms = sched->now_ms;
    task->excused = true;
    suite->futile = 0;
    estimate_note_result(sched, batch, test, attempt->duration_us);
    if (fails)
        health_note_failure(sched, task);
    else if (attempt->outcome == TF__OUTCOME__PASSED)
        health_note_pass(sched, task);

    take_test(sched, task, test, attempt);
    if (covers.count)
        take_covered(sched, task, attempt, covers);
    if (!crashed)
        suite->crashes = 0;
    else if (first_try && !cluster_is_drained(sched->cluster, task->booking.site))
        count_crash(sched, task);
    ranges_hand_out(sched, task);
}

static bool has_task_at_work(const Suite *suite)
{
    for (GSList *link = suite->batches; link; link = link->next) {
        const Batch *batch = link->data;
        for (GList *in = batch->tasks.head; in && !batch->trial_site; in = in->next) {
            const SchedTask *task = in->data;
            if (task->stage <= TASK_RUNNING || task->assigned.count)
                return true;
        }
    }
    return false;
}

static void count_futile(Sched *sched, SchedTask *task, const char *what)
{
    Suite *suite = task->batch->suite;
    if (suite->stage != SUITE_OPEN || (suite->listed && !task->batch->left))
        return;
    batch_avoid(sched, task->batch, task->booking.site);
    if (++suite->futile < MAX(MOST_FUTILE, suite->spec->retries + 1) || has_task_at_work(suite))
        return;
    g_autofree char *reason = g_strdup_printf(
        "the suite was given up after %u processes in a row %s", suite->futile, what);
    suite_give_up(sched, suite, reason);
}

void result_missing(Sched *sched, SchedTask *task)
{
    count_futile(sched, task, "ended without running a test");
}

static void take_load_fault(Sched *sched, SchedTask *task)
{
    Suite *suite = task->batch->suite;
    if (task->stage != TASK_LOADING)
        return;
    sched_task_set_stage(task, TASK_ENDING);
    task->excused = true;
    if (task->batch->trial_site) {
        health_note_trial(sched, task, true);
        return;
    }
    if (suite->load.site)
        health_note_retry(sched, task, LOAD_AS_TEST, suite->load.site, false);
    health_note_failure(sched, task);

    bool last_try = use_try(sched, task, &suite->load);
    bool final = last_try && !suite->listed && !has_task_at_work(suite);
    record(sched, task, (Range){0}, final);
    if (final)
        suite_give_up(sched, suite, NULL);
    else if (suite->listed)
        count_futile(sched, task, "failed to load it");
    else
        batch_avoid(sched, task->batch, task->booking.site);
}

void result_take(Sched *sched, SchedTask *task, const Tf__Attempt *attempt, Range covers)
{
    if (attempt->phase == TF__PHASE__TEST)
        take_test_result(sched, task, attempt, covers);
    else if (attempt->phase == TF__PHASE__LOAD && !task->loaded)
        take_load_fault(sched, task);
    else if (!task->batch->trial_site)
        record(sched, task, (Range){0}, false);
    suite_update(sched, task->batch->suite);
}

void results_check_limits(Sched *sched)
{
    for (GList *link = sched->tasks.head; link; link = link->next) {
        Suite *suite = ((SchedTask *)link->data)->batch->suite;
        uint64_t limit_ms = suite->spec->timeout_ms;
        int64_t spent_ms = suite->task_time_ms + suite->n_tasks * sched->now_ms;
        if (suite->stage != SUITE_OPEN || !limit_ms || (uint64_t)MAX(spent_ms, 0) < limit_ms)
            continue;
        g_autofree char *reason = g_strdup_printf(
            "the suite was given up at its time limit of %g s", (double)limit_ms / 1e3);
        suite_give_up(sched, suite, reason);
    }
}
