/* Answers the scheduler's reviews from the run: a suite is reopened, gets trials, or has its
 * verdict. */
#include "runner/coordinator/state.h"

static void reopen(Coordinator *coordinator, uint32_t index, Reason reason)
{
    const RunSuite *suite = &coordinator->run->suites[index];
    g_autofree SchedPast *past = sched_input_past(suite);
    for (uint32_t i = 0; reason == REASON_END_UNSEEN && i < suite->n_listed; i++)
        past[i].final = !run_test_awaits_end(suite, &suite->tests[i]);
    SchedList list = sched_input_list(coordinator->input, index);
    if (coordinator->trials)
        trials_note_reopened(coordinator->trials, index);
    coordinator_step_once(
        coordinator,
        (Event){.kind = EVENT_REVIEWED, .reviewed = {.suite = index, .list = &list, .past = past}});
}

/* Records what a suite still lacks as a failure, and returns the verdict that it then has. */
static Verdict conclude(const Coordinator *coordinator, uint32_t index)
{
    const RunSuite *suite = &coordinator->run->suites[index];
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        if (!suite->tests[i].final)
            coordinator_record_not_run(
                coordinator, index, (Range){i, 1},
                "only a later load collected this test, and the suite was not loaded "
                "again after that");
    }
    if (run_review_suite(coordinator->run, index).reason == REASON_END_UNSEEN) {
        Tf__Attempt attempt = TF__ATTEMPT__INIT;
        attempt.phase = TF__PHASE__EXIT;
        attempt.outcome = TF__OUTCOME__ERROR;
        attempt.message = "its process was never seen to end";
        coordinator_record_attempts(coordinator, index, (Range){0}, attempt);
    }
    return run_review_suite(coordinator->run, index).verdict;
}

/* Returns whether the suite needs any. If not, its tests may have new outcomes. */
static bool ask_for_trials(Coordinator *coordinator, uint32_t index)
{
    SchedProgress progress = sched_progress(coordinator->sched, coordinator->now_ms);
    const GPtrArray *trials =
        trials_review(coordinator->trials, index, progress.left_ms, progress.slots);
    if (!trials)
        return false;
    g_autofree SchedTrial *needs = g_new(SchedTrial, trials->len);
    for (guint i = 0; i < trials->len; i++)
        needs[i] = ((const Trial *)trials->pdata[i])->needs;
    coordinator_step_once(
        coordinator,
        (Event){.kind = EVENT_REVIEWED,
                .reviewed = {.suite = index, .trials = needs, .n_trials = trials->len}});
    return true;
}

void coordinator_answer_review(Coordinator *coordinator, Action review)
{
    Judgement judgement = run_review_suite(coordinator->run, review.suite);
    if (judgement.verdict == VERDICT_INCOMPLETE && !coordinator->list_only) {
        if (!review.final) {
            reopen(coordinator, review.suite, judgement.reason);
            return;
        }
        judgement.verdict = conclude(coordinator, review.suite);
    } else if (coordinator->trials && !review.final) {
        uint32_t blames = trials_count_blames(coordinator->trials);
        if (ask_for_trials(coordinator, review.suite))
            return;
        if (trials_count_blames(coordinator->trials) > blames)
            judgement = run_review_suite(coordinator->run, review.suite);
    }
    coordinator_step_once(coordinator,
                          (Event){.kind = EVENT_REVIEWED,
                                  .reviewed = {.suite = review.suite,
                                               .passed = judgement.verdict == VERDICT_PASSED}});
}
