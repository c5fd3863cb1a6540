/* parts.h - the parts of compare_runs. */
#pragma once

#include "reports/failure/failure.h"
#include "reports/model/run.h"

/* Whether the user kept `new` from running a suite of `old` that it lacks. */
bool compare_suite_unselected(const Run *old, const Run *new, const RunSuite *suite);

/* Whether `new` gave its frameworks another filter, such as -k, than `old` did. */
bool compare_filter_changed(const Run *old, const Run *new);

/* Each returns an array of Tf__KnownFailure that frees its items: the ways in which a test of the
 * old run failed, and the outcomes of the failures that a log counts but does not name. */
GPtrArray *compare_record_test(const Run *old, const RunSuite *suite, const RunTest *test);
GPtrArray *compare_record_unnamed(const RunSuite *suite);

/* Whether one of such an array, which may be NULL, covers the failure. */
bool compare_records_cover(const GPtrArray *records, const Failure *failure);

/* Each adds to its list of `out`. */
void compare_speeds(const Run *old, const Run *new, Tf__Comparison *out);
void compare_environments(const Run *old, const Run *new, Tf__Comparison *out);

/* Either test may be NULL. A NULL message stands for that of `new`. */
Tf__Comparison__Change *compare_change_new(const char *suite, const char *name, const RunTest *old,
                                           const RunTest *new, const char *message);

/* Returns for each listed test of `before` whether the sampled `suite` of the new run would have
 * it, if it were still collected. The caller frees it. */
bool *compare_sample_would_hold(const Run *new, const RunSuite *suite, const RunSuite *before);

/* Whether --sample left out any test of the run. */
bool compare_is_sample(const Run *run);
