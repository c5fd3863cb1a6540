/* audit.h - watches a scheduler's actions, and aborts when one breaks a promise.
 *
 * It shares no code with the scheduler.
 */
#pragma once

#include "reports/model/run.h"
#include "tests/sim/scenario.h"

typedef struct {
    uint32_t tasks, attempts, recalls, drains, reopenings, trials;
    uint32_t wide_jobs;  /* Tasks on several nodes. */
    uint32_t most_tasks; /* At one time. */
} Tally;

typedef struct Audit Audit;

Audit *audit_new(const Scenario *scenario, uint32_t seed);
void audit_free(Audit *audit);

/* Forgets the tasks of the last session, and takes over what the run has recorded. */
void audit_begin_session(Audit *audit, const Run *run);
void audit_step(Audit *audit, const Event *event, const GArray *actions);
/* Checks that the state is true: all is done, or ranks are missing. */
void audit_end_session(const Audit *audit, SchedState state);

const Tally *audit_tally(const Audit *audit);

/* Aborts with the seed unless the condition holds. */
#define audit_check(audit, condition) audit_require(audit, condition, #condition, G_STRLOC)
void audit_require(const Audit *audit, bool holds, const char *condition, const char *where);
