/* attempt.h - filling an owned attempt with foreign text, which is capped and made valid. */
#pragma once

#include "proto/message.h"
#include "proto/outcome.h"

Tf__Attempt *attempt_new(Tf__Outcome outcome);

bool attempt_fails(const Tf__Attempt *attempt);

/* NOT_RUN and UNKNOWN only hold the place of a real outcome. */
bool attempt_is_undecided(const Tf__Attempt *attempt);

void attempt_set_message(Tf__Attempt *attempt, const char *message);

/* Also sets the message, if the traceback shows an exception. */
void attempt_set_traceback(Tf__Attempt *attempt, const char *traceback);

/* `output` is that of an Excerpt, so it is short enough. */
void attempt_set_output(Tf__Attempt *attempt, const char *output);
