/* causes.h - tests grouped by what went wrong.
 *
 * A Cause is the tests whose messages have one signature. echoes.h adds those that quote it, and
 * traits.h finds what else they share.
 * The groups are for people to read: the room decides no outcome, and forgives no failure.
 */
#pragma once

#include "reports/causes/cause.h"

typedef bool (*CauseFilter)(const RunTest *test, void *data);

/* Each returns an array of Cause, the largest first. It frees its items, and borrows from `run`. */
GPtrArray *causes_of_failures(const Run *run);
GPtrArray *causes_of_some_failures(const Run *run, CauseFilter includes, void *data);
GPtrArray *causes_of_skips(const Run *run);

/* "greatest difference 0.3 absolute (0.05 allowed), 12 relative", to be freed; or NULL. */
char *cause_differences(const Cause *cause);

/* What its tests share, and its differences, to be freed; or NULL. */
char *cause_remarks(const Cause *cause);

/* The message of the test's last attempt that failed, as of a flaky test; or "". */
const char *causes_last_failure(const RunTest *test);
