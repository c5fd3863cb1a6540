/* attempt.h - fills an attempt with text from a file, which is capped and made valid. */
#pragma once

#include "proto/message.h"
#include "proto/outcome.h"

Tf__Attempt *attempt_new(Tf__Outcome outcome);

bool attempt_fails(const Tf__Attempt *attempt);

/* NOT_RUN and UNKNOWN only hold the place of a real outcome. */
bool attempt_is_undecided(const Tf__Attempt *attempt);

/* pytest reports a strict unexpected success as a failure, with only the message to tell. */
bool attempt_is_strict_xpass(const Tf__Attempt *attempt);

void attempt_set_message(Tf__Attempt *attempt, const char *message);

/* Sets the traceback, and the message to its exception. Without an exception, an empty message
 * becomes the whole traceback. */
void attempt_set_traceback(Tf__Attempt *attempt, const char *traceback);

/* `output` is that of an Excerpt, so it is short enough. */
void attempt_set_output(Tf__Attempt *attempt, const char *output);
