/* parts.h - the parts of compare_runs. */
#pragma once

#include "reports/model/run.h"

/* Whether the user kept `new` from running a suite of `old` that it lacks. */
bool compare_suite_unselected(const Run *old, const Run *new, const RunSuite *suite);

/* Whether `new` gave its frameworks another filter, such as -k, than `old` did. */
bool compare_filter_changed(const Run *old, const Run *new);

/* Each adds to its list of `out`. */
void compare_speeds(const Run *old, const Run *new, Tf__Comparison *out);
void compare_environments(const Run *old, const Run *new, Tf__Comparison *out);

/* Either test may be NULL. A NULL message stands for that of `new`. */
Tf__Comparison__Change *compare_change_new(const char *suite, const char *name, const RunTest *old,
                                           const RunTest *new, const char *message);
