/* The reports for people: the table, its findings, and one test at length. */
#include "tests/unit/sample_run.h"

#include "reports/analysis/usage.h"
#include "reports/compare/compare.h"

static char *table_of(Sample *sample)
{
    g_autoptr(Run) run = sample_load(sample);
    return sample_report(run, table_write);
}

static void test_rows_and_verdict(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "test_b");
    sample_test(sample, "T::a", O(FAILED), "AssertionError: 1 != 2\nmore");
    sample_test(sample, "T::b", O(CRASHED), "SIGSEGV");
    sample_test(sample, "T::c", O(SKIPPED), "no scipy");
    sample_suite(sample, "test_a");
    sample_test(sample, "(load)", O(ERROR), "ImportError: x");
    sample_suite(sample, "test_c");
    sample_test(sample, "T::a", O(FAILED), "by chance");
    sample_test(sample, "T::a", O(PASSED), "");

    g_autofree char *table = table_of(sample);
    assert_contains(
        table,
        "Suite   Tests  Passed  Failed  Errors  Crashed  Skipped  XFailed     Time\n"
        "test_c      1       1       -       -        -        -        -      2ms  flaky\n"
        "test_b      3       -       1       -        1        1        -      3ms  FAILED\n"
        "test_a      1       -       -       1        -        -        -      1ms  NOT LOADED\n");
    assert_contains(table, "Total       5       1       1       1        1        1        -");
    assert_contains(table, "Reasons for skips (1):\n  1  no scipy\n");
    assert_contains(table, "Flaky tests (1):\n  passed    test_c::T::a\n            by chance\n");
    assert_contains(table, "  1  AssertionError: 1 != 2\n     failed    test_b::T::a\n");
    assert_contains(table, "  1  ImportError: x\n     error     test_a::(load)\n");
    assert_contains(table, "could not be counted (1):\n  test_a: ImportError: x\n");
    assert_contains(table, "testfan rerun ");
    g_assert_true(g_str_has_suffix(
        table,
        "\nVerdict: failed (3 of 5 tests failed; 1 suite could not be counted; warning: flaky)\n"));
}

static void test_long_lists_show_every_suite(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "flood");
    for (int i = 0; i < 300; i++) {
        g_autofree char *name = g_strdup_printf("t%d", i);
        sample_test(sample, name, O(FAILED), "");
    }
    sample_suite(sample, "drop");
    sample_test(sample, "t", O(FAILED), "");
    g_autofree char *table = table_of(sample);
    assert_contains(table, "Failed tests (301):\n  301  ");
    assert_contains(table, "flood::t98\n       failed    drop::t\n"
                           "       ... and 201 more, in flood, drop\n");
}

static void test_small_causes_keep_their_tests(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    for (char word[] = "a"; *word <= 'z'; ++*word)
        sample_test(sample, word, O(FAILED), word);
    g_autofree char *table = table_of(sample);
    assert_contains(table, "  11  of 11 other causes\n      failed    s::p\n");
    assert_contains(table, "s::z\n");
}

static void test_baseline_tells_each_test_once(void)
{
    g_autoptr(Sample) before = sample_new();
    sample_suite(before, "s");
    sample_test(before, "old", O(FAILED), "no");
    sample_test(before, "gone", O(PASSED), "");
    g_autoptr(Sample) sample = sample_new();
    sample_known(sample, "s", "known", "");
    message_set(&sample->plan->settings->known_failures[0]->outcome, "failed");
    sample_suite(sample, "s");
    sample_test(sample, "old", O(FAILED), "no");
    sample_test(sample, "known", O(FAILED), "no");
    sample_test(sample, "new", O(FAILED), "no");
    sample_test(sample, "flaky", O(FAILED), "no");
    sample_test(sample, "flaky", O(PASSED), "");
    g_autoptr(Run) old = sample_load(before);
    g_autoptr(Run) run = sample_load(sample);
    run->comparison = compare_runs(old, run);

    g_autofree char *table = sample_report(run, table_write);
    assert_contains(table, "Still failing (1):\n  1  no\n     failed    s::old\n");
    assert_contains(table, "New failures (1):\n  1  no\n     failed    s::new\n");
    assert_contains(table, "--test s::new\n");
    *strstr(table, "See a failure") = '\0';
    for (const char **name =
             (const char *[]){"s::old", "s::gone", "s::known", "s::new", "s::flaky", NULL};
         *name; name++) {
        assert_contains(table, *name);
        assert_lacks(strstr(table, *name) + 1, *name);
    }
}

static void test_rest_of_a_log(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    sample_tally(sample, 3, O(PASSED), 3);
    sample_tally(sample, 1003, O(PASSED), 3)->whole_run = true;
    g_autofree char *table = table_of(sample);
    assert_contains(table, "\n(rest)  1,000       -");
}

static void test_known_failures(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_known(sample, "s", "*", "ticket 12");
    sample_known(sample, "s", "renamed", "");
    sample_suite(sample, "s");
    sample_test(sample, "still", O(FAILED), "no");
    sample_test(sample, "mended", O(PASSED), "");
    g_autofree char *table = table_of(sample);
    assert_contains(table, "Known failures (1):\n  failed    s::still\n            ticket 12\n");
    assert_contains(table, "Known failures that now pass (1):\n  passed    s::mended\n");
    assert_contains(table, "Known failures that name no test:\n  s::renamed\n");
    assert_contains(table, "Verdict: passed");
    assert_lacks(table, "testfan rerun");
}

static void test_incomplete(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    sample_list(sample, "t");
    g_clear_pointer(&sample->close, message_free);
    g_autofree char *table = table_of(sample);
    assert_contains(table, "testfan resume ");
    assert_contains(table, "Verdict: incomplete");
    assert_contains(table, "1 of 1 suite unfinished");
}

static void test_gpus_unused(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_environment(sample, "n1", "env.SANDCASTLE", "1", NULL);
    sample_suite(sample, "s");
    message_set(&sample_test(sample, "cpu", O(PASSED), "")->device, "cpu");
    g_autofree char *without_gpus = table_of(sample);
    assert_contains(without_gpus, "  cpu    1 test: 1 passed\n");
    assert_lacks(without_gpus, "WARNING");

    MESSAGE_APPEND(sample->session->ranks[0], gpus, g_strdup("0"));
    g_autofree char *hidden = table_of(sample);
    assert_contains(hidden, "WARNING: GPUs were given, but no device-generic test ran on one");
    assert_contains(hidden, "Cause: SANDCASTLE=1");
    assert_contains(hidden, "Cure: add --all-devices");

    sample_environment(sample, "n1", "torch.version", "2.8.0", NULL);
    g_autofree char *cpu_build = table_of(sample);
    assert_contains(cpu_build, "built without CUDA");

    Tf__Attempt *on_gpu = sample_test(sample, "cuda", O(SKIPPED), "");
    message_set(&on_gpu->device, "cuda");
    g_autofree char *skipped = table_of(sample);
    assert_contains(skipped, "were skipped");

    on_gpu->outcome = O(PASSED);
    g_autofree char *used = table_of(sample);
    assert_lacks(used, "WARNING");
}

static void test_findings(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_environment(sample, "n1", "gpu.driver", "550", "env.CUDA_VISIBLE_DEVICES", "0", NULL);
    sample_environment(sample, "n2", "gpu.driver", "535", "env.CUDA_VISIBLE_DEVICES", "1", NULL);
    sample_environment(sample, "n3", "gpu.driver", "535", "package.x", "1", NULL);
    Tf__Exclusion *exclusion = message_new(&tf__exclusion__descriptor);
    message_set(&exclusion->suite, "test_hub");
    message_set(&exclusion->reason, "-x test_h");
    MESSAGE_APPEND(sample->plan, excluded, exclusion);
    Tf__Notice notice = TF__NOTICE__INIT;
    notice.text = "rank 2 on n3 was lost";
    sample_record(sample, RECORD(NOTICE, notice, &notice));
    sample_suite(sample, "s");
    sample_test(sample, "(load)", O(CRASHED), "SIGBUS")->final = false;
    sample_test(sample, "big", O(SKIPPED), "needs 4")->gpus_wanted = 4;

    g_autofree char *table = table_of(sample);
    assert_contains(table, "  n1: gpu.driver is 550, but 535 on 2 other nodes\n");
    assert_contains(table, "  n3: package.x is 1, but absent on 2 other nodes\n");
    assert_lacks(table, "VISIBLE");
    assert_contains(table, "1 suite was excluded:\n  -x test_h: test_hub\n");
    assert_contains(table, "  rank 2 on n3 was lost\n");
    assert_contains(table, "  s on n1: SIGBUS\n");
    assert_contains(table, "1 test went untested for too few GPUs:\n  s: 1 test, for up to 4 GPUs");
}

static void assert_bound(Sample *sample, const char *bound)
{
    g_autoptr(Run) run = sample_load(sample);
    g_autoptr(Usage) usage = usage_new(run);
    g_assert_cmpstr(usage->bound, ==, bound);
}

static void test_usage(void)
{
    g_autoptr(Sample) sample = sample_new();
    Tf__Suite *suite = sample_suite(sample, "s");
    sample_test(sample, "a", O(PASSED), "");
    sample_test(sample, "b", O(PASSED), "");
    Tf__Attempt *last = sample_test(sample, "c", O(PASSED), "");
    g_autofree char *table = table_of(sample);
    assert_contains(table, "2 slots were busy 50% of 3ms: 50% testing, 0% loading.\n");
    assert_bound(sample, "tail");
    suite->no_split = true;
    assert_bound(sample, "serial_suite");
    last->duration_us = 100000;
    assert_bound(sample, "long_test");
    sample->session->ranks[0]->slots = 1;
    assert_bound(sample, "tests");

    Tf__TaskLoaded loaded = TF__TASK_LOADED__INIT;
    loaded.task = 1;
    loaded.load_us = 5000000;
    sample_record(sample, RECORD(TASK_LOADED, task_loaded, &loaded));
    assert_bound(sample, "loading");
}

static void test_bound_by_gpus(void)
{
    for (uint32_t shares = 0; shares <= 1; shares++) {
        g_autoptr(Sample) sample = sample_new();
        Tf__RankInfo *rank = sample->session->ranks[0];
        MESSAGE_APPEND(rank, gpu_slots, rank->slots);
        sample_suite(sample, "s");
        for (int i = 0; i < 3; i++)
            sample_test(sample, (const char *[]){"a", "b", "c"}[i], O(PASSED), "");
        Tf__Task task = TF__TASK__INIT;
        task.id = 2;
        task.gpus = (char *[]){"0"};
        task.n_gpus = 1;
        task.shares_gpu = shares;
        sample_record(sample, RECORD(TASK, task, &task));
        Tf__TaskEnded ended = TF__TASK_ENDED__INIT;
        ended.task = 2;
        ended.ended_at_ms = 1000;
        sample_record(sample, RECORD(TASK_ENDED, task_ended, &ended));
        assert_bound(sample, shares ? "tail" : "gpus");
    }
}

static void write_last_test(const Run *run, const Sink *sink)
{
    const RunSuite *suite = &run->suites[0];
    detail_write(run, suite, &suite->tests[suite->n_tests - 1], sink);
}

static void test_detail(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    sample_test(sample, "earlier", O(PASSED), "");
    Tf__Attempt *failure = sample_test(sample, "t[a b]", O(FAILED), "no");
    message_set(&failure->traceback, "line 1\nline 2\n");
    message_set(&failure->command, "pytest 's.py::t[a b]'");
    failure->output = (ProtobufCBinaryData){6, g_memdup("a\0\033]0b", 6)};
    Tf__Task *retry = sample_task(sample);
    MESSAGE_APPEND(retry, gpus, g_strdup("3"));
    sample_test(sample, "t[a b]", O(PASSED), "");

    g_autoptr(Run) run = sample_load(sample);
    g_autofree char *text = sample_report(run, write_last_test);
    assert_contains(text, "s::t[a b] passed, flaky\n");
    assert_contains(text, "Attempt 1 of 2: failed after 1ms on n1, rank 0\n");
    assert_contains(text, "  Traceback:\n    line 1\n    line 2\n");
    assert_contains(text, "  Output:\n    a\\x00\\x1b]0b\n");
    assert_contains(text, "1 test ran before it in its process:\n    earlier\n");
    assert_contains(text, "Attempt 2 of 2: passed after 1ms on n1, rank 0, GPU 3\n");
    assert_contains(text, "alone:\n  pytest 's.py::t[a b]'\n");
    assert_contains(text, " s 't[a b]'\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/table/rows-and-verdict", test_rows_and_verdict);
    g_test_add_func("/table/long-lists-show-every-suite", test_long_lists_show_every_suite);
    g_test_add_func("/table/small-causes-keep-their-tests", test_small_causes_keep_their_tests);
    g_test_add_func("/table/baseline-tells-each-test-once", test_baseline_tells_each_test_once);
    g_test_add_func("/table/rest-of-a-log", test_rest_of_a_log);
    g_test_add_func("/table/known-failures", test_known_failures);
    g_test_add_func("/table/incomplete", test_incomplete);
    g_test_add_func("/table/gpus-unused", test_gpus_unused);
    g_test_add_func("/table/findings", test_findings);
    g_test_add_func("/table/usage", test_usage);
    g_test_add_func("/table/detail", test_detail);
    g_test_add_func("/table/bound-by-gpus", test_bound_by_gpus);
    return g_test_run();
}
