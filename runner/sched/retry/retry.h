/* retry.h - which tests run again and under what conditions, and when a suite is given up.
 *
 * This room decides, and its caller acts. Each result is put to retry_decide_test, and then to
 * retry_decide_suite. A load that fails and a task that ends in silence have a question of their
 * own. When the suite's next round is planned, retry_next_attempt says what each open test needs.
 * health.h follows the same results to find bad nodes and GPUs. The room reads the suites and the
 * cluster, and knows nothing of batches, ranges or queues.
 */
#pragma once

#include "runner/sched/cluster/cluster.h"
#include "runner/sched/suites/suites.h"

typedef enum { SHOWS_NEITHER, SHOWS_PASS, SHOWS_FAILURE } AttemptShows;

/* Asks verdict_of about one attempt. A skip shows neither. */
AttemptShows retry_attempt_shows(const Tf__Attempt *attempt);

/* Whether the attempt says only that its share of the GPU was too small. It then counts neither
 * against the test nor against the GPU. */
bool retry_lacked_memory(const SchedTask *task, const Tf__Attempt *attempt);

typedef struct {
    bool final;         /* If not, the test runs again in the suite's next round. */
    bool first_try;     /* The test had not failed before. */
    uint32_t failed_on; /* The component where it had last failed in this session, if any. */
} TestDecision;

typedef struct {
    uint32_t avoid;    /* The component that the task's batch should keep away from, if any. */
    bool stop_sharing; /* From now on, its tasks have their GPUs to themselves. */
    bool give_up;
    Range abandon; /* The batch's tests in this range are given up, unless another task has them. */
    bool no_retries; /* The suite is given up too, if that leaves its round without tests. */
    char *reason;    /* For giving up; the caller frees it. NULL if the attempt says it all. */
} SuiteDecision;

/* The conditions of a test's next attempt. Tests for which they are equal can share a process. */
typedef struct {
    uint32_t gpus;       /* As in Demand. */
    uint32_t gpus_up_to; /* Likewise. */
    bool alone;          /* Likewise. */
    bool suspect;        /* Likewise. */
    uint32_t avoid;      /* A component, or NO_COMPONENT. */
} NextAttempt;

/* What a task's suite has left to do, apart from that task. */
typedef struct {
    bool batch_has_tests;
    bool has_task_at_work;
} WorkLeft;

typedef struct Retries Retries;

Retries *retry_new(const SuiteTable *suites, const Cluster *cluster);
void retry_free(Retries *retries);

/* Whether a review may reopen the suite. Reopening forgets the attempts at its tests. */
bool retry_may_reopen(const Retries *retries, uint32_t suite);
void retry_note_reopened(Retries *retries, uint32_t suite);
/* Takes over the attempts that the run has made at a test that is not final. */
void retry_restore(Retries *retries, uint32_t suite, uint32_t test, const SchedPast *past);

TestDecision retry_decide_test(Retries *retries, const SchedTask *task, uint32_t test,
                               const Tf__Attempt *attempt);
SuiteDecision retry_decide_suite(Retries *retries, const SchedTask *task,
                                 const Tf__Attempt *attempt, bool first_try);
SuiteDecision retry_decide_failed_load(Retries *retries, const SchedTask *task,
                                       const Tf__Attempt *attempt, WorkLeft left);
SuiteDecision retry_decide_silent_end(Retries *retries, const SchedTask *task, WorkLeft left);
SuiteDecision retry_decide_time_limit(const Retries *retries, uint32_t suite, uint64_t spent_ms);

/* Returns the component where the suite last failed to load, unless it has loaded since. */
uint32_t retry_load_failed_on(const Retries *retries, uint32_t suite);
void retry_note_loaded(Retries *retries, uint32_t suite);
/* Returns the number of the suite's tasks in a row that brought no result. */
uint32_t retry_futile_tasks(const Retries *retries, uint32_t suite);
/* Whether the suite's next task should begin away from the tests that have just crashed. */
bool retry_wants_scatter(const Retries *retries, uint32_t suite);
/* Whether its next task should do without the shortcuts of a process, which may be what crashes. */
bool retry_wants_plain(const Retries *retries, uint32_t suite);

NextAttempt retry_next_attempt(const Retries *retries, uint32_t suite, uint32_t test);
/* Returns what is needed to run a test, or LOAD_AS_TEST, as a probe of the component. */
Demand retry_probe_demand(const Retries *retries, uint32_t suite, uint32_t test,
                          uint32_t component);
/* Whether retries should share a process that avoids `all` their components, the last of which is
 * new. Otherwise those that avoid the new one take a load of their own. */
bool retry_may_share(const Retries *retries, const Demand *all);
void retry_note_round_planned(Retries *retries, uint32_t suite);
