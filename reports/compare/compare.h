/* compare.h - what changed between two runs. */
#pragma once

#include "reports/model/run.h"

/* Stands in a Change for the failures of a suite that a log counts but does not name. */
#define UNNAMED_TEST_NAME "(unnamed)"

/* The caller frees the result with message_free. A test that `new` was not asked to run is in no
 * list. An added test that fails is also a new failure. */
Tf__Comparison *compare_runs(const Run *old, const Run *new);

/* New failures, missing tests and newly skipped tests, added up. */
size_t compare_regressions(const Tf__Comparison *comparison);

/* One list of a comparison, for those who show them all. */
typedef struct {
    const char *key;        /* "new_failures" */
    const char *title;      /* "New failures" */
    const char *one, *many; /* After a count: "new failure", "new failures". */
    bool regression;
    Tf__Comparison__Change *const *changes;
    size_t count;
} ChangeList;

enum { CHANGE_LISTS = 9 };

/* The lists are in the order in which to read them. */
ChangeList compare_list(const Tf__Comparison *comparison, int index);

/* At most `max` of its changes, in their order, and from as many suites as can be: one broken suite
 * must not hide the others. The array borrows them. */
GPtrArray *compare_sample(const ChangeList *list, size_t max);

/* "2 new failures, 1 fixed, 3 added" or "no change". The caller frees it, as for the next. */
char *compare_summary(const Tf__Comparison *comparison);

/* What to say beside the test's name, on one line: its message, or "1.2s to 9.8s". May be "". */
char *compare_remark(const Tf__Comparison__Change *change);
