/* words.h - how reports speak of shortcuts. The caller frees what is not const. Sentences hold
 * users' text, and so still need escaping. */
#pragma once

#include "reports/model/run.h"

/* Returns the names (const char *) of the shortcuts in the set, as JSON has them: "template". */
GPtrArray *shortcuts_names(uint32_t set);

/* "split, template", or "no shortcut". */
char *shortcuts_list(uint32_t set);

/* For a test that has the outcome of a trial: "failed only when forked from a template". Otherwise
 * NULL. */
char *shortcuts_blame(const RunTest *test);

/* What the suite does without, going by an earlier run: "is not split". NULL if there is nothing.
 */
char *shortcuts_lessons(const Tf__Suite *suite);
