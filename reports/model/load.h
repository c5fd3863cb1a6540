/* load.h - reading runs from their journals. The runs are settled. */
#pragma once

#include "reports/model/run.h"

/* Damage after the plan is no error: the run has `damage`, and what came before it. */
Run *load_alone(const char *folder, GError **error);

/* Likewise, with a rerun laid over its parents. The result has the folder, the id and the tolerance
 * of the rerun, and the rest of its plan from the first run. It has no comparison. */
Run *load_with_parents(const char *folder, GError **error);
