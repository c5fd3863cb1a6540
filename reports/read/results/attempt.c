#include "reports/read/results/attempt.h"

#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "reports/read/text/exception.h"
#include "reports/read/text/pattern.h"

#include <string.h>

Tf__Attempt *attempt_new(Tf__Outcome outcome)
{
    Tf__Attempt *attempt = message_new(&tf__attempt__descriptor);
    attempt->outcome = outcome;
    return attempt;
}

bool attempt_fails(const Tf__Attempt *attempt)
{
    return outcome_fails(attempt->outcome, attempt->strict);
}

bool attempt_is_undecided(const Tf__Attempt *attempt)
{
    return attempt->outcome == TF__OUTCOME__NOT_RUN || attempt->outcome == TF__OUTCOME__UNKNOWN;
}

bool attempt_is_strict_xpass(const Tf__Attempt *attempt)
{
    const char *message = after_blanks(attempt->message);
    return attempt->outcome == TF__OUTCOME__FAILED &&
           (g_str_has_prefix(message, "[XPASS(strict)]") ||
            g_str_has_prefix(message, "Unexpected success") ||
            g_str_has_prefix(message, "Failed: Unexpected success"));
}

void attempt_set_message(Tf__Attempt *attempt, const char *message)
{
    g_autofree char *capped = text_cap(message, LIMIT_MESSAGE_BYTES);
    message_set(&attempt->message, capped);
}

void attempt_set_traceback(Tf__Attempt *attempt, const char *traceback)
{
    g_autofree char *capped = text_cap(traceback, LIMIT_TRACEBACK_BYTES);
    message_set(&attempt->traceback, capped);
    g_autofree char *exception = exception_in_traceback(capped);
    if (exception || !*attempt->message)
        attempt_set_message(attempt, exception ? exception : capped);
}

void attempt_set_output(Tf__Attempt *attempt, const char *output)
{
    g_free(attempt->output.data);
    attempt->output.len = strlen(output);
    attempt->output.data = *output ? (uint8_t *)g_strdup(output) : NULL;
}
