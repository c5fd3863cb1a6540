/* progress.h - tells the user, on standard error, how a run is going.
 *
 * The coordinator calls progress_attempt for each result and progress_tick all along. bulletin.h
 * has the same news for `testfan status`. The room reads the run and the scheduler, and changes
 * neither.
 */
#pragma once

#include "reports/model/run.h"
#include "runner/sched/sched.h"

typedef enum {
    PROGRESS_BAR,    /* A line that is redrawn, for a terminal. */
    PROGRESS_LINES,  /* A line now and then, for a log. */
    PROGRESS_COUNTS, /* Likewise, with no text from tests: EasyBuild would parse it. */
    PROGRESS_NONE,   /* Notices only. */
} ProgressStyle;

typedef struct Progress Progress;

/* The style that suits where standard error goes. */
ProgressStyle progress_style(void);

/* `run` has the results of earlier sessions, if any. */
Progress *progress_new(ProgressStyle style, const Run *run);
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)

void progress_say(Progress *progress, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Call it for each attempt, once the run has it. */
void progress_attempt(Progress *progress, const Tf__Attempt *attempt);
void progress_blame(Progress *progress, const Tf__Blame *blame);

/* Draws, if it is time to. */
void progress_tick(Progress *progress, const Sched *sched, int64_t now_ms);
