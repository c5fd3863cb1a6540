/* batch.c - sorts a round's tests into batches, each of which can share a process. */
#include "runner/sched/state.h"

/* A test is long, and starts before the others of its suite, if it is expected to take this long
 * and this share of the time that the run has left. */
static const double LONG_TEST_US = 500e3;
static const double LONG_TEST_SHARE = 0.05;

/* Retries that take more than this many loads are worth splitting, so they keep half the cluster.
 */
static const double MUCH_AGAIN_LOADS = 4;

Batch *batch_new(Sched *sched, Suite *suite, const Demand *demand, Tier tier)
{
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){
        .suite = suite,
        .line = line_for(sched, demand),
        .tier = tier,
        .serial = sched->next_serial++,
        .trial_site = demand->only_site,
        .long_tests = SPANS_INIT(&suite->weights),
        .pool = SPANS_INIT(&suite->weights),
    };
    suite->batches = g_slist_append(suite->batches, batch);
    return batch;
}

void batch_free(Batch *batch)
{
    spans_clear(&batch->long_tests);
    spans_clear(&batch->pool);
    g_free(batch);
}

void batch_add(Batch *batch, uint32_t test)
{
    spans_append(&batch->pool, (Range){test, 1});
    batch->left++;
}

void batch_drop_tests(Batch *batch)
{
    spans_clear(&batch->long_tests);
    spans_clear(&batch->pool);
    for (GList *link = batch->tasks.head; link; link = link->next) {
        SchedTask *task = link->data;
        spans_clear(&task->reserved);
        spans_clear(&task->assigned);
    }
    batch->left = 0;
}

static bool has_work(const Batch *batch)
{
    return batch->left || (!batch->suite->listed && batch->suite->stage == SUITE_OPEN);
}

bool batch_is_spent(const Batch *batch)
{
    return !has_work(batch) && !batch->tasks.length;
}

static bool wants_task(const Batch *batch)
{
    const Suite *suite = batch->suite;
    bool one_at_a_time = suite->spec->no_split || suite->unsplit || suite->futile >= MOST_FUTILE;
    if (!has_work(batch) || (one_at_a_time && suite->n_tasks))
        return false;
    if (!suite->listed || batch->trial_site)
        return !batch->tasks.length;
    uint32_t unclaimed = batch->pool.count + batch->long_tests.count;
    if (suite->spec->process_per_test)
        return unclaimed > batch->n_loading;
    return unclaimed && !batch->n_loading && !batch->n_running;
}

void batch_update(Sched *sched, Batch *batch)
{
    const Suite *suite = batch->suite;
    if (wants_task(batch))
        line_enter(sched, batch);
    else
        line_leave(sched, batch);

    uint32_t tests = suite->listed ? batch->left : suite->spec->expected_tests;
    bool joinable = has_work(batch) && batch->tasks.length && tests > 1;
    if (joinable && !batch->joinable.data) {
        batch->joinable.data = batch;
        g_queue_push_tail_link(&sched->joinable, &batch->joinable);
    } else if (!joinable && batch->joinable.data) {
        g_queue_unlink(&sched->joinable, &batch->joinable);
        batch->joinable.data = NULL;
    }
}

static void change_demand(Sched *sched, Batch *batch, const Demand *demand)
{
    line_leave(sched, batch);
    batch->line = line_for(sched, demand);
}

/* Whether avoiding all the sites is about as good as avoiding just the one. */
static bool leaves_room(const Sched *sched, const Suite *suite, const Demand *all,
                        const Demand *one)
{
    const Cluster *cluster = sched->cluster;
    if (cluster_distance(cluster, all) < cluster_distance(cluster, one))
        return false;
    return suite->again_us < MUCH_AGAIN_LOADS * estimate_load_us(sched, suite) ||
           2 * cluster_reach(cluster, all) > cluster_reach(cluster, one);
}

/* Adds a site to those that the batch avoids, if that leaves it room. */
static bool also_avoid(Sched *sched, Batch *batch, uint32_t site)
{
    Demand all = batch->line->demand, one = all;
    g_autofree uint32_t *sites = g_new(uint32_t, all.n_avoid + 1);
    for (uint32_t i = 0; i < all.n_avoid; i++) {
        if (all.avoid[i] == site)
            return true;
        sites[i] = all.avoid[i];
    }
    sites[all.n_avoid++] = site;
    all.avoid = sites;
    one.avoid = &site;
    one.n_avoid = 1;
    if (!leaves_room(sched, batch->suite, &all, &one))
        return false;
    change_demand(sched, batch, &all);
    return true;
}

void batch_avoid(Sched *sched, Batch *batch, uint32_t site)
{
    if (also_avoid(sched, batch, site))
        return;
    Demand demand = batch->line->demand;
    demand.avoid = &site;
    demand.n_avoid = 1;
    change_demand(sched, batch, &demand);
}

/* Whether the batch is of this round: it has been given tests, or it is bringing the list. */
static bool is_being_planned(const Batch *batch)
{
    return !batch->trial_site && (batch->left || batch->spent_us == 0);
}

static Batch *batch_for(Sched *sched, Suite *suite, const Demand *demand, uint32_t site, Tier tier)
{
    for (GSList *link = suite->batches; link; link = link->next) {
        Batch *batch = link->data;
        const Demand *has = &batch->line->demand;
        if (is_being_planned(batch) && has->gpus == demand->gpus && has->alone == demand->alone &&
            (site == NO_SITE || also_avoid(sched, batch, site)))
            return batch;
    }
    Batch *batch = batch_new(sched, suite, demand, tier);
    if (site != NO_SITE)
        batch_avoid(sched, batch, site);
    return batch;
}

static int compare_longest_first(const void *a, const void *b, void *weights)
{
    uint64_t x = weights_of(weights, (Range){*(const uint32_t *)a, 1});
    uint64_t y = weights_of(weights, (Range){*(const uint32_t *)b, 1});
    return (x < y) - (x > y);
}

static void pick_long_tests(Batch *batch, double long_us)
{
    Weights *weights = &batch->suite->weights;
    g_autoptr(GArray) tests = g_array_new(false, false, sizeof(uint32_t));
    Spans rest = SPANS_INIT(weights);
    for (GList *link = batch->pool.ranges.head; link; link = link->next) {
        const Range *range = link->data;
        for (uint32_t test = range->first; test < range->first + range->count; test++) {
            if ((double)weights_of(weights, (Range){test, 1}) >= long_us)
                g_array_append_val(tests, test);
            else
                spans_append(&rest, (Range){test, 1});
        }
    }
    spans_clear(&batch->pool);
    batch->pool = rest;
    g_array_sort_with_data(tests, compare_longest_first, weights);
    for (uint32_t i = 0; i < tests->len; i++)
        spans_append(&batch->long_tests, (Range){g_array_index(tests, uint32_t, i), 1});
}

static void put_long_tests_first(Sched *sched, Suite *suite)
{
    /* With one slot nothing is gained, so the collected order is kept. */
    if (!suite->weights.sums_us || suite->count < 2 || suite->spec->no_split ||
        cluster_slots(sched->cluster) < 2)
        return;
    double left_us = 1e3 * (double)estimate_left_ms(sched, sched->now_ms);
    for (GSList *link = suite->batches; link; link = link->next) {
        if (is_being_planned(link->data))
            pick_long_tests(link->data, MAX(LONG_TEST_US, LONG_TEST_SHARE * left_us));
    }
}

void batches_plan_round(Sched *sched, Suite *suite, Tier tier)
{
    const Tf__Needs *needs = suite->spec->needs;
    bool has_company = cluster_shares_gpus(sched->cluster) && !needs->no_gpu &&
                       !needs->alone_on_gpus && !needs->alone_on_node;
    Demand demand = {.needs = needs};
    uint32_t site = NO_SITE;
    Batch *batch = NULL;
    for (uint32_t test = 0; test < suite->count; test++) {
        if (suite->flags[test] & TEST_FINAL)
            continue;
        Tries history = suite->history ? suite->history[test] : (Tries){0};
        bool alone = has_company && (suite->flags[test] & TEST_ALONE);
        if (!batch || history.gpus != demand.gpus || alone != demand.alone ||
            history.site != site) {
            demand.gpus = history.gpus;
            demand.alone = alone;
            site = history.site;
            batch = batch_for(sched, suite, &demand, site, tier);
        }
        batch_add(batch, test);
        suite->round_left++;
    }
    put_long_tests_first(sched, suite);
    suite->again_us = 0;
}
