/* pool.h - who holds each test of one batch.
 *
 * Until it has a result, a test is in exactly one Spans: the pool's `long_tests` or `unclaimed`, or
 * the `reserved` or `assigned` of one task's lease. Pools and leases are plain values. ranges.h has
 * the policy that moves tests among them, and outlook.h says how long they will take.
 */
#pragma once

#include "runner/sched/base/step.h"
#include "runner/sched/dispatch/spans.h"

typedef struct {
    const SuiteEstimate *estimate;
    Spans long_tests; /* Longest first. */
    Spans unclaimed;
    uint32_t left; /* Tests without a result, wherever they are. */
    GQueue leases;
    uint32_t n_loading, n_running;
    uint32_t n_scattered; /* Tasks that began at a scattered test. */

    /* Its results: all their time, and fading sums of their time and weight. */
    double spent_us, recent_us, recent_weight_us;
    double longest_us;
} TestPool;

typedef enum {
    LEASE_LOADING,
    LEASE_RUNNING,
    LEASE_FINISHING, /* The task gets no more tests, but may still give some back. */
    LEASE_ENDING,    /* The task was cancelled, or is known to be dying. */
} LeaseStage;

typedef struct Lease {
    const SchedTask *task;
    TestPool *pool;
    GList link; /* In TestPool.leases. */
    LeaseStage stage;
    bool loaded;
    bool own_list;       /* The task collected other tests than the suite has. */
    bool recalling;      /* A RECALL is not answered yet. */
    bool keeps;          /* The task would give nothing back. */
    bool excused;        /* The task brought a result, or was told to end without one. */
    int64_t since_ms;    /* When its load or its current test began. */
    uint64_t counted_us; /* The task's time that its results account for; 0 after a wait. */

    Spans reserved; /* The task will get these next, unless another does. */
    Spans assigned;
} Lease;

TestPool pool_empty(const SuiteEstimate *estimate);
/* LOAD_AS_TEST counts as left, but is never handed out. */
void pool_add(TestPool *pool, uint32_t test);
/* Moves the tests that are expected to take `long_us` or more to `long_tests`. */
void pool_pick_long_tests(TestPool *pool, double long_us);
/* Forgets every test, and returns whether any was left. */
bool pool_drop_tests(TestPool *pool);
/* Returns the real time that a unit of weight takes, going by the results, and by further tests of
 * `more_weight_us` that took `more_us`. */
double pool_pace(const TestPool *pool, double more_us, double more_weight_us);

Lease *lease_new(TestPool *pool, const SchedTask *task, int64_t now_ms);
void lease_free(Lease *lease);

/* Each of these three returns false for a message that comes late or twice, and then ignores it. */
bool lease_take_load(Lease *lease, bool own_list);
bool lease_take_failed_load(Lease *lease);
bool lease_take_result(Lease *lease, const Tf__Attempt *attempt, int64_t now_ms);
/* Takes the tests of the range out of the pool, but for those that are assigned to other tasks. The
 * caller clears the result. */
Spans lease_cut_tests(Lease *lease, Range range);
/* Gives the pool its tests back. Returns whether the task ended silently: unasked, and without a
 * result. */
bool lease_take_end(Lease *lease);

void lease_set_stage(Lease *lease, LeaseStage stage);
void lease_finish(Lease *lease, SchedStep *step);
void lease_cancel(Lease *lease, SchedStep *step);
