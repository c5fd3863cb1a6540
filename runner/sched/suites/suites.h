/* suites.h - how far each suite has come, and the order among suites.
 *
 * This room records what has happened, and decides nothing. suites.h keeps the stage of each suite
 * and which of its tests have their final outcome, tasks.h the tasks that are live, and estimate.h
 * how long loads and tests have taken. A suite is opened once those before it have closed, gets
 * its list from its first load, and is settled when every test is final. When its last task has
 * ended it is reviewed, which closes it, reopens it, or adds trials and another review. The room
 * knows nothing of outcomes, retries, batches or the cluster.
 */
#pragma once

#include "runner/sched/base/step.h"

typedef enum {
    STAGE_BLOCKED, /* It waits for other suites. */
    STAGE_OPEN,
    STAGE_SETTLED, /* Every test has its final outcome. */
    STAGE_REVIEW,  /* And its processes are gone. */
    STAGE_CLOSED,  /* And it has its verdict, so the suites after it may start. */
} SuiteStage;

typedef struct {
    const SchedSuite *spec;
    SuiteStage stage;
    bool has_followers; /* Other suites wait for it. */
    bool listed, given_up;
    uint32_t count, n_final;
    uint32_t trials; /* Those that its last review asked for, and that have not ended. */
} SuiteStanding;

typedef struct {
    uint32_t suites, settled, in_review, unlisted;
    uint32_t tests_listed, tests_final;
    uint32_t trials;
} SuiteTotals;

typedef struct SuiteTable SuiteTable;

SuiteTable *suites_new(const SchedSuite *specs, uint32_t n_suites);
void suites_free(SuiteTable *suites);

const SuiteStanding *suites_get(const SuiteTable *suites, uint32_t suite);
SuiteTotals suites_totals(const SuiteTable *suites);
bool suites_test_is_final(const SuiteTable *suites, uint32_t suite, uint32_t test);
bool suites_test_is_alone(const SuiteTable *suites, uint32_t suite, uint32_t test);
bool suites_test_is_suspect(const SuiteTable *suites, uint32_t suite, uint32_t test);
uint32_t suites_test_gpus_up_to(const SuiteTable *suites, uint32_t suite, uint32_t test);
bool suites_prerequisites_passed(const SuiteTable *suites, uint32_t suite);

/* Lets suites_open_next return the suite, unless it waits for others. */
void suites_submit(SuiteTable *suites, uint32_t suite);
/* Opens a suite that waits no more, and returns false if there is none. */
bool suites_open_next(SuiteTable *suites, uint32_t *suite);

void suites_set_list(SuiteTable *suites, uint32_t suite, const SchedList *list);
void suites_set_final(SuiteTable *suites, uint32_t suite, uint32_t test);
/* Settles the suite, and abandons its open tests. Without a `reason`, the caller has
 * recorded the end of a suite with no list. */
void suites_give_up(SuiteTable *suites, uint32_t suite, const char *reason, SchedStep *step);
/* Settles the suite and puts it up for review, if it is that far. */
void suites_advance(SuiteTable *suites, uint32_t suite, bool has_tasks);

/* Returns each suite once that has been put up for review, and false if there is none. */
bool suites_next_review(SuiteTable *suites, uint32_t *suite);
/* Each ends a review. A reopened suite is blocked and has no list, as it was at the start. */
void suites_close(SuiteTable *suites, uint32_t suite, bool passed);
void suites_reopen(SuiteTable *suites, uint32_t suite);
void suites_await_trials(SuiteTable *suites, uint32_t suite, uint32_t count);

void suites_end_trial(SuiteTable *suites, uint32_t suite);
