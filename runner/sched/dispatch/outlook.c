#include "runner/sched/dispatch/outlook.h"

#include "runner/sched/base/tuning.h"

static double elapsed_us(const Lease *lease, int64_t now_ms)
{
    return 1e3 * (double)MAX(now_ms - lease->since_ms - LATENCY_MS, 0);
}

/* Returns the pool's pace with the tests that are overdue, which tell of it before they end. */
static double current_pace(const TestPool *pool, int64_t now_ms, double *overdue_us)
{
    double pace = pool_pace(pool, 0, 0), weight_us = 0;
    *overdue_us = 0;
    for (GList *link = pool->leases.head; link; link = link->next) {
        const Lease *lease = link->data;
        double running_us = (double)spans_first_weight_us(&lease->assigned);
        if (lease->assigned.count && elapsed_us(lease, now_ms) > pace * running_us) {
            *overdue_us += elapsed_us(lease, now_ms);
            weight_us += running_us;
        }
    }
    return pool_pace(pool, *overdue_us, weight_us);
}

/* Sums over the tasks of a pool that are loading or have tests to run. */
typedef struct {
    uint32_t tasks;
    uint32_t waiting;    /* The tests that they have not begun and could give up. */
    uint64_t waiting_us; /* The weight of those. */
    double begun_us;     /* What is left of the loads and tests under way. */
    double meanwhile_us; /* The waiting work that they would do during another task's load. */
    double risk_us; /* The longest test so far, if there are no timings: the last may be as long. */
} LeaseSums;

static LeaseSums add_up_leases(const TestPool *pool, double pace, double load_us, int64_t now_ms)
{
    LeaseSums sums = {0};
    for (GList *link = pool->leases.head; link; link = link->next) {
        const Lease *lease = link->data;
        uint64_t running_us = spans_first_weight_us(&lease->assigned);
        if (lease->stage == LEASE_ENDING || (lease->stage == LEASE_FINISHING && !running_us))
            continue;
        sums.tasks++;
        sums.waiting += lease->reserved.count;
        sums.waiting_us += lease->reserved.weight_us;
        if (running_us && !lease->keeps) {
            sums.waiting += lease->assigned.count - 1;
            sums.waiting_us += lease->assigned.weight_us - running_us;
        }
        /* A load or test that is overdue is taken to need as long again. */
        double elapsed = elapsed_us(lease, now_ms);
        double busy_us = ABS((lease->loaded ? pace * (double)running_us : load_us) - elapsed);
        sums.begun_us += busy_us;
        sums.meanwhile_us += MAX(load_us - busy_us, 0);
        if (running_us && !pool->estimate->timed)
            sums.risk_us = MAX(sums.risk_us, MAX(pool->longest_us, elapsed));
    }
    return sums;
}

Outlook outlook_of(const TestPool *pool, double load_us, int64_t now_ms)
{
    const SuiteEstimate *estimate = pool->estimate;
    double overdue_us, pace = current_pace(pool, now_ms, &overdue_us);
    LeaseSums sums = add_up_leases(pool, pace, load_us, now_ms);
    if (estimate->listed) {
        sums.waiting += pool->unclaimed.count + pool->long_tests.count;
        sums.waiting_us += pool->unclaimed.weight_us + pool->long_tests.weight_us;
    } else {
        sums.waiting += estimate->spec->expected_tests;
        sums.waiting_us += estimate->spec->expected_tests_us;
    }
    double waiting_us = pace * (double)sums.waiting_us;
    double spare_us = waiting_us - sums.meanwhile_us;
    if (!estimate->listed) /* One test cannot be shared. */
        spare_us -= (double)estimate->spec->expected_longest_us / 2;
    bool too_little_seen = estimate->listed && !estimate->timed &&
                           sums.tasks * load_us > MOST_LOAD_RATIO * (overdue_us + pool->spent_us);

    Outlook outlook = {.work_us = waiting_us + sums.begun_us};
    outlook.worth_joining = sums.tasks && sums.waiting > pool->n_loading && !too_little_seen &&
                            spare_us / (sums.tasks + 1) >= LEAST_GAIN * load_us;
    if (outlook.worth_joining)
        outlook.end_us = outlook.work_us / sums.tasks + sums.risk_us;
    return outlook;
}
