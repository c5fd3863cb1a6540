/* session.h - one start or resumption of a run, step by step, on rank 0.
 *
 * The commands that run tests differ only in how they come by their settings and their plan. After
 * a step that fails without an error, the session was interrupted before it had anything to keep.
 */
#pragma once

#include "runner/cli/deadline.h"
#include "runner/cli/options.h"
#include "runner/progress/progress.h"

typedef struct {
    Ranks *ranks;
    const Options *options;

    char *folder; /* NULL if nothing is to be kept; so is `journal`. */
    JournalWriter *journal;
    bool made_folder; /* It is removed if it stays empty. */
    Run *run;         /* What earlier sessions did, if it has a plan; later, all that was done. */

    /* The command sets these, and the session frees them. */
    Tf__Settings *settings;
    Run *timings;   /* Optional, and outdone by settings->timings. */
    Tf__Plan *plan; /* For a new run. session_plan makes one. */

    bool list_only;
    Deadline *deadline;
} Session;

void session_clear(Session *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

/* Sets `settings` as settings_make does, which reads files, while the ranks are kept alive. */
bool session_make_settings(Session *session, const Tf__Settings *earlier, char *const *paths,
                           GError **error);

/* Takes the folder or, if that is NULL, a new one named by the time. With `resume`, it loads the
 * run that is there, if any. A later step of --launch takes the folder of the first, and resumes.
 */
bool session_open(Session *session, const char *folder, bool resume, GError **error);

/* Needs the settings. Starts the clock, and has the ranks warm up during the next step. */
bool session_gather(Session *session, GError **error);

/* Makes the plan of a new run, with `wanted` as for selection_apply. For one that is resumed, it
 * checks that the tests are the same. */
bool session_plan(Session *session, GHashTable *wanted, GError **error);

/* Runs the tests. Afterwards `run` is settled, complete or not. */
bool session_work(Session *session, GError **error);

/* Writes the reports and prints the result. */
Status session_conclude(Session *session, GError **error);

/* What session_conclude does with a settled run. It blocks. */
bool session_report(const Run *run, const Tf__Settings *settings, GError **error);

/* All steps from session_gather on. A run that is already finished gets the checks of a resumed
 * one, and no new record. */
Status session_finish(Session *session, GHashTable *wanted, GError **error);

/* The status after a step that failed. */
Status session_failure(const Session *session, GError **error);

/* Loads a run, with its parents if it is a rerun, while the ranks are kept alive. */
Run *session_load(Ranks *ranks, const char *folder, GError **error);
