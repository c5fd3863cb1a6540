/* budget.h - how much time trials may take. Those that end in a blame are free, since the outcomes
 * would be wrong without them. */
#pragma once

#include "reports/model/run.h"
#include "runner/sched/base/base.h"

typedef struct Budget Budget;

/* It starts from the tasks that the run has had. */
Budget *budget_new(const Run *run);
void budget_free(Budget *budget);

void budget_note_task(Budget *budget, const RunTask *task);

/* Begins a review of the suite. Its trials have ended, so what they took replaces the guesses. */
void budget_begin_review(Budget *budget, uint32_t suite, int64_t left_ms, uint32_t slots);

/* These are about the suite under review. A cause is a text from shortcuts_cause. */
bool budget_allows(const Budget *budget, const char *cause, bool tried_here);
bool budget_allows_control(const Budget *budget, const char *cause);
void budget_note_cause(Budget *budget, const char *cause);
void budget_note_trial(Budget *budget, int64_t expected_us, SchedTrial needs);
void budget_note_blame(Budget *budget, const char *cause);

/* Returns how long the tests of one trial may take. */
int64_t budget_longest_us(const Budget *budget);
