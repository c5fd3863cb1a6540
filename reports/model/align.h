/* align.h - names a log's suites as a test tree does.
 *
 * A log names files from where its runner was started, and a run from its PATH. So all of a log's
 * names may have leading folders that the tree's lack, or lack some that they have. */
#pragma once

#include "reports/model/run.h"

/* Renames the suites of an imported run, if none has a name of `tree` and one change of leading
 * folders gives them such names. A warning in its plan says so. Any other run stays as it is. */
void align_suites(Run *run, const Tf__Plan *tree);
