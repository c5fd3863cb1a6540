/* verdict.h - the one function that says whether a test, a suite or a run has passed, and why.
 *
 * Its callers gather Evidence, and do not weigh it. A test, a suite and a run have the same kinds
 * of evidence, in different amounts. Empty evidence is no pass. docs/reference/verdict.md has the
 * table of reasons.
 */
#pragma once

#include "proto/outcome.h"

#include <stdint.h>

typedef enum { VERDICT_PASSED, VERDICT_FAILED, VERDICT_INCOMPLETE } Verdict;

/* The first of these that holds is the reason. */
typedef enum {
    /* It is incomplete. */
    REASON_DAMAGED,
    REASON_UNFINISHED,
    REASON_END_UNSEEN,
    REASON_NO_BASELINE,
    /* It failed. */
    REASON_UNLOADED,
    REASON_NOT_RUN,
    REASON_NO_TESTS,
    REASON_REGRESSIONS,
    REASON_FAILURES,
    REASON_ALL_SKIPPED,
    REASON_GATE,
    /* It passed. */
    REASON_FORGIVEN,
    REASON_NOTHING_TO_DO,
    REASON_CLEAN,
} Reason;

typedef struct {
    bool finished;   /* Nothing more is due. */
    bool end_unseen; /* But the process that gave its last result was not seen to end. */
    bool damaged;    /* Some of its records cannot be read. */
    bool
        is_whole_run; /* A test may skip and a suite may be empty, but a run must test something. */

    uint32_t ran;      /* Tests that ran, with whatever result. */
    uint32_t skipped;  /* Tests that chose not to. */
    uint32_t not_run;  /* Tests that got no chance, and suites that were given up. */
    uint32_t unloaded; /* Suites that could not be loaded. */
    uint32_t failing;  /* Of those that ran. */
    uint32_t known;    /* Of those that fail. */

    uint32_t tolerance;   /* For failures that are not known. */
    bool wants_baseline;  /* Then regressions count, in place of failures. */
    bool has_baseline;    /* The comparison was made. */
    uint32_t regressions; /* That it found. */
    bool gate_closed;     /* It has a finding that --fail-on names. */
} Evidence;

typedef struct {
    Verdict verdict;
    Reason reason;
} Judgement;

Judgement verdict_of(const Evidence *evidence);

/* Returns the evidence of one finished test. `strict` is that of the attempt. */
Evidence evidence_of_outcome(Tf__Outcome outcome, bool strict);

/* Returns "passed", "failed" or "incomplete". */
const char *verdict_name(Verdict verdict);

/* Returns the name in JSON and the manual: "all_skipped". */
const char *verdict_reason_name(Reason reason);
