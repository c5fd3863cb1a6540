/* failure.h - whether a test failed in the way that was recorded.
 *
 * A Failure is one way in which a test went wrong: an outcome, a count, and the gist of a message.
 * failure_record writes down what of it should come out alike the next time, and failure_covers
 * holds a later failure against that record. A baseline and the known failures both forgive by
 * these two calls. signature.h strips a message of what varies, and mismatch.h reads its numbers.
 * The room takes text and returns text, and knows nothing of runs. The caller frees each string.
 */
#pragma once

#include "proto/message.h"

/* The outcome that a record gives a test that has gone. A Failure has NOT_RUN for it. */
#define FAILURE_MISSING "missing"

/* It borrows its strings, and none is NULL. A skip can be held against a record too. */
typedef struct {
    const char *test;
    Tf__Outcome outcome;
    uint32_t count; /* Of failures in the one attempt; 0 if not known. */
    const char *message;
    const char *gist; /* From failure_gist. */
    bool from_log;    /* Then the message may be cut short, and only its exception's type counts. */
} Failure;

/* One of which only the outcome is known. */
Failure failure_without_cause(const char *test, Tf__Outcome outcome);

/* What went wrong, on one line: the message's headline or, where that tells little, what the
 * traceback adds. It does not depend on whether unittest or pytest ran the test. */
char *failure_gist(const Tf__Attempt *attempt);

/* Sets the outcome, the count and the message of an owned entry. */
void failure_record(const Failure *failure, Tf__KnownFailure *record);

/* Whether it is the failure that was recorded. A record without an outcome covers any. */
bool failure_covers(const Tf__KnownFailure *record, const Failure *failure);

/* What the record has in place of a failure that it does not cover: "failed: KeyError: 'a'", or
 * "1 failure, not 3". */
char *failure_contrast(const Tf__KnownFailure *record, const Failure *failure);
