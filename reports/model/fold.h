/* fold.h - the steps of folding records into a Run, for the files of this room. */
#pragma once

#include "reports/model/run.h"
#include "reports/model/state.h"

/* Cuts a duration to one whose sums cannot overflow. */
int64_t fold_sane_us(uint64_t us);

/* Returns the run's one copy of the text. Thousands of tests share one reason for a skip. */
const char *fold_intern(Run *run, const char *text);

/* Each fails if the run has no such suite or task. */
bool fold_check_suite(const Run *run, uint32_t suite, GError **error);
RunTask *fold_find_task(const Run *run, uint32_t id, GError **error);

/* A task that was killed has no end on record, so it lasts until it was last heard of. */
void fold_extend_task(Run *run, RunTask *task, int64_t until_us);

/* attempts.c folds these records. */
bool fold_attempt(Run *run, const Tf__Attempt *record, JournalPlace place, GError **error);
bool fold_trial(Run *run, const Tf__Attempt *record, JournalPlace place, GError **error);
bool fold_blame(Run *run, const Tf__Blame *record, GError **error);

/* Makes Run.suites as long as the plan's list, which has grown. */
void fold_adopt_suites(Run *run);

void fold_rename_suite(Run *run, uint32_t index, const char *name);

/* Gives the suite this many listed tests. Those beyond the old ones are blank. */
bool fold_resize_tests(Run *run, RunSuite *suite, size_t count, GError **error);

/* Whether every test of the suite has had its last attempt. */
bool fold_suite_finished(const Run *run, const RunSuite *suite);

/* Whether the process that gave the suite's latest result was seen to end. */
bool fold_end_seen(const Run *run, const RunSuite *suite);

/* Takes a record that it may change. */
typedef bool (*FoldStep)(void *context, Tf__Record *record, JournalPlace place, GError **error);

/* Hands each record of the folder's journal to `step`. Fails if there is no plan to be had; damage
 * after the plan goes to run->damage. */
bool fold_journal(Run *run, const char *folder, FoldStep step, void *context, GError **error);
