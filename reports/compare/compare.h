/* compare.h - what changed between two runs.
 *
 * compare_runs matches tests by name, and sorts each change into one list of a Tf__Comparison.
 * records.c says which failures the old run forgives, and scope.c tells a test that is missing from
 * one that the user left out. speed.c and environment.c add what is slower and what differs in the
 * nodes. `testfan diff` prints the result, and a run with a baseline records it. Either run may be
 * a log that only counts some of its tests.
 */
#pragma once

#include "reports/model/changes.h"
#include "reports/model/run.h"

/* Stands in a Change for the failures of a suite that a log counts but does not name. */
#define UNNAMED_TEST_NAME "(unnamed)"

/* The caller frees the result with message_free. A test that `new` was not asked to run is in no
 * list. An added test that fails is also a new failure, and so is one that now fails otherwise. */
Tf__Comparison *compare_runs(const Run *old, const Run *new);

/* Whether a missing test was removed, and not just kept from running. Only then can a known failure
 * excuse it. `suite` and `test` are those of the new run, or NULL where it has none. */
bool compare_is_removed(const RunSuite *suite, const RunTest *test);

/* At most `max` of its changes, in their order, and from as many suites as can be: one broken suite
 * must not hide the others. The array borrows them. */
GPtrArray *compare_sample(const ChangeList *list, size_t max);

/* "2 new failures, 1 fixed, 3 added" or "no change". The caller frees it, as for the next. */
char *compare_summary(const Tf__Comparison *comparison);

/* What to say beside the test's name, on one line: its message and how it failed before, or
 * "1.2s to 9.8s". May be "". */
char *compare_remark(const Tf__Comparison__Change *change);
