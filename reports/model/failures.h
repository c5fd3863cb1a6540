/* failures.h - the failures of a test, in the form in which a record can forgive them. */
#pragma once

#include "reports/known/known.h"
#include "reports/model/run.h"

/* The faults between or after tests that no test was blamed for (const RunAttempt *), from `last`
 * backwards. The failed teardown of a class is seen by each process that ran a part of it, but is
 * one failure. */
GPtrArray *failures_at_exit(const RunSuite *suite, const RunAttempt *last);

/* The attempts (const RunAttempt *) that must all be forgiven if a failing test is to be: its
 * decisive one or, for "(exit)", each fault. */
GPtrArray *failures_of_test(const RunSuite *suite, const RunTest *test);

/* The result borrows from the run. */
Failure failures_describe(const Run *run, const RunTest *test, const RunAttempt *attempt);

/* The entry that covers this attempt at the test, or NULL. */
const Tf__KnownFailure *failures_find_entry(KnownIndex *index, const Run *run,
                                            const RunSuite *suite, const RunTest *test,
                                            const RunAttempt *attempt);

/* Sets `known` and `known_otherwise`. A fault that no entry covers becomes the decisive one of
 * "(exit)", so that reports show it. */
void failures_mark_known(KnownIndex *index, const Run *run, const RunSuite *suite, RunTest *test);

/* "known only as failed: KeyError" for a test that is `known_otherwise`, to be freed; else NULL. */
char *failures_why_not_known(const Run *run, const RunTest *test);
