/* selection.h - which of the suites that were found are to run. */
#pragma once

#include "proto/message.h"

/* Applies the plan's `include` and `exclude`. If `wanted` is not NULL, only the suites that it
 * names stay: it maps each to a Tf__TestList of its only tests, or to NULL for all.
 *
 * Fails for a name that matches nothing, for suites that wait for each other, and if none is left.
 */
bool selection_apply(Tf__Plan *plan, GHashTable *wanted, GError **error);
