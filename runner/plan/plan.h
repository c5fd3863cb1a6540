/* plan.h - finding what a run is to do. These functions block; the caller frees their results. */
#pragma once

#include "proto/message.h"

/* A plan without suites. */
Tf__Plan *plan_new(const Tf__Settings *settings);

/* Finds, configures and selects the suites. `wanted` is as for selection_apply. */
Tf__Plan *plan_make(const Tf__Settings *settings, GHashTable *wanted, GError **error);

/* Fails, saying how, if the tests are no longer those that the plan was made from. */
bool plan_check_unchanged(const Tf__Plan *plan, const Tf__Settings *settings, GError **error);
