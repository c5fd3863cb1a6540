#include "runner/sched/dispatch/ranges.h"

#include "runner/sched/base/tuning.h"

static void assign(Lease *lease, Spans *from, uint64_t weight_us, SchedStep *step)
{
    g_auto(Spans) tests = SPANS_INIT(from->weights);
    spans_move_head(from, &tests, weight_us);
    if (!lease->assigned.count)
        lease->since_ms = step->now_ms;
    lease->keeps = lease->pool->estimate->spec->process_per_range;
    for (GList *link = tests.ranges.head; link; link = link->next) {
        const Range *range = link->data;
        spans_append(&lease->assigned, *range);
        step_order(step, lease->task, ACTION_ASSIGN, *range);
    }
}

/* Returns the weight of the assigned tests behind the one that is running. */
static uint64_t queued_us(const Lease *lease)
{
    return lease->assigned.weight_us - spans_first_weight_us(&lease->assigned);
}

/* Returns the other task with the most to give, if any has some, and a fair share of it. */
static Lease *pick_victim(const Lease *lease, uint64_t *share_us)
{
    const TestPool *pool = lease->pool;
    Lease *victim = NULL;
    uint64_t most_us = 0, sum_us = 0;
    for (GList *link = pool->leases.head; link; link = link->next) {
        Lease *other = link->data;
        bool gives_back = other->stage != LEASE_ENDING && !other->keeps;
        uint64_t has_us = other->reserved.weight_us + (gives_back ? queued_us(other) : 0);
        sum_us += has_us;
        if (other != lease && has_us > most_us) {
            victim = other;
            most_us = has_us;
        }
    }
    *share_us = MIN(most_us / 2, sum_us / (pool->n_running + pool->n_loading));
    return victim;
}

/* Finds tests for a task whose reserve is empty, by work stealing if none are unclaimed. Returns
 * false if there will be none. */
static bool refill(Lease *lease, SchedStep *step)
{
    if (lease->pool->unclaimed.count) {
        spans_merge(&lease->pool->unclaimed, &lease->reserved);
        return true;
    }
    uint64_t share_us;
    Lease *victim = pick_victim(lease, &share_us);
    if (!victim)
        return false;

    bool idle = !lease->assigned.count;
    if (victim->reserved.count && victim->reserved.weight_us >= share_us / 2) {
        if (idle || share_us > queued_us(lease))
            spans_move_tail(&victim->reserved, &lease->reserved, share_us);
    } else if (idle && !victim->recalling) {
        victim->recalling = true;
        step_order(step, victim->task, ACTION_RECALL, (Range){0});
    }
    return true;
}

/* A task that is told to finish cannot take its tests again after a recall. So it is told early,
 * which saves it a round trip, only where a recall is unlikely and a new load cheap. */
static bool may_finish(const Lease *lease, double pace)
{
    double load_us = (double)lease->pool->estimate->load_us;
    return lease->assigned.count <= 1 || (lease->pool->spent_us > 0 && load_us < CHEAP_LOAD_US &&
                                          pace * (double)queued_us(lease) < load_us);
}

static void top_up(Lease *lease, SchedStep *step)
{
    double pace = pool_pace(lease->pool, 0, 0);
    uint64_t ahead_us = (uint64_t)(AHEAD_US / pace) + 1;
    while (lease->assigned.count < 2 || queued_us(lease) < ahead_us) {
        if (!lease->reserved.count && !refill(lease, step)) {
            if (may_finish(lease, pace))
                lease_finish(lease, step);
            return;
        }
        if (!lease->reserved.count)
            return;
        assign(lease, &lease->reserved, 2 * ahead_us - MIN(queued_us(lease), ahead_us), step);
    }
}

/* Where each range is a process, a range should dwarf the load, but leave a share for the `others`
 * of the slots. */
static uint64_t range_us(const TestPool *pool, double pace, uint32_t others)
{
    double load_us = (double)pool->estimate->load_us;
    double left_us = (double)weights_of(&pool->estimate->weights, (Range){0, pool->left});
    if (pool->spent_us == 0 && !pool->estimate->timed)
        return (uint64_t)(left_us / (1 + FIRST_RANGES_PER_SLOT * others));
    double wanted_us = MAX(RANGE_US, RANGE_LOADS * load_us) / pace;
    double share_us = MAX(left_us / (1 + RANGES_PER_SLOT * others), 2 * load_us / pace);
    return (uint64_t)MIN(wanted_us, share_us);
}

static void assign_one_range(Lease *lease, uint32_t slots, SchedStep *step)
{
    double pace = pool_pace(lease->pool, 0, 0);
    if (!lease->assigned.count && (lease->reserved.count || refill(lease, step)))
        assign(lease, &lease->reserved, range_us(lease->pool, pace, slots - 1), step);
    if (!lease->reserved.count && !refill(lease, step))
        lease_finish(lease, step);
}

void ranges_scatter(Lease *lease)
{
    TestPool *pool = lease->pool;
    spans_merge(&pool->long_tests, &pool->unclaimed);
    if (!pool->unclaimed.count)
        return;
    /* The fraction is in units of 2^-32. Multiples of the golden ratio leave no large gap. */
    uint32_t fraction = ++pool->n_scattered * 0x9e3779b9u;
    uint32_t position = (uint32_t)((uint64_t)fraction * pool->unclaimed.count >> 32);
    spans_cut(&pool->unclaimed, (Range){spans_nth(&pool->unclaimed, position), UINT32_MAX},
              &lease->reserved);
}

void ranges_hand_out(Lease *lease, uint32_t slots, SchedStep *step)
{
    TestPool *pool = lease->pool;
    const SchedSuite *spec = pool->estimate->spec;
    if (lease->stage != LEASE_RUNNING || lease->recalling)
        return;

    if (spec->process_per_test) {
        Spans *next = pool->long_tests.count ? &pool->long_tests : &pool->unclaimed;
        assign(lease, lease->reserved.count ? &lease->reserved : next, 0, step);
        lease_finish(lease, step);
    } else if (spec->no_split || lease->own_list) {
        spans_merge(&pool->long_tests, &pool->unclaimed);
        assign(lease, &lease->reserved, UINT64_MAX, step);
        assign(lease, &pool->unclaimed, UINT64_MAX, step);
        lease_finish(lease, step);
    } else {
        /* A long test never queues behind another: the next task that is free should have it. */
        if (pool->long_tests.count && !lease->assigned.count)
            assign(lease, &pool->long_tests, 0, step);
        if (pool->long_tests.count)
            return;
        if (spec->process_per_range)
            assign_one_range(lease, slots, step);
        else
            top_up(lease, step);
    }
}

void ranges_hand_out_to_idle(TestPool *pool, uint32_t slots, SchedStep *step)
{
    for (GList *link = pool->leases.head; link && pool->n_running; link = link->next) {
        Lease *lease = link->data;
        if (!lease->assigned.count)
            ranges_hand_out(lease, slots, step);
    }
}

void ranges_wind_up(Lease *lease, SchedStep *step)
{
    if (lease->stage == LEASE_LOADING)
        lease_cancel(lease, step);
    if (lease->stage == LEASE_ENDING)
        return;
    if (lease->assigned.count > 1 && !lease->recalling && !lease->keeps) {
        lease->recalling = true;
        step_order(step, lease->task, ACTION_RECALL, (Range){0});
    }
    if (lease->stage == LEASE_RUNNING)
        lease_finish(lease, step);
}

void ranges_returned(Lease *lease, const Range *ranges, uint32_t n_ranges, uint32_t slots,
                     SchedStep *step)
{
    g_auto(Spans) tests = SPANS_INIT(lease->assigned.weights);
    for (uint32_t i = 0; i < n_ranges; i++)
        spans_cut(&lease->assigned, ranges[i], &tests);
    lease->recalling = false;
    lease->keeps = !tests.count;
    spans_merge(&tests, lease->stage == LEASE_RUNNING ? &lease->reserved : &lease->pool->unclaimed);
    ranges_hand_out_to_idle(lease->pool, slots, step);
    ranges_hand_out(lease, slots, step);
}
