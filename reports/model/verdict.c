#include "reports/model/verdict.h"

static const struct {
    const char *name;
    Verdict verdict;
} reasons[] = {
    [REASON_DAMAGED] = {"damaged", VERDICT_INCOMPLETE},
    [REASON_UNFINISHED] = {"unfinished", VERDICT_INCOMPLETE},
    [REASON_END_UNSEEN] = {"end_unseen", VERDICT_INCOMPLETE},
    [REASON_NO_BASELINE] = {"no_baseline", VERDICT_INCOMPLETE},
    [REASON_UNLOADED] = {"unloaded", VERDICT_FAILED},
    [REASON_NOT_RUN] = {"not_run", VERDICT_FAILED},
    [REASON_NO_TESTS] = {"no_tests", VERDICT_FAILED},
    [REASON_REGRESSIONS] = {"regressions", VERDICT_FAILED},
    [REASON_FAILURES] = {"failures", VERDICT_FAILED},
    [REASON_ALL_SKIPPED] = {"all_skipped", VERDICT_FAILED},
    [REASON_GATE] = {"fail_on", VERDICT_FAILED},
    [REASON_FORGIVEN] = {"forgiven", VERDICT_PASSED},
    [REASON_NOTHING_TO_DO] = {"nothing_to_do", VERDICT_PASSED},
    [REASON_CLEAN] = {"clean", VERDICT_PASSED},
};

static Reason find_reason(const Evidence *e)
{
    if (e->damaged)
        return REASON_DAMAGED;
    if (!e->finished)
        return REASON_UNFINISHED;
    if (e->end_unseen)
        return REASON_END_UNSEEN;
    if (e->wants_baseline && !e->has_baseline)
        return REASON_NO_BASELINE;

    /* Nothing forgives these, since nobody knows what the tests would have done. */
    if (e->unloaded > 0)
        return REASON_UNLOADED;
    if (e->not_run > 0)
        return REASON_NOT_RUN;
    if (e->is_whole_run && e->ran == 0 && e->skipped == 0)
        return REASON_NO_TESTS;

    if (e->has_baseline && e->regressions > 0)
        return REASON_REGRESSIONS;
    if (!e->has_baseline && e->failing - e->known > e->tolerance)
        return REASON_FAILURES;
    if (e->is_whole_run && e->ran == 0)
        return REASON_ALL_SKIPPED;
    if (e->gate_closed)
        return REASON_GATE;

    if (e->failing > 0)
        return REASON_FORGIVEN;
    return e->ran > 0 ? REASON_CLEAN : REASON_NOTHING_TO_DO;
}

Judgement verdict_of(const Evidence *evidence)
{
    Reason reason = find_reason(evidence);
    return (Judgement){reasons[reason].verdict, reason};
}

Evidence evidence_of_outcome(Tf__Outcome outcome, bool strict)
{
    bool skipped = outcome == TF__OUTCOME__SKIPPED, not_run = outcome == TF__OUTCOME__NOT_RUN;
    return (Evidence){.finished = true,
                      .ran = !skipped && !not_run,
                      .skipped = skipped,
                      .not_run = not_run,
                      .failing = outcome_fails(outcome, strict)};
}

const char *verdict_name(Verdict verdict)
{
    switch (verdict) {
    case VERDICT_PASSED:
        return "passed";
    case VERDICT_FAILED:
        return "failed";
    case VERDICT_INCOMPLETE:
        break;
    }
    return "incomplete";
}

const char *verdict_reason_name(Reason reason)
{
    return reasons[reason].name;
}
