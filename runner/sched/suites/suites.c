/* suite.c - a suite from its first load to its last outcome, and the order among suites. */
#include "runner/sched/state.h"

static void follow(Sched *sched, Suite *suite, const uint32_t *others, uint32_t n_others)
{
    for (uint32_t i = 0; i < n_others; i++) {
        Suite *other = &sched->suites[others[i]];
        other->followers = g_slist_prepend(other->followers, suite);
        suite->blockers++;
    }
}

void suites_link(Sched *sched)
{
    for (uint32_t i = sched->n_suites; i-- > 0;) {
        Suite *suite = &sched->suites[i];
        follow(sched, suite, suite->spec->after, suite->spec->n_after);
        follow(sched, suite, suite->spec->prerequisites, suite->spec->n_prerequisites);
    }
}

void suite_clear(Suite *suite)
{
    g_slist_free_full(suite->batches, (GDestroyNotify)batch_free);
    g_slist_free(suite->followers);
    g_free(suite->flags);
    g_free(suite->history);
    g_free(suite->weights.sums_us);
}

void suite_set_list(Sched *sched, Suite *suite, const SchedList *list)
{
    suite->listed = true;
    suite->count = list->count;
    suite->flags = g_new0(uint8_t, list->count);
    for (uint32_t i = 0; i < list->n_alone; i++) {
        if (list->alone[i] < list->count)
            suite->flags[list->alone[i]] |= TEST_ALONE;
    }
    estimate_set_weights(sched, suite, list);
    sched->tests_listed += list->count;
    sched->n_unlisted -= suite->stage < SUITE_SETTLED;
}

Tries *suite_history(Suite *suite, uint32_t test)
{
    if (!suite->history)
        suite->history = g_new0(Tries, suite->count);
    return &suite->history[test];
}

void suite_finalize_test(Sched *sched, Suite *suite, uint32_t test, bool fails)
{
    suite->flags[test] |= TEST_FINAL;
    suite->failed |= fails;
    suite->n_final++;
    sched->tests_final++;
}

static void settle(Sched *sched, Suite *suite)
{
    if (suite->stage >= SUITE_SETTLED)
        return;
    suite->stage = SUITE_SETTLED;
    sched->n_settled++;
    sched->n_unlisted -= !suite->listed;
    estimate_set_forecast(sched, suite, false);
}

static void unblock_followers(Sched *sched, Suite *suite)
{
    suite->stage = SUITE_CLOSED;
    for (GSList *link = suite->followers; link; link = link->next) {
        Suite *follower = link->data;
        if (--follower->blockers == 0)
            g_queue_push_tail(&sched->unblocked, follower);
    }
}

static void update_batches(Sched *sched, Suite *suite)
{
    for (GSList *link = suite->batches, *next; link; link = next) {
        next = link->next;
        Batch *batch = link->data;
        batch_update(sched, batch);
        if (batch_is_spent(batch)) {
            suite->batches = g_slist_delete_link(suite->batches, link);
            batch_free(batch);
        }
    }
}

/* A load that nothing waits for any more would only hold up its slot and the end of the run. */
static void cancel_needless_loads(Sched *sched, Suite *suite)
{
    for (GSList *link = suite->batches; link; link = link->next) {
        Batch *batch = link->data;
        for (GList *in = batch->tasks.head; in && !batch->left && batch->n_loading; in = in->next) {
            SchedTask *task = in->data;
            if (task->stage == TASK_LOADING)
                sched_task_cancel(sched, task);
        }
    }
}

void suite_update(Sched *sched, Suite *suite)
{
    if (suite->listed) {
        cancel_needless_loads(sched, suite);
        if (suite->n_final == suite->count)
            settle(sched, suite);
        else if (suite->stage == SUITE_OPEN && !suite->round_left)
            batches_plan_round(sched, suite, TIER_BEGUN);
    }
    update_batches(sched, suite);
    if (suite->stage == SUITE_SETTLED && !suite->n_tasks)
        unblock_followers(sched, suite);
}

static void abandon(Sched *sched, const Suite *suite, Range range, const char *reason)
{
    Action action = {
        .kind = ACTION_ABANDON,
        .suite = suite->index,
        .range = range,
        .final = true,
        .reason = reason,
    };
    g_array_append_val(sched->actions, action);
}

static void abandon_open_tests(Sched *sched, Suite *suite, const char *reason)
{
    for (uint32_t test = 0; test < suite->count; test++) {
        Range range = {test, 0};
        for (; test < suite->count && !(suite->flags[test] & TEST_FINAL); test++, range.count++)
            suite_finalize_test(sched, suite, test, true);
        if (range.count)
            abandon(sched, suite, range, reason);
    }
}

void suite_give_up(Sched *sched, Suite *suite, const char *reason)
{
    char *kept = g_strdup(reason);
    g_ptr_array_add(sched->scratch, kept);
    if (suite->listed)
        abandon_open_tests(sched, suite, kept);
    else if (reason)
        abandon(sched, suite, (Range){0, 0}, kept);

    for (GSList *link = suite->batches; link; link = link->next) {
        Batch *batch = link->data;
        if (batch->trial_site)
            continue;
        batch_drop_tests(batch);
        for (GList *in = batch->tasks.head; in; in = in->next)
            sched_task_cancel(sched, in->data);
    }
    suite->round_left = 0;
    suite->failed = true;
    settle(sched, suite);
    suite_update(sched, suite);
}

/* Such suites go first: the cluster is emptiest at the start, and chains take longest. */
static bool is_awkward(const Sched *sched, const Suite *suite)
{
    const Tf__Needs *needs = suite->spec->needs;
    bool wide = MAX(needs->cpus, needs->cpus_up_to) > 1 ||
                (cluster_has_gpus(sched->cluster) && MAX(needs->gpus, needs->gpus_up_to) > 1) ||
                (cluster_shares_gpus(sched->cluster) && needs->alone_on_gpus);
    return wide || needs->alone_on_node || needs->memory_mb || needs->n_node_locks ||
           needs->n_run_locks || suite->followers;
}

static void open_suite(Sched *sched, Suite *suite)
{
    const SchedSuite *spec = suite->spec;
    for (uint32_t i = 0; i < spec->n_prerequisites; i++) {
        if (sched->suites[spec->prerequisites[i]].failed) {
            suite_give_up(sched, suite, "a suite that it requires did not pass");
            return;
        }
    }
    suite->stage = SUITE_OPEN;
    Tier tier = is_awkward(sched, suite) ? TIER_AWKWARD : TIER_ORDINARY;
    if (suite->listed)
        batches_plan_round(sched, suite, tier);
    else
        batch_new(sched, suite, &(Demand){.needs = spec->needs}, tier);
    suite_update(sched, suite);
}

/* A queue instead of recursion, because a chain of suites can be as long as the run. */
void suites_open_unblocked(Sched *sched)
{
    for (Suite *suite; (suite = g_queue_pop_head(&sched->unblocked));) {
        if (suite->stage == SUITE_BLOCKED)
            open_suite(sched, suite);
    }
}

void suites_begin(Sched *sched)
{
    for (uint32_t i = 0; i < sched->n_suites; i++) {
        Suite *suite = &sched->suites[i];
        if (suite->stage != SUITE_BLOCKED)
            continue;
        if (!cluster_could_meet(sched->cluster, &(Demand){.needs = suite->spec->needs})) {
            g_autofree char *reason = cluster_explain_shortage(sched->cluster, suite->spec->needs);
            suite_give_up(sched, suite, reason);
        } else if (!suite->blockers) {
            g_queue_push_tail(&sched->unblocked, suite);
        }
    }
    suites_open_unblocked(sched);
}
