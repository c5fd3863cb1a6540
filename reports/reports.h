/* reports.h - from a run folder to a Run that can be reported.
 *
 * This layer turns records into answers, and starts no process. model/ folds the records into a
 * Run. analysis/ finds causes and findings in one run, compare/ the differences between two, and
 * history/ the trends over many. read/ makes records of foreign logs, and write/ prints the
 * results.
 */
#pragma once

#include "reports/model/run.h"

/* Folds and settles a journal. Damage after the plan is no error: the run has `damage`, what came
 * before it, and is incomplete. */
Run *run_load(const char *folder, GError **error);

/* Likewise, with a rerun laid over its parents. The result has the folder, the id and the tolerance
 * of the rerun, and the rest of its plan from the first run. */
Run *run_load_merged(const char *folder, GError **error);

/* Either of the two, for a reader that wants to know whether the run is `live`. */
Run *run_watch(const char *folder, bool merged, GError **error);

/* Settles a run, and holds its findings against --fail-on. The loaders above do that themselves. */
void run_judge(Run *run);

/* Compares a settled run with the baseline of its settings. The caller frees the result. */
Tf__Comparison *run_compare_with_baseline(const Run *run, GError **error);
