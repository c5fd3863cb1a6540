/* doubt.h - the next step for one test that may owe its outcome to a shortcut.
 *
 * A plain trial does without the shortcuts that the test took, and a clean one without the failures
 * that came before it. If the test ends as it did, its outcome stands. If it ends otherwise, it may
 * just be flaky, so controls give it back its shortcuts one by one. The one that brings back the
 * old end is to blame. If none does, the old outcome stands. It also stands if the trial lacked the
 * earlier tests, and a countercheck that has them ends the old way.
 */
#pragma once

#include "reports/shortcuts/shortcuts.h"

/* What one suite's tests of one cause have shown. */
typedef struct {
    char *name;           /* From shortcuts_cause. */
    bool tried;           /* A trial has been planned for one of them. */
    bool seen_unsplit;    /* One of them ended so with every earlier test before it. */
    bool seen_clean;      /* One that had followed a failure ended so in a trial without any. */
    uint32_t n_blamed;    /* For this many a shortcut was blamed, */
    Tf__Shortcut blamed;  /* lately this one. */
    GHashTable *suspects; /* From a task to the failures there that may have caused this one. */
    uint32_t n_taken;     /* How many have had, or get, the kind of trial that is being planned. */
} DoubtCause;

typedef struct {
    uint32_t index;
    const RunTest *test;
    const RunAttempt *original; /* From shortcuts_original. */
    DoubtCause *cause;
    bool stays_split; /* The tests before it take too long to run them again. */
} Doubt;

typedef struct {
    Tf__Purpose purpose; /* Of its next trial; WORK if it needs none. */
    uint32_t shortcuts;  /* Those that this trial may take. */

    Tf__Shortcut blamed;       /* If there is one, then */
    const RunAttempt *counted; /* this trial gives the test its outcome. */
} DoubtStep;

DoubtStep doubt_next_step(const Doubt *doubt);

/* Returns the step that would follow a plain trial which confirmed the outcome. */
DoubtStep doubt_clean_step(const Doubt *doubt);

uint32_t doubt_count_trials(const Doubt *doubt, Tf__Purpose purpose);

/* Whether the test followed a failure, and then ended alike in a trial where it followed none. */
bool doubt_is_no_victim(const Doubt *doubt);

/* Whether the test's failure is its own, so that it could have caused those of `cause`. */
bool doubt_may_be_culprit(const Doubt *doubt, const DoubtCause *cause);

/* Whether such a trial runs its tests from the last to the first. Victims follow their culprit, so
 * a plain trial that needs no earlier tests then serves as a clean one too. */
bool doubt_runs_backwards(Tf__Purpose purpose, uint32_t shortcuts);
