/* trials.h - tries failures again without shortcuts, to learn whether a shortcut is to blame.
 *
 * When a suite has all its outcomes, the coordinator calls trials_review. That blames shortcuts for
 * what earlier trials have shown, and returns the trials to make next, until there are none. Each
 * is one process. Its subjects are the tests in doubt, and it may run others before them.
 *
 * inquiry.h holds a suite's tests in doubt, and doubt.h says what each needs next. round.h makes
 * trials of those that budget.h can afford, with the earlier tests of order.h. lessons.h carries
 * the blame to the next run. The results are in the Run, so a resumed run goes on where it was. The
 * room knows no slots, workers or clocks. docs/design/shortcuts.md gives the rules.
 */
#pragma once

#include "proto/talk.pb-c.h"
#include "reports/model/run.h"
#include "runner/trials/trial.h"

typedef struct Trials Trials;

/* `record` must apply the record to the run. The run must outlive the result. */
Trials *trials_new(const Run *run, void (*record)(const Tf__Record *record, void *data),
                   void *data);
void trials_free(Trials *trials);

/* Counts the time of a task that has ended. */
void trials_note_task(Trials *trials, const RunTask *task);

/* Returns an array of Trial that lasts until the suite's next review, or NULL if it needs none. The
 * run is expected to go on for `left_ms`, on this many slots. */
const GPtrArray *trials_review(Trials *trials, uint32_t index, int64_t left_ms, uint32_t slots);

/* Returns how many blames it has recorded. Nothing else of a review changes an outcome. */
uint32_t trials_count_blames(const Trials *trials);

/* Forgets what it had found of a suite that is reopened, whose tests may change. */
void trials_note_reopened(Trials *trials, uint32_t suite);

/* Returns a trial of the suite's last review, by its number from 1. */
Trial *trials_get(const Trials *trials, uint32_t suite, uint32_t number);

/* Records a result of the trial's task for the subjects that it is about, unless they have one. */
void trials_take_result(Trials *trials, uint32_t suite, Trial *trial, const Tf__Result *result);
