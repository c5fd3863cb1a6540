#include "proto/outcome.h"

#include <string.h>

static const char *const names[OUTCOME_COUNT] = {
    [TF__OUTCOME__NOT_RUN] = "not_run",     [TF__OUTCOME__PASSED] = "passed",
    [TF__OUTCOME__FAILED] = "failed",       [TF__OUTCOME__ERROR] = "error",
    [TF__OUTCOME__SKIPPED] = "skipped",     [TF__OUTCOME__XFAILED] = "xfailed",
    [TF__OUTCOME__XPASSED] = "xpassed",     [TF__OUTCOME__CRASHED] = "crashed",
    [TF__OUTCOME__TIMED_OUT] = "timed_out", [TF__OUTCOME__UNKNOWN] = "unknown",
};

const char *outcome_name(Tf__Outcome outcome)
{
    return names[(unsigned)outcome < OUTCOME_COUNT ? outcome : TF__OUTCOME__UNKNOWN];
}

bool outcome_parse(const char *name, Tf__Outcome *outcome)
{
    for (int i = 0; i < OUTCOME_COUNT; i++) {
        if (strcmp(name, names[i]) == 0) {
            *outcome = (Tf__Outcome)i;
            return true;
        }
    }
    return false;
}

bool outcome_fails(Tf__Outcome outcome, bool strict)
{
    return outcome == TF__OUTCOME__FAILED || outcome == TF__OUTCOME__ERROR ||
           outcome == TF__OUTCOME__CRASHED || outcome == TF__OUTCOME__TIMED_OUT ||
           (outcome == TF__OUTCOME__XPASSED && strict);
}

bool outcome_clears_failure(Tf__Outcome outcome, bool strict)
{
    return outcome == TF__OUTCOME__PASSED || outcome == TF__OUTCOME__XFAILED ||
           (outcome == TF__OUTCOME__XPASSED && !strict);
}
