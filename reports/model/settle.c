/* From attempts to totals, the state of each suite, and the evidence for each verdict. */
#include "reports/model/fold.h"

#include "reports/model/changes.h"
#include "reports/model/failures.h"

static void totals_add(Totals *sum, const Totals *part)
{
    sum->tests += part->tests;
    for (int i = 0; i < OUTCOME_COUNT; i++)
        sum->of[i] += part->of[i];
    sum->flaky += part->flaky;
    sum->failing += part->failing;
    sum->known += part->known;
}

void totals_add_test(Totals *totals, const RunTest *test)
{
    totals->tests++;
    totals->of[test->outcome]++;
    totals->flaky += test->flaky;
    totals->failing += test->fails;
    totals->known += test->fails && test->known;
}

/* Of each outcome there are as many tests as are named or tallied, whichever is more. UNKNOWN
 * makes up the sum, so a tally of the whole run can tell more than those of its suites. */
static void find_unnamed(Unnamed *unnamed, const Totals *named)
{
    const Tf__Tally *tally = unnamed->tally;
    int64_t with_outcome = 0;
    for (size_t i = 0; i < TF__OUTCOME__UNKNOWN; i++) {
        int64_t count = MAX(named->of[i], i < tally->n_counts ? tally->counts[i] : 0);
        unnamed->of[i] = count - named->of[i];
        with_outcome += count;
    }
    int64_t unknown = MAX((int64_t)MAX(tally->tests, named->tests) - with_outcome, 0);
    unnamed->of[TF__OUTCOME__UNKNOWN] = unknown - named->of[TF__OUTCOME__UNKNOWN];
}

static void totals_add_unnamed(Totals *totals, const Run *run, Unnamed *unnamed)
{
    if (!unnamed->tally)
        return;
    if (run->n_reruns == 0)
        find_unnamed(unnamed, totals);
    for (int i = 0; i < OUTCOME_COUNT; i++) {
        int64_t more = MAX(unnamed->of[i], -(int64_t)totals->of[i]);
        totals->of[i] = (uint32_t)(totals->of[i] + more);
        totals->tests = (uint32_t)(totals->tests + more);
        if (outcome_fails((Tf__Outcome)i, unnamed->tally->strict))
            totals->failing += (uint32_t)more;
    }
}

static SuiteFold *fold_of(const Run *run, const RunSuite *suite)
{
    return &run->fold->suites[suite - run->suites];
}

static bool is_unloaded(const SuiteFold *fold)
{
    return fold->load.final && fold->load.outcome != TF__OUTCOME__SKIPPED;
}

static void add_fault_tests(RunSuite *suite, const SuiteFold *fold)
{
    suite->n_tests = suite->n_listed;
    suite->load_faults = NULL;
    if (is_unloaded(fold) || (fold->load.final && suite->n_listed == 0))
        suite->tests[suite->n_tests++] = fold->load;
    else
        suite->load_faults = fold->load.last;

    g_autoptr(GPtrArray) faults = failures_at_exit(suite, fold->exit.last);
    const RunAttempt *fault = faults->len > 0 ? faults->pdata[0] : NULL;
    if (fault)
        suite->tests[suite->n_tests++] = (RunTest){
            .name = fold->exit.name,
            .last = fold->exit.last,
            .decisive = fault,
            .attempts = fold->exit.attempts,
            .outcome = fault->outcome,
            .fails = true,
            .final = true,
        };
}

bool fold_suite_finished(const Run *run, const RunSuite *suite)
{
    const SuiteFold *fold = fold_of(run, suite);
    if (fold->load.final || fold->unnamed.tally)
        return true;
    for (uint32_t i = 0; i < suite->n_listed; i++)
        if (!suite->tests[i].final)
            return false;
    return suite->hash != NULL;
}

bool fold_end_seen(const Run *run, const RunSuite *suite)
{
    const SuiteFold *fold = fold_of(run, suite);
    /* A fault at exit that no task had is the record that the end could not be seen. */
    if (fold->exit.last && !fold->exit.last->task)
        return true;
    if (fold->end_owed)
        return false;
    if (fold->last_result > 0)
        return suite->seen_result == fold->last_result;
    return fold->any_ended || suite->n_listed > 0 || fold->load.final || !run->knows.tests;
}

static const char *or_else(const char *text, const char *fallback)
{
    return text && *text ? text : fallback;
}

static const char *why_not_run(const RunSuite *suite)
{
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        const RunTest *test = &suite->tests[i];
        if (test->outcome == TF__OUTCOME__NOT_RUN && test->decisive && *test->decisive->message)
            return test->decisive->message;
    }
    return "some of its tests did not run";
}

static SuiteState find_state(const Run *run, const RunSuite *suite, const char **reason)
{
    const SuiteFold *fold = fold_of(run, suite);
    const Tf__Tally *tally = fold->unnamed.tally;
    *reason = "";
    if (is_unloaded(fold)) {
        *reason = or_else(fold->load.decisive->message, "it could not be loaded");
        return SUITE_UNLOADED;
    }
    if (!run->complete && (!fold_suite_finished(run, suite) || suite->end_unseen))
        return SUITE_PENDING;

    if (tally && tally->uncounted)
        *reason = or_else(tally->reason, "it failed, and the log has no counts");
    else if (suite->totals.of[TF__OUTCOME__NOT_RUN] > 0)
        *reason = or_else(tally ? tally->reason : NULL, why_not_run(suite));
    else if (!suite->hash && !tally && !fold->load.final)
        *reason = "it never listed its tests";
    return **reason ? SUITE_GIVEN_UP : SUITE_COUNTED;
}

static void count_suite(const Run *run, RunSuite *suite)
{
    Unnamed *unnamed = &fold_of(run, suite)->unnamed;
    suite->totals = (Totals){0};
    suite->test_us = suite->load_us = 0;
    for (uint32_t i = 0; i < suite->n_tests; i++)
        totals_add_test(&suite->totals, &suite->tests[i]);
    totals_add_unnamed(&suite->totals, run, unnamed);

    for (uint32_t i = 0; i < suite->n_listed; i++)
        for (const RunAttempt *tried = suite->tests[i].last; tried; tried = tried->previous)
            suite->test_us += tried->duration_us;
    if (unnamed->tally)
        suite->test_us = MAX(suite->test_us, (int64_t)unnamed->tally->duration_us);
    for (const RunAttempt *load = fold_of(run, suite)->load.last; load; load = load->previous)
        suite->load_us += load->duration_us;
}

static void mark_known(Run *run, RunSuite *suite)
{
    if (!run->fold->known)
        run->fold->known = known_index_new(run->plan->settings, run->environments);
    for (RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++)
        failures_mark_known(run->fold->known, run, suite, test);
}

/* Evidence */

bool run_test_passed(const RunTest *test)
{
    Evidence evidence = evidence_of_outcome(test->outcome, test->fails);
    evidence.finished = test->final;
    evidence.known = test->fails && test->known;
    return verdict_of(&evidence).verdict == VERDICT_PASSED;
}

static Evidence evidence_of_totals(const Totals *totals)
{
    uint32_t skipped = totals->of[TF__OUTCOME__SKIPPED], not_run = totals->of[TF__OUTCOME__NOT_RUN];
    return (Evidence){.ran = totals->tests - skipped - not_run,
                      .skipped = skipped,
                      .not_run = not_run,
                      .failing = totals->failing,
                      .known = totals->known};
}

static void add_state(Evidence *evidence, const RunSuite *suite)
{
    evidence->unloaded += suite->state == SUITE_UNLOADED;
    evidence->not_run += suite->state == SUITE_GIVEN_UP;
}

static Evidence evidence_of_suite(const RunSuite *suite)
{
    Evidence evidence = evidence_of_totals(&suite->totals);
    evidence.finished = suite->state != SUITE_PENDING || suite->end_unseen;
    evidence.end_unseen = suite->state == SUITE_PENDING;
    add_state(&evidence, suite);
    return evidence;
}

static Evidence evidence_of_run(const Run *run)
{
    Evidence evidence = evidence_of_totals(&run->totals);
    evidence.is_whole_run = true;
    evidence.finished = run->complete;
    evidence.damaged = run->damage != NULL;
    for (uint32_t i = 0; i < run->n_suites; i++)
        add_state(&evidence, &run->suites[i]);
    const Tf__Tally *tally = run->fold->unnamed.tally;
    evidence.not_run += tally && tally->uncounted;

    evidence.tolerance = run->plan->settings->max_failed;
    evidence.wants_baseline = *run->plan->settings->baseline;
    evidence.has_baseline = run->comparison != NULL;
    evidence.regressions = run->comparison ? (uint32_t)changes_regressions(run->comparison) : 0;
    return evidence;
}

/* Settling */

Judgement run_review_suite(Run *run, uint32_t index)
{
    RunSuite *suite = &run->suites[index];
    const SuiteFold *fold = fold_of(run, suite);
    add_fault_tests(suite, fold);
    mark_known(run, suite);
    count_suite(run, suite);

    /* The end of a suite that has lost tests would tell nothing more. */
    suite->end_unseen = fold_suite_finished(run, suite) && !is_unloaded(fold) &&
                        suite->totals.of[TF__OUTCOME__NOT_RUN] == 0 && !fold_end_seen(run, suite);
    suite->state = find_state(run, suite, &suite->reason);
    suite->passed_on_rerun =
        fold->failed_before && suite->state == SUITE_COUNTED && !run_suite_failed(suite);
    Evidence evidence = evidence_of_suite(suite);
    return suite->judgement = verdict_of(&evidence);
}

void run_set_gate(Run *run, bool closed)
{
    run->evidence.gate_closed = closed;
    run->judgement = verdict_of(&run->evidence);
}

void run_settle(Run *run)
{
    if (!run->plan)
        return;
    g_clear_pointer(&run->fold->known, known_index_free); /* A rerun may have brought others. */
    run->totals = (Totals){0};
    for (uint32_t i = 0; i < run->n_suites; i++) {
        run_review_suite(run, i);
        totals_add(&run->totals, &run->suites[i].totals);
    }
    totals_add_unnamed(&run->totals, run, &run->fold->unnamed);
    for (guint i = 0; i < run->tasks->len; i++) {
        const RunTask *task = g_ptr_array_index(run->tasks, i);
        run->suites[task->suite].load_us += task->load_us;
    }
    run->evidence = evidence_of_run(run);
    run_set_gate(run, run->plan->settings->n_fail_on > 0);
}
