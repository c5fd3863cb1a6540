#include "runner/sched/dispatch/pool.h"

#include "runner/sched/base/tuning.h"

TestPool pool_empty(const SuiteEstimate *estimate)
{
    Spans none = SPANS_INIT(&estimate->weights);
    return (TestPool){.estimate = estimate, .long_tests = none, .unclaimed = none};
}

void pool_add(TestPool *pool, uint32_t test)
{
    if (test != LOAD_AS_TEST)
        spans_append(&pool->unclaimed, (Range){test, 1});
    pool->left++;
}

static int compare_longest_first(const void *a, const void *b, void *weights)
{
    uint64_t x = weights_of(weights, (Range){*(const uint32_t *)a, 1});
    uint64_t y = weights_of(weights, (Range){*(const uint32_t *)b, 1});
    return (x < y) - (x > y);
}

void pool_pick_long_tests(TestPool *pool, double long_us)
{
    const Weights *weights = &pool->estimate->weights;
    g_autoptr(GArray) tests = g_array_new(false, false, sizeof(uint32_t));
    Spans rest = SPANS_INIT(weights);
    for (GList *link = pool->unclaimed.ranges.head; link; link = link->next) {
        const Range *range = link->data;
        for (uint32_t test = range->first; test < range->first + range->count; test++) {
            if ((double)weights_of(weights, (Range){test, 1}) >= long_us)
                g_array_append_val(tests, test);
            else
                spans_append(&rest, (Range){test, 1});
        }
    }
    spans_clear(&pool->unclaimed);
    pool->unclaimed = rest;
    g_array_sort_with_data(tests, compare_longest_first, (void *)weights);
    for (uint32_t i = 0; i < tests->len; i++)
        spans_append(&pool->long_tests, (Range){g_array_index(tests, uint32_t, i), 1});
}

bool pool_drop_tests(TestPool *pool)
{
    bool had_tests = pool->left > 0;
    spans_clear(&pool->long_tests);
    spans_clear(&pool->unclaimed);
    for (GList *link = pool->leases.head; link; link = link->next) {
        Lease *lease = link->data;
        spans_clear(&lease->reserved);
        spans_clear(&lease->assigned);
    }
    pool->left = 0;
    return had_tests;
}

/* Returns the time that passed between the task's last test and this one. Reporting a failure can
 * take far longer than the test did. */
static uint64_t take_gap_us(Lease *lease, const Tf__Attempt *attempt)
{
    uint64_t began_us = MAX(attempt->offset_us, lease->counted_us);
    uint64_t gap_us = lease->counted_us ? began_us - lease->counted_us : 0;
    /* A wait for more tests is no cost of theirs. */
    lease->counted_us = lease->assigned.count ? began_us + attempt->duration_us : 0;
    return gap_us;
}

static void note_duration(TestPool *pool, const Tf__Attempt *attempt, uint64_t gap_us)
{
    double us = (double)MAX(gap_us + attempt->duration_us, LEAST_TEST_US);
    double weight_us = (double)weights_of(&pool->estimate->weights, (Range){attempt->test, 1});
    double kept = 1 - FADING / (pool->left + 2 * FADING);
    pool->recent_us = kept * pool->recent_us + us;
    pool->recent_weight_us = kept * pool->recent_weight_us + weight_us;
    pool->spent_us += us;
    pool->longest_us = MAX(pool->longest_us, us);
}

double pool_pace(const TestPool *pool, double more_us, double more_weight_us)
{
    const SuiteEstimate *estimate = pool->estimate;
    double prior_us = 1;
    if (estimate->timed)
        prior_us += TIMINGS_TRUST * (double)weights_of(&estimate->weights, (Range){0, pool->left});
    return (pool->recent_us + more_us + prior_us) /
           (pool->recent_weight_us + more_weight_us + prior_us);
}

Lease *lease_new(TestPool *pool, const SchedTask *task, int64_t now_ms)
{
    Lease *lease = g_new(Lease, 1);
    *lease = (Lease){.task = task, .pool = pool, .link.data = lease, .since_ms = now_ms};
    lease->reserved = lease->assigned = SPANS_INIT(&pool->estimate->weights);
    g_queue_push_tail_link(&pool->leases, &lease->link);
    pool->n_loading++;
    return lease;
}

void lease_free(Lease *lease)
{
    g_queue_unlink(&lease->pool->leases, &lease->link);
    spans_clear(&lease->reserved);
    spans_clear(&lease->assigned);
    g_free(lease);
}

bool lease_take_load(Lease *lease, bool own_list)
{
    if (lease->loaded)
        return false;
    lease->loaded = true;
    lease->own_list = own_list;
    return true;
}

bool lease_take_failed_load(Lease *lease)
{
    if (lease->stage != LEASE_LOADING)
        return false;
    lease_set_stage(lease, LEASE_ENDING);
    lease->excused = true;
    return true;
}

bool lease_take_result(Lease *lease, const Tf__Attempt *attempt, int64_t now_ms)
{
    if (!spans_cut(&lease->assigned, (Range){attempt->test, 1}, NULL))
        return false;
    lease->since_ms = now_ms;
    lease->excused = true;
    note_duration(lease->pool, attempt, take_gap_us(lease, attempt));
    lease->pool->left--;
    return true;
}

Spans lease_cut_tests(Lease *lease, Range range)
{
    TestPool *pool = lease->pool;
    Spans cut = SPANS_INIT(&pool->estimate->weights);
    spans_cut(&lease->assigned, range, &cut);
    spans_cut(&pool->long_tests, range, &cut);
    spans_cut(&pool->unclaimed, range, &cut);
    for (GList *link = pool->leases.head; link && range.count; link = link->next)
        spans_cut(&((Lease *)link->data)->reserved, range, &cut);
    pool->left -= cut.count;
    return cut;
}

bool lease_take_end(Lease *lease)
{
    bool did_as_told = lease->stage == LEASE_FINISHING && !lease->assigned.count;
    lease_set_stage(lease, LEASE_ENDING);
    spans_merge(&lease->assigned, &lease->pool->unclaimed);
    return !lease->excused && !did_as_told;
}

void lease_set_stage(Lease *lease, LeaseStage stage)
{
    TestPool *pool = lease->pool;
    pool->n_loading -= lease->stage == LEASE_LOADING;
    pool->n_running -= lease->stage == LEASE_RUNNING;
    pool->n_running += stage == LEASE_RUNNING;
    lease->stage = stage;
    if (stage != LEASE_RUNNING)
        spans_merge(&lease->reserved, &pool->unclaimed);
}

void lease_finish(Lease *lease, SchedStep *step)
{
    lease_set_stage(lease, LEASE_FINISHING);
    step_order(step, lease->task, ACTION_FINISH, (Range){0});
}

void lease_cancel(Lease *lease, SchedStep *step)
{
    lease->excused = true;
    if (lease->stage == LEASE_ENDING)
        return;
    lease_set_stage(lease, LEASE_ENDING);
    step_order(step, lease->task, ACTION_CANCEL, (Range){0});
}
