/* plan.h - finding what a run is to do.
 *
 * A plan lists the suites of a run, and what each needs. plan_make asks the adapters for the
 * suites, applies the configuration, and keeps those that selection.h wants. sources.h records the
 * test tree, so that a resumed run can tell that it is the same. The room knows nothing of ranks or
 * results. Its functions block, and the caller frees what they return.
 */
#pragma once

#include "proto/message.h"

/* A plan without suites. */
Tf__Plan *plan_new(const Tf__Settings *settings);

/* Whether the user gave a configuration and no PATH. The current folder is then searched only if it
 * shows a sign of tests, so that commands run anywhere, and without Python. */
bool plan_path_is_optional(const Tf__Settings *settings);

/* Finds, configures and selects the suites. `wanted` is as for selection_apply. */
Tf__Plan *plan_make(const Tf__Settings *settings, GHashTable *wanted, GError **error);

/* Fails, saying how, if the tests are no longer those that the plan was made from. */
bool plan_check_unchanged(const Tf__Plan *plan, const Tf__Settings *settings, GError **error);
