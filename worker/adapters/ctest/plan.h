/* plan.h - suites from what "ctest --show-only=json-v1" prints.
 *
 * A suite's `properties` have CTest's names, once for each item of a list, and those named here.
 */
#pragma once

#include "proto/message.h"

#define CTEST_ARGV "argv"     /* The test's command, word by word, if CTest found its program. */
#define CTEST_NAME "name"     /* Else what CTest calls the test, */
#define CTEST_FOLDER "folder" /* and where to ask again. */
#define CTEST_GROUP                                                                                \
    "group" /* One of its RESOURCE_GROUPS: the type, and the slots of each requirement. */
#define CTEST_LINKED "linked" /* It depends on another test, or another on it. */

/* The command that lists the tests of a build folder, which must be its working directory. It ends
 * with NULL, and borrows the settings' words. */
GPtrArray *ctest_lister(const Tf__Settings *settings);

/* The array of tests in its output. */
json_t *ctest_parse_listing(const char *output, GError **error);

/* Adds the tests of the build folder to the plan. */
void ctest_plan(const char *folder, json_t *tests, Tf__Plan *plan);
