/* Reruns laid over the runs that they repeat. */
#include "tests/unit/sample_run.h"

#include "reports/model/align.h"

/* A first run with one of each kind of trouble. */
static Sample *troubled(void)
{
    Sample *sample = sample_new();
    sample_suite(sample, "fine");
    sample_test(sample, "a", O(PASSED), "");
    sample_suite(sample, "failing");
    sample_test(sample, "a", O(PASSED), "");
    message_set(&sample_test(sample, "b", O(FAILED), "no")->traceback, "from the first run");
    sample_test(sample, "(exit)", O(CRASHED), "SIGSEGV");
    sample_suite(sample, "broken");
    sample_test(sample, "(load)", O(ERROR), "ImportError");
    sample_write(sample);
    return sample;
}

static void test_merge_whole_suites(void)
{
    g_autoptr(Sample) first = troubled();
    g_autoptr(Sample) rerun = sample_new_rerun(first);
    sample_suite(rerun, "broken");
    sample_test(rerun, "x", O(PASSED), "");
    sample_suite(rerun, "failing");
    sample_test(rerun, "b", O(PASSED), "");
    sample_test(rerun, "a", O(PASSED), "");

    g_autoptr(Run) run = sample_load(rerun);
    g_assert_cmpint(run->judgement.verdict, ==, VERDICT_PASSED);
    g_assert_cmpstr(run->plan->id, ==, rerun->plan->id);
    g_assert_cmpint(run->totals.tests, ==, 4);
    g_assert_cmpint(run->totals.flaky, ==, 0);
    g_assert_false(sample_find(run, "failing", "a")->passed_on_rerun);
    g_assert_true(run_find_suite(run, "broken")->passed_on_rerun);

    const RunTest *test = sample_find(run, "failing", "b");
    g_assert_true(test->passed_on_rerun);
    g_assert_cmpint(test->last->started_at_us, >, test->last->previous->started_at_us);
    g_autoptr(Tf__Attempt) details = run_details(run, test->last->previous);
    g_assert_cmpstr(details->traceback, ==, "from the first run");
}

static void test_merge_some_tests(void)
{
    g_autoptr(Sample) first = troubled();
    g_autoptr(Sample) second = sample_new_rerun(first);
    Tf__Suite *suite = sample_suite(second, "failing");
    MESSAGE_APPEND(suite, only, g_strdup("b"));
    sample_test(second, "b", O(SKIPPED), "");
    g_autoptr(Run) run = sample_load(second);
    g_assert_cmpint(sample_find(run, "failing", "b")->outcome, ==, O(FAILED));
    g_assert_false(sample_find(run, "failing", "b")->passed_on_rerun);
    g_assert_true(sample_find(run, "failing", "(exit)")->fails);

    g_autoptr(Sample) third = sample_new_rerun(second);
    sample_suite(third, "broken");
    sample_test(third, "x", O(PASSED), "");
    g_assert_cmpint(sample_verdict(third), ==, VERDICT_FAILED);
    third->plan->settings->max_failed = 2;
    g_assert_cmpint(sample_verdict(third), ==, VERDICT_PASSED);
}

static void test_merge_completes(void)
{
    g_autoptr(Sample) first = sample_new();
    sample_suite(first, "begun");
    sample_test(first, "a", O(PASSED), "");
    sample_list(first, "b");
    sample_suite(first, "waiting");
    g_clear_pointer(&first->close, message_free);
    sample_write(first);

    g_autoptr(Sample) rerun = sample_new_rerun(first);
    sample_suite(rerun, "waiting");
    sample_test(rerun, "c", O(PASSED), "");
    g_assert_cmpint(sample_verdict(rerun), ==, VERDICT_INCOMPLETE);
    sample_suite(rerun, "begun");
    sample_test(rerun, "b", O(PASSED), "");
    g_assert_cmpint(sample_verdict(rerun), ==, VERDICT_PASSED);
    rerun->close->complete = false;
    g_assert_cmpint(sample_verdict(rerun), ==, VERDICT_INCOMPLETE);
}

static void test_merge_over_log(void)
{
    g_autoptr(Sample) log = sample_new();
    MESSAGE_APPEND(log->plan, imported_from, g_strdup("build.log"));
    sample_suite(log, "counted");
    sample_test(log, "T::setUpClass", O(FAILED), "");
    sample_tally(log, 2, O(FAILED), 2);
    sample_suite(log, "uncounted");
    sample_tally(log, 0, O(FAILED), 0)->uncounted = true;
    sample_tally(log, 100, O(FAILED), 2)->whole_run = true;
    sample_write(log);

    g_autoptr(Sample) rerun = sample_new_rerun(log);
    sample_suite(rerun, "counted");
    sample_test(rerun, "a", O(PASSED), "");
    sample_test(rerun, "b", O(PASSED), "");
    sample_suite(rerun, "uncounted");
    sample_test(rerun, "c", O(PASSED), "");
    g_autoptr(Run) run = sample_load(rerun);
    g_assert_cmpint(run->judgement.verdict, ==, VERDICT_PASSED);
    g_assert_cmpint(run->totals.tests, ==, 101);
    g_assert_cmpint(run->totals.of[O(PASSED)], ==, 3);

    /* Nobody knows what else a partial log would have told. */
    log->close->complete = false;
    sample_write(log);
    g_assert_cmpint(sample_verdict(rerun), ==, VERDICT_INCOMPLETE);
}

static void test_merge_variants_over_log(void)
{
    g_autoptr(Sample) log = sample_new();
    MESSAGE_APPEND(log->plan, imported_from, g_strdup("build.log"));
    sample_suite(log, "spawn");
    sample_tally(log, 2, O(FAILED), 2);
    sample_write(log);

    g_autoptr(Sample) rerun = sample_new_rerun(log);
    message_set(&sample_suite(rerun, "dist-gloo/spawn")->variant, "dist-gloo");
    sample_test(rerun, "a", O(PASSED), "");
    message_set(&sample_suite(rerun, "dist-nccl/spawn")->variant, "dist-nccl");
    sample_test(rerun, "a", O(PASSED), "");
    g_autoptr(Run) run = sample_load(rerun);
    g_assert_cmpint(run->judgement.verdict, ==, VERDICT_PASSED);
    g_assert_cmpint(run->n_suites, ==, 2);
}

static void test_align(void)
{
    /* The suites of a log, those of a tree, and what the first of the log becomes. */
    static const char *const cases[][3] = {
        {"test/nn/a test/b", "nn/a b", "nn/a"},
        {"a b", "t/a t/b u/a", "t/a"},
        {"a", "t/a u/a", "a"},
        {"nn/a b", "a b", "nn/a"},
        {"nn/a", "a nn/b", "nn/a"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) log = sample_new();
        g_autoptr(Sample) tree = sample_new();
        MESSAGE_APPEND(log->plan, imported_from, g_strdup("build.log"));
        for (int side = 0; side < 2; side++) {
            g_auto(GStrv) names = g_strsplit(cases[i][side], " ", -1);
            for (char **name = names; *name; name++)
                sample_suite(side ? tree : log, *name);
        }
        g_autoptr(Run) run = sample_load(log);
        align_suites(run, tree->plan);
        g_assert_true(run_find_suite(run, cases[i][2]) == run->suites);
    }
}

static void test_merge_with_baseline(void)
{
    g_autoptr(Sample) baseline = sample_new();
    sample_suite(baseline, "s");
    sample_test(baseline, "old", O(FAILED), "");
    sample_test(baseline, "new", O(PASSED), "");
    sample_write(baseline);
    g_autoptr(Sample) first = sample_new();
    message_set(&first->plan->settings->baseline, baseline->folder);
    sample_suite(first, "s");
    sample_test(first, "old", O(FAILED), "");
    sample_test(first, "new", O(FAILED), "");
    sample_write(first);

    g_autoptr(Sample) rerun = sample_new_rerun(first);
    sample_suite(rerun, "s");
    Tf__Attempt *again = sample_test(rerun, "new", O(FAILED), "");
    g_assert_cmpint(sample_verdict(rerun), ==, VERDICT_FAILED);
    again->outcome = O(PASSED);
    g_assert_cmpint(sample_verdict(rerun), ==, VERDICT_PASSED);
}

static void assert_no_merge(Sample *rerun, const char *complaint)
{
    sample_write(rerun);
    g_autoptr(GError) error = NULL;
    g_assert_null(run_load_merged(rerun->folder, &error));
    assert_contains(error->message, complaint);
}

static void test_merge_bad_lineage(void)
{
    g_autoptr(Sample) first = troubled();
    g_autoptr(Sample) rerun = sample_new_rerun(first);
    message_set(&rerun->plan->parent_id, "another");
    assert_no_merge(rerun, "holds another run");
    message_set(&rerun->plan->parent_path, "nowhere");
    assert_no_merge(rerun, "cannot read the run that");
    message_set(&rerun->plan->parent_path, ".");
    message_set(&rerun->plan->parent_id, rerun->plan->id);
    assert_no_merge(rerun, "circle");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/run/merge/whole-suites", test_merge_whole_suites);
    g_test_add_func("/run/merge/some-tests", test_merge_some_tests);
    g_test_add_func("/run/merge/completes", test_merge_completes);
    g_test_add_func("/run/merge/over-log", test_merge_over_log);
    g_test_add_func("/run/merge/variants-over-log", test_merge_variants_over_log);
    g_test_add_func("/run/merge/align", test_align);
    g_test_add_func("/run/merge/with-baseline", test_merge_with_baseline);
    g_test_add_func("/run/merge/bad-lineage", test_merge_bad_lineage);
    return g_test_run();
}
