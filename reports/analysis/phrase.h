/* phrase.h - how reports put the parts of a run into words. The caller frees the strings, which
 * hold users' text and so still need escaping. */
#pragma once

#include "reports/model/run.h"

/* "130,104 tests: 130,050 passed (2 flaky), 34 failed, 19 errors, 1 timed out" */
char *phrase_totals(const Totals *totals);

/* The first line of a message that says anything, cut to fit a list. */
char *phrase_brief(const char *message);

/* "n1, rank 0, GPUs 2,3" */
char *phrase_place(const RunTask *task);

/* "test_nn::TestNN::test_conv", which is how `report --test` knows a test. */
char *phrase_test(const RunSuite *suite, const RunTest *test);

/* "a, b, c and 4 more", of strings. */
char *phrase_list(const GPtrArray *words, guint at_most);
