/* The verdict function, the evidence that runs give it, and the warnings. */
#include "reports/analysis/conclusion.h"
#include "reports/analysis/findings.h"
#include "reports/analysis/phrase.h"
#include "reports/write/easybuild/easyblock.h"
#include "tests/unit/sample_run.h"

/* "VERDICT REASON [WARNING, ...]" of the sample, laid over its parents. */
static char *describe(Sample *sample)
{
    g_autoptr(Run) run = sample_load(sample);
    g_autoptr(GPtrArray) kinds = findings_kinds(run, FINDINGS_WARNINGS);
    g_autofree char *list = phrase_list(kinds, kinds->len);
    return g_strchomp(g_strdup_printf("%s %s %s", verdict_name(run->judgement.verdict),
                                      verdict_reason_name(run->judgement.reason), list));
}

#define assert_judged(sample, expected)                                                            \
    do {                                                                                           \
        g_autofree char *judged = describe(sample);                                                \
        g_assert_cmpstr(judged, ==, expected);                                                     \
    } while (0)

static Sample *passing(void)
{
    Sample *sample = sample_new();
    sample_suite(sample, "fine");
    sample_test(sample, "a", O(PASSED), "");
    return sample;
}

static Sample *rerun_of(Sample *parent, const char *suite)
{
    sample_write(parent);
    Sample *rerun = sample_new_rerun(parent);
    sample_suite(rerun, suite);
    return rerun;
}

static void filter(Sample *sample, const char *word)
{
    MESSAGE_APPEND(sample->plan->settings, framework_args, g_strdup(word));
}

static void test_reasons(void)
{
#define RUN .finished = true, .is_whole_run = true
#define BASELINE .wants_baseline = true, .has_baseline = true
    static const struct {
        Evidence evidence;
        const char *expected;
    } cases[] = {
        {{0}, "incomplete unfinished"},
        {{.ran = 1}, "incomplete unfinished"},
        {{RUN, .ran = 1, .damaged = true}, "incomplete damaged"},
        {{.finished = true, .ran = 1, .end_unseen = true}, "incomplete end_unseen"},
        {{RUN, .ran = 1, .wants_baseline = true}, "incomplete no_baseline"},
        {{RUN, BASELINE, .ran = 1, .unloaded = 1, .tolerance = 9}, "failed unloaded"},
        {{RUN, BASELINE, .ran = 1, .not_run = 1, .tolerance = 9}, "failed not_run"},
        {{RUN}, "failed no_tests"},
        {{RUN, BASELINE, .ran = 1, .regressions = 1, .tolerance = 9}, "failed regressions"},
        {{RUN, .ran = 9, .failing = 4, .known = 1, .tolerance = 2}, "failed failures"},
        {{RUN, BASELINE, .skipped = 1}, "failed all_skipped"},
        {{RUN, .ran = 1, .gate_closed = true}, "failed fail_on"},
        {{RUN, .ran = 9, .failing = 3, .known = 1, .tolerance = 2}, "passed forgiven"},
        {{RUN, BASELINE, .ran = 9, .failing = 3}, "passed forgiven"},
        {{.finished = true, .skipped = 1}, "passed nothing_to_do"},
        {{RUN, .ran = 1, .skipped = 1}, "passed clean"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Judgement judgement = verdict_of(&cases[i].evidence);
        g_autofree char *got = g_strjoin(" ", verdict_name(judgement.verdict),
                                         verdict_reason_name(judgement.reason), NULL);
        g_assert_cmpstr(got, ==, cases[i].expected);
    }
}

static void test_nothing_tested(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "whole");
    sample_test(sample, "(load)", O(SKIPPED), "no such package");
    sample_suite(sample, "each");
    sample_test(sample, "a", O(SKIPPED), "no");
    assert_judged(sample, "failed all_skipped");

    /* EasyBuild would count no failure, so it gets no counts, whatever else is wrong. */
    g_autoptr(Run) run = sample_load(sample);
    g_autofree char *output = sample_report(run, easyblock_write);
    assert_contains(output, "testfan_verdict failed!\n");
    assert_lacks(output, "Ran ");
    g_autofree char *summary = sample_report(run, easybuild5_write);
    g_assert_cmpstr(summary, ==, "The run failed: no test ran: 2 skipped.\n");

    sample_test(sample, "b", O(XFAILED), "");
    assert_judged(sample, "passed clean");
}

static void test_end_unseen(void)
{
    g_autoptr(Sample) sample = passing();
    sample_task(sample);
    sample_test(sample, "b", O(PASSED), "");
    sample->cut_task = 1; /* A later process stands for it. */
    assert_judged(sample, "passed clean");
    sample->cut_task = 2;
    assert_judged(sample, "passed clean end_unseen");

    sample->close->complete = false;
    g_autoptr(Run) run = sample_load(sample);
    g_assert_cmpint(run->suites[0].judgement.reason, ==, REASON_END_UNSEEN);
    g_assert_false(run_test_awaits_end(&run->suites[0], sample_find(run, "fine", "a")));
    g_assert_true(run_test_awaits_end(&run->suites[0], sample_find(run, "fine", "b")));

    g_autoptr(Sample) rerun = rerun_of(sample, "fine");
    sample_test(rerun, "a", O(PASSED), "");
    assert_judged(rerun, "passed clean");
    filter(rerun, "-ka");
    assert_judged(rerun, "incomplete unfinished");
}

static void test_final_failure_stays(void)
{
    g_autoptr(Sample) sample = passing();
    Tf__Attempt *first = sample_test(sample, "b", O(CRASHED), "SIGSEGV");
    sample_test(sample, "b", O(PASSED), "");
    assert_judged(sample, "passed clean crashes, flaky");
    first->final = true;
    assert_judged(sample, "failed failures");
}

static void test_shared_teardown(void)
{
    g_autoptr(Sample) sample = passing();
    sample_test(sample, "b", O(ERROR), "in teardown")->shared_teardown = true;
    sample_test(sample, "b", O(PASSED), "");
    assert_judged(sample, "failed failures");

    g_autoptr(Sample) rerun = rerun_of(sample, "fine");
    sample_test(rerun, "a", O(PASSED), "");
    sample_test(rerun, "b", O(PASSED), "");
    assert_judged(rerun, "passed clean");
    MESSAGE_APPEND(rerun->plan->suites[0], only, g_strdup("b"));
    assert_judged(rerun, "failed failures");
}

static void test_cut_rerun_does_not_set_up_the_fixture(void)
{
    g_autoptr(Sample) first = passing();
    sample_test(first, "b", O(ERROR), "in teardown")->shared_teardown = true;
    g_autoptr(Sample) cut = rerun_of(first, "fine");
    cut->close->complete = false;
    g_autoptr(Sample) last = rerun_of(cut, "fine");
    MESSAGE_APPEND(last->plan->suites[0], only, g_strdup("b"));
    sample_test(last, "b", O(PASSED), "");
    assert_judged(last, "failed failures");
}

static void test_narrowed_reruns(void)
{
    static const struct {
        const char *fault, *failed;
    } cases[] = {{"(load)", "failed unloaded"}, {"(exit)", "failed failures"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) first = passing();
        sample_suite(first, "s");
        if (i == 1)
            sample_test(first, "a", O(PASSED), "");
        sample_test(first, cases[i].fault, O(CRASHED), "SIGSEGV");

        g_autoptr(Sample) rerun = rerun_of(first, "s");
        sample_test(rerun, "a", O(PASSED), "");
        filter(rerun, "-v");
        assert_judged(rerun, "passed clean");
        filter(rerun, "--deselect=s.py::b");
        assert_judged(rerun, cases[i].failed);
    }
}

static void test_exit_fault_needs_the_same_tests(void)
{
    g_autoptr(Sample) first = passing();
    sample_test(first, "spoils", O(PASSED), "");
    sample_test(first, "(exit)", O(CRASHED), "SIGSEGV");
    g_autoptr(Sample) rerun = rerun_of(first, "fine");
    sample_test(rerun, "a", O(PASSED), "");
    assert_judged(rerun, "failed failures");
    Tf__Attempt *again = sample_test(rerun, "spoils", O(SKIPPED), "no GPU");
    assert_judged(rerun, "failed failures");
    again->outcome = O(PASSED);
    assert_judged(rerun, "passed clean");
}

static void test_cut_rerun_in_the_middle(void)
{
    g_autoptr(Sample) first = passing();
    sample_test(first, "b", O(FAILED), "no");
    g_autoptr(Sample) cut = rerun_of(first, "fine");
    sample_test(cut, "b", O(PASSED), "");
    cut->cut_task = 1;
    cut->close->complete = false;
    g_autoptr(Sample) last = rerun_of(cut, "other");
    sample_test(last, "c", O(PASSED), "");
    assert_judged(last, "incomplete unfinished");
}

static void load_no_tests(Sample *sample)
{
    Tf__TaskLoaded loaded = TF__TASK_LOADED__INIT;
    Tf__TestList list = TF__TEST_LIST__INIT;
    loaded.task = sample->task->id;
    list.suite = sample->task->suite;
    sample_record(sample, RECORD(TEST_LIST, test_list, &list));
    sample_record(sample, RECORD(TASK_LOADED, task_loaded, &loaded));
}

static void test_cut_rerun_of_an_empty_suite(void)
{
    g_autoptr(Sample) first = passing();
    sample_suite(first, "empty");
    load_no_tests(first);
    sample_test(first, "(exit)", O(CRASHED), "SIGSEGV");
    g_autoptr(Sample) cut = rerun_of(first, "empty");
    load_no_tests(cut);
    cut->cut_task = 1;
    cut->close->complete = false;
    g_autoptr(Sample) last = rerun_of(cut, "fine");
    sample_test(last, "a", O(PASSED), "");
    g_autoptr(Run) run = sample_load(last);
    g_assert_cmpint(run->judgement.verdict, ==, VERDICT_INCOMPLETE);
    g_assert_true(sample_find(run, "empty", "(exit)")->fails);
}

static void test_filter_does_not_clear_the_load_of_an_empty_suite(void)
{
    g_autoptr(Sample) first = passing();
    sample_suite(first, "empty");
    load_no_tests(first);
    sample_test(first, "(load)", O(CRASHED), "SIGSEGV");
    g_autoptr(Sample) rerun = rerun_of(first, "empty");
    load_no_tests(rerun);
    assert_judged(rerun, "passed clean empty");
    filter(rerun, "-ka");
    assert_judged(rerun, "failed unloaded");
}

static void test_rerun_that_lost_a_test_owes_its_end(void)
{
    g_autoptr(Sample) first = passing();
    sample_test(first, "b", O(FAILED), "no");
    g_autoptr(Sample) rerun = rerun_of(first, "fine");
    sample_test(rerun, "a", O(NOT_RUN), "given up");
    sample_test(rerun, "b", O(PASSED), "");
    assert_judged(rerun, "passed clean");
    rerun->cut_task = 1;
    assert_judged(rerun, "incomplete unfinished");
}

static Sample *log_with(const char *failure)
{
    Sample *log = sample_new();
    MESSAGE_APPEND(log->plan, imported_from, g_strdup("build.log"));
    sample_suite(log, "s");
    sample_test(log, failure, O(FAILED), "");
    return log;
}

static void test_failures_of_a_log(void)
{
    static const char *const cases[][2] = {
        {"CUDA::test_add", "failed failures"},
        {"test_gone", "failed failures"},
        {"test_add", "passed clean"},
        {"CPU::setUpClass", "passed clean"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) log = log_with(cases[i][0]);
        g_autoptr(Sample) rerun = rerun_of(log, "s");
        sample_test(rerun, "CPU::test_add", O(PASSED), "");
        assert_judged(rerun, cases[i][1]);
    }
}

static void test_counts_of_a_log(void)
{
    g_autoptr(Sample) log = log_with("a");
    sample_tally(log, 3, O(FAILED), 2);
    g_autoptr(Sample) rerun = rerun_of(log, "s");
    Tf__Attempt *attempt = sample_test(rerun, "a", O(SKIPPED), "");
    assert_judged(rerun, "failed failures");
    attempt->outcome = O(PASSED);
    assert_judged(rerun, "passed clean lists_differ");
    filter(rerun, "-ka");
    assert_judged(rerun, "failed failures");
}

static void test_one_variant_of_a_log(void)
{
    g_autoptr(Sample) log = log_with("a");
    g_autoptr(Sample) rerun = rerun_of(log, "gloo/s");
    message_set(&rerun->plan->suites[0]->variant, "gloo");
    sample_test(rerun, "a", O(PASSED), "");
    assert_judged(rerun, "passed clean");
    MESSAGE_APPEND(rerun->plan->settings, include, g_strdup("gloo/*"));
    assert_judged(rerun, "failed failures");
}

static void build_is(Sample *sample, const char *commit)
{
    g_autoptr(Tf__Environment) node = message_new(&tf__environment__descriptor);
    MESSAGE_APPEND(node, facts, fact_new("torch.git", commit));
    node->facts[0]->identity = true;
    sample_record(sample, RECORD(ENVIRONMENT, environment, node));
}

static void test_builds_differ(void)
{
    g_autoptr(Sample) first = passing();
    build_is(first, "abc");
    g_autoptr(Sample) rerun = rerun_of(first, "fine");
    sample_test(rerun, "a", O(PASSED), "");
    build_is(rerun, "abc");
    assert_judged(rerun, "passed clean");
    build_is(rerun, "def");
    assert_judged(rerun, "passed clean builds_differ");
}

static void test_baseline_by_id(void)
{
    g_autoptr(Sample) baseline = passing();
    sample_write(baseline);
    g_autoptr(Sample) first = passing();
    message_set(&first->plan->settings->baseline, baseline->folder);
    message_set(&first->plan->settings->baseline_id, baseline->plan->id);
    g_autoptr(Sample) rerun = rerun_of(first, "fine");
    sample_test(rerun, "a", O(PASSED), "");
    assert_judged(rerun, "passed clean");

    message_set(&baseline->plan->id, "another");
    sample_write(baseline);
    assert_judged(rerun, "incomplete no_baseline");
}

static void test_gate(void)
{
    g_autoptr(Sample) sample = passing();
    sample_known(sample, "fine", "b", "");
    sample_test(sample, "b", O(FAILED), "no");
    MESSAGE_APPEND(sample->plan, warnings, g_strdup("a remark"));
    assert_judged(sample, "passed forgiven known_loose");

    MESSAGE_APPEND(sample->plan->settings, fail_on, g_strdup("flaky"));
    assert_judged(sample, "passed forgiven known_loose");
    static const char *const refusing[] = {"known_loose", "plan", "all"};
    for (size_t i = 0; i < G_N_ELEMENTS(refusing); i++) {
        message_set(&sample->plan->settings->fail_on[0], refusing[i]);
        assert_judged(sample, "failed fail_on known_loose");
    }

    /* The tolerance that EasyBuild has may be greater than ours. */
    sample_test(sample, "c", O(FAILED), "no");
    g_autoptr(Run) run = sample_load(sample);
    g_autofree char *output = sample_report(run, easyblock_write);
    assert_lacks(output, "Ran ");

    /* "all" stands for warnings, and not for remarks. */
    g_autoptr(Sample) remarked = passing();
    MESSAGE_APPEND(remarked->plan, warnings, g_strdup("a remark"));
    MESSAGE_APPEND(remarked->plan->settings, fail_on, g_strdup("all"));
    assert_judged(remarked, "passed clean");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/verdict/reasons", test_reasons);
    g_test_add_func("/verdict/nothing-tested", test_nothing_tested);
    g_test_add_func("/verdict/end-unseen", test_end_unseen);
    g_test_add_func("/verdict/final-failure-stays", test_final_failure_stays);
    g_test_add_func("/verdict/shared-teardown", test_shared_teardown);
    g_test_add_func("/verdict/narrowed-reruns", test_narrowed_reruns);
    g_test_add_func("/verdict/exit-fault-needs-same-tests", test_exit_fault_needs_the_same_tests);
    g_test_add_func("/verdict/cut-rerun-in-the-middle", test_cut_rerun_in_the_middle);
    g_test_add_func("/verdict/failures-of-a-log", test_failures_of_a_log);
    g_test_add_func("/verdict/counts-of-a-log", test_counts_of_a_log);
    g_test_add_func("/verdict/one-variant-of-a-log", test_one_variant_of_a_log);
    g_test_add_func("/verdict/builds-differ", test_builds_differ);
    g_test_add_func("/verdict/baseline-by-id", test_baseline_by_id);
    g_test_add_func("/verdict/gate", test_gate);
    g_test_add_func("/verdict/cut-rerun-does-not-set-up-the-fixture",
                    test_cut_rerun_does_not_set_up_the_fixture);
    g_test_add_func("/verdict/cut-rerun-of-an-empty-suite", test_cut_rerun_of_an_empty_suite);
    g_test_add_func("/verdict/filter-does-not-clear-the-load-of-an-empty-suite",
                    test_filter_does_not_clear_the_load_of_an_empty_suite);
    g_test_add_func("/verdict/rerun-that-lost-a-test-owes-its-end",
                    test_rerun_that_lost_a_test_owes_its_end);
    return g_test_run();
}
