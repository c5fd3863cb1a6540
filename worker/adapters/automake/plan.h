/* plan.h - suites from what "make check" would run. These are their `properties`. */
#pragma once

#include "proto/message.h"

#define AUTOMAKE_TEST                                                                              \
    "test"                   /* Its word in TESTS. A suite without one is a folder's check-local.  \
                              */
#define AUTOMAKE_BASE "base" /* Its log is BASE.log. The old serial harness keeps none. */

bool automake_claims(const char *path);
bool automake_discover(const char *path, Tf__Plan *plan, GError **error);
