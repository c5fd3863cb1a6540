/* The fold: from records to outcomes, totals and the verdict. */
#include "tests/unit/sample_run.h"

static void test_outcome_over_attempts(void)
{
    static const struct {
        Tf__Outcome first, second, result;
        bool flaky;
        uint16_t attempts;
    } cases[] = {
        {O(FAILED), O(PASSED), O(PASSED), true, 2},
        {O(CRASHED), O(XFAILED), O(XFAILED), true, 2},
        {O(FAILED), O(SKIPPED), O(FAILED), false, 2},
        {O(ERROR), O(NOT_RUN), O(ERROR), false, 1},
        {O(FAILED), O(TIMED_OUT), O(TIMED_OUT), false, 2},
        {O(SKIPPED), O(PASSED), O(PASSED), false, 2},
        {O(SKIPPED), O(FAILED), O(FAILED), false, 2},
        {O(SKIPPED), O(NOT_RUN), O(NOT_RUN), false, 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) sample = sample_new();
        sample_suite(sample, "s");
        sample_test(sample, "t", cases[i].first, "")->final = false;
        sample_test(sample, "t", cases[i].second, "");
        g_autoptr(Run) run = sample_load(sample);
        const RunTest *test = sample_find(run, "s", "t");
        g_assert_cmpstr(outcome_name(test->outcome), ==, outcome_name(cases[i].result));
        g_assert_cmpint(test->flaky, ==, cases[i].flaky);
        g_assert_cmpint(test->attempts, ==, cases[i].attempts);
        g_assert_cmpint(run->totals.tests, ==, 1);
        g_assert_cmpint(run->totals.flaky, ==, cases[i].flaky);
    }
}

static void test_tolerance(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    Tf__Attempt *surprise = sample_test(sample, "a", O(XPASSED), "");
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_PASSED);
    surprise->strict = true;
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_FAILED);
    sample->plan->settings->max_failed = 1;
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_PASSED);
    sample_test(sample, "b", O(CRASHED), "");
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_FAILED);
    sample_known(sample, "s", "b", "");
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_PASSED);
}

static void test_silence_is_no_pass(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample->plan->settings->max_failed = 100;
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_FAILED);
    sample_suite(sample, "s");
    sample_test(sample, "a", O(PASSED), "");
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_PASSED);

    sample_suite(sample, "silent");
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_FAILED);
    sample_list(sample, "b");
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_FAILED);
    sample_test(sample, "b", O(NOT_RUN), "it kept crashing");
    g_autoptr(Run) run = sample_load(sample);
    g_assert_cmpint(run->judgement.verdict, ==, VERDICT_FAILED);
    g_assert_cmpint(run->suites[1].state, ==, SUITE_GIVEN_UP);
    g_assert_cmpstr(run->suites[1].reason, ==, "it kept crashing");
}

static void test_incomplete(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    sample_test(sample, "a", O(PASSED), "");
    sample_list(sample, "b");
    sample->close->complete = false;
    message_set(&sample->close->reason, "SIGTERM");
    g_autoptr(Run) stopped = sample_load(sample);
    g_assert_cmpint(stopped->judgement.verdict, ==, VERDICT_INCOMPLETE);
    g_assert_true(stopped->resumable);
    g_assert_cmpstr(stopped->stop_reason, ==, "SIGTERM");
    g_assert_cmpint(stopped->suites[0].state, ==, SUITE_PENDING);
    g_assert_cmpint(stopped->totals.of[O(NOT_RUN)], ==, 1);

    /* A complete Close counts only as the last word. */
    sample->close->complete = true;
    sample_record(sample, RECORD(CLOSE, close, sample->close));
    g_clear_pointer(&sample->close, message_free);
    sample_test(sample, "b", O(PASSED), "");
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_INCOMPLETE);
}

static void test_loads(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample->plan->settings->max_failed = 100;
    sample_suite(sample, "skipped");
    sample_test(sample, "(load)", O(SKIPPED), "no CUDA");
    sample_suite(sample, "second_try");
    sample_test(sample, "(load)", O(CRASHED), "SIGBUS")->final = false;
    sample_test(sample, "a", O(PASSED), "");
    g_autoptr(Run) fine = sample_load(sample);
    g_assert_cmpint(fine->judgement.verdict, ==, VERDICT_PASSED);
    g_assert_cmpint(fine->suites[0].totals.of[O(SKIPPED)], ==, 1);
    g_assert_cmpint(fine->suites[1].n_tests, ==, 1);
    g_assert_cmpstr(fine->suites[1].load_faults->message, ==, "SIGBUS");

    sample_suite(sample, "broken");
    sample_test(sample, "(load)", O(ERROR), "ImportError");
    sample_suite(sample, "abandoned");
    sample_test(sample, "(load)", O(NOT_RUN), "needs 8 GPUs");
    g_autoptr(Run) run = sample_load(sample);
    g_assert_cmpint(run->judgement.verdict, ==, VERDICT_FAILED);
    g_assert_true(sample_find(run, "broken", "(load)")->fails);
    g_assert_cmpint(run->suites[2].state, ==, SUITE_UNLOADED);
    g_assert_cmpint(run->suites[3].state, ==, SUITE_UNLOADED);
    g_assert_cmpstr(run->suites[3].reason, ==, "needs 8 GPUs");
}

static void test_exit_faults(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "split");
    sample_test(sample, "a", O(ERROR), "teardown");
    sample_test(sample, "(exit)", O(ERROR), "teardown");
    sample_suite(sample, "leaky");
    sample_test(sample, "a", O(PASSED), "");
    sample_test(sample, "(exit)", O(CRASHED), "SIGSEGV");
    sample_test(sample, "(exit)", O(CRASHED), "SIGSEGV");
    g_autoptr(Run) run = sample_load(sample);
    run_settle(run);
    g_assert_cmpint(run->suites[0].totals.tests, ==, 1);
    g_assert_cmpint(run->suites[1].totals.tests, ==, 2);
    g_assert_cmpint(sample_find(run, "leaky", "(exit)")->outcome, ==, O(CRASHED));
    g_assert_cmpint(run->totals.failing, ==, 2);
}

static void test_tallies(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    sample_test(sample, "a", O(FAILED), "");
    sample_tally(sample, 10, O(FAILED), 3);
    sample_suite(sample, "lenient");
    sample_tally(sample, 1, O(XPASSED), 1);
    sample_suite(sample, "strict");
    sample_tally(sample, 1, O(XPASSED), 1)->strict = true;
    sample_suite(sample, "uncounted");
    sample_tally(sample, 0, O(FAILED), 0)->uncounted = true;
    sample_tally(sample, 100, O(FAILED), 4)->whole_run = true;

    g_autoptr(Run) run = sample_load(sample);
    g_assert_cmpint(run->suites[0].totals.of[O(UNKNOWN)], ==, 7);
    g_assert_cmpint(run->suites[0].totals.failing, ==, 3);
    g_assert_false(run_suite_failed(&run->suites[1]));
    g_assert_true(run_suite_failed(&run->suites[2]));
    g_assert_cmpint(run->suites[3].state, ==, SUITE_GIVEN_UP);
    g_assert_cmpint(run->totals.tests, ==, 100);
    g_assert_cmpint(run->totals.of[O(UNKNOWN)], ==, 94);
    g_assert_cmpint(run->totals.failing, ==, 5);
}

static void test_baseline_decides(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    sample_test(sample, "a", O(FAILED), "");
    g_autoptr(Tf__Comparison) changes = message_new(&tf__comparison__descriptor);
    sample_record(sample, RECORD(COMPARISON, comparison, changes));
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_PASSED);

    sample->plan->settings->max_failed = 100;
    MESSAGE_APPEND(changes, missing, message_new(&tf__comparison__change__descriptor));
    sample_record(sample, RECORD(COMPARISON, comparison, changes));
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_FAILED);
}

static void test_contradictions(void)
{
    static const struct {
        uint32_t suite, test, task;
        int phase, outcome;
        const char *complaint;
    } cases[] = {
        {7, 0, 1, 0, 1, "suite 7"}, {0, 7, 1, 0, 1, "no test 7"},   {0, 0, 7, 0, 1, "task 7"},
        {0, 0, 1, 7, 1, "phase 7"}, {0, 0, 1, 0, -7, "outcome -7"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) sample = sample_new();
        sample_suite(sample, "s");
        sample_test(sample, "a", O(PASSED), "");
        Tf__Attempt *bad = sample_test(sample, "a", (Tf__Outcome)cases[i].outcome, "");
        bad->suite = cases[i].suite;
        bad->test = cases[i].test;
        bad->task = cases[i].task;
        bad->phase = (Tf__Phase)cases[i].phase;
        g_autoptr(Run) run = sample_load(sample);
        assert_contains(run->damage, cases[i].complaint);
        g_assert_cmpint(run->judgement.verdict, ==, VERDICT_INCOMPLETE);
        g_assert_cmpint(run->totals.of[O(PASSED)], ==, 1);
    }
}

static void test_unknown_kind(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    sample_test(sample, "a", O(PASSED), "");
    g_autoptr(Run) run = sample_load(sample);

    static const uint8_t field_99[] = {0x9a, 0x06, 0x01, 0x00};
    g_autoptr(Tf__Record) record = tf__record__unpack(NULL, sizeof field_99, field_99);
    g_assert_true(run_apply(run, record, (JournalPlace){0}, NULL));
    run_settle(run);
    g_assert_cmpint(run->judgement.verdict, ==, VERDICT_PASSED);
}

static void test_details_and_predecessors(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    sample_list(sample, "a");
    sample_test(sample, "elsewhere", O(PASSED), "");
    sample_task(sample);
    sample_test(sample, "b", O(PASSED), "");
    sample_test(sample, "a", O(PASSED), "");
    message_set(&sample_test(sample, "c", O(FAILED), "no")->traceback, "line 3");
    sample_test(sample, "d", O(PASSED), "");
    g_autoptr(Run) run = sample_load(sample);

    const RunAttempt *attempt = sample_find(run, "s", "c")->decisive;
    g_assert_cmpstr(attempt->task->node, ==, "n1");
    g_autoptr(GPtrArray) before = run_predecessors(&run->suites[0], attempt);
    g_assert_cmpint(before->len, ==, 2);
    g_assert_true(before->pdata[0] == sample_find(run, "s", "b") &&
                  before->pdata[1] == sample_find(run, "s", "a"));
    g_autoptr(Tf__Attempt) details = run_details(run, attempt);
    g_assert_cmpstr(details->traceback, ==, "line 3");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/run/outcome-over-attempts", test_outcome_over_attempts);
    g_test_add_func("/run/tolerance", test_tolerance);
    g_test_add_func("/run/silence-is-no-pass", test_silence_is_no_pass);
    g_test_add_func("/run/incomplete", test_incomplete);
    g_test_add_func("/run/loads", test_loads);
    g_test_add_func("/run/exit-faults", test_exit_faults);
    g_test_add_func("/run/tallies", test_tallies);
    g_test_add_func("/run/baseline-decides", test_baseline_decides);
    g_test_add_func("/run/contradictions", test_contradictions);
    g_test_add_func("/run/unknown-kind", test_unknown_kind);
    g_test_add_func("/run/details-and-predecessors", test_details_and_predecessors);
    return g_test_run();
}
