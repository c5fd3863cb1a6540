/* cause.h - one group of tests. */
#pragma once

#include "reports/model/run.h"

typedef struct {
    const RunSuite *suite;
    const RunTest *test;
} CauseMember;

typedef struct {
    char *message;   /* Of its first member, on one line. */
    GArray *members; /* Of CauseMember. */

    /* For a numerical mismatch: the greatest differences among its members, which may be infinite,
     * and what those members allowed. NAN for what is not given. */
    double absolute, relative, absolute_tolerance, relative_tolerance;
    bool has_nan; /* A member's difference was itself NaN. */

    char *shared; /* What its tests have in common, from traits.h; or NULL. */
} Cause;
