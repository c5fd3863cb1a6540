/* EasyBuild's summaries, and the rules by which its easyblock reads a run. */
#include "tests/unit/sample_run.h"

#include "reports/write/easybuild/easyblock.h"

static Sample *counted(void)
{
    Sample *sample = sample_new();
    sample_suite(sample, "test_z");
    sample_test(sample, "T::test_a", O(FAILED), "");
    sample_test(sample, "T::test_b", O(CRASHED), "killed by SIGSEGV");
    sample_test(sample, "T::test_c", O(TIMED_OUT), "");
    sample_test(sample, "T::test_d", O(SKIPPED), "");
    sample_test(sample, "T::test_e", O(XFAILED), "");
    sample_test(sample, "T::test_f", O(PASSED), "");
    sample_suite(sample, "dir/test_surprise");
    sample_test(sample, "T::test_a", O(XPASSED), "")->strict = true;
    sample_suite(sample, "test_fine");
    sample_test(sample, "T::test_a", O(FAILED), "");
    sample_test(sample, "T::test_a", O(PASSED), "");
    return sample;
}

static void add_uncounted(Sample *sample)
{
    sample_suite(sample, "test_unloaded");
    sample_test(sample, "(load)", O(ERROR), "ImportError");
    sample_suite(sample, "test_given_up");
    sample_test(sample, "T::test_a", O(CRASHED), "killed by SIGABRT");
    sample_test(sample, "T::test_b", O(NOT_RUN), "given up");
}

static char *report_of(Sample *sample, void (*write)(const Run *run, const Sink *sink))
{
    g_autoptr(Run) run = sample_load(sample);
    return sample_report(run, write);
}

static void test_layout_4(void)
{
#define FIRST "1 test failure, 2 test errors (out of 8):\n"
#define ROWS                                                                                       \
    "test_z (6 total tests, failures=1, errors=2, skipped=1, expected failures=1)\n"               \
    "dir/test_surprise (1 total tests, unexpected successes=1)\n"
    g_autoptr(Sample) sample = counted();
    g_autofree char *plain = report_of(sample, easybuild4_write);
    g_assert_cmpstr(plain, ==, FIRST ROWS);
    add_uncounted(sample);
    g_autofree char *listed = report_of(sample, easybuild4_write);
    g_assert_cmpstr(listed, ==,
                    FIRST "Failed tests (suites/files):\n* dir/test_surprise\n* test_given_up\n"
                          "* test_unloaded\n* test_z\n" ROWS);
}

static void test_layout_5(void)
{
    g_autoptr(Sample) sample = counted();
    add_uncounted(sample);
    g_autofree char *text = report_of(sample, easybuild5_write);
    g_assert_cmpstr(text, ==,
                    FIRST "Failed tests (suites/files):\n"
                          "\tdir/test_surprise (1 failed, 0 passed, 0 skipped, 0 errors)\n"
                          "\ttest_z (1 failed, 1 passed, 2 skipped, 2 errors)\n"
                          "Could not count failed tests for the following test suites/files:\n"
                          "\ttest_given_up (Terminated with SIGABRT)\n"
                          "\ttest_unloaded (Undetected or did not run properly)\n");
}

/* The file below test-reports, or NULL. */
static char *xml_of(Sample *sample, const char *path)
{
    g_autoptr(Run) run = sample_load(sample);
    g_assert_true(easyblock_write_reports(run, sample->folder, NULL));
    g_autofree char *file = g_build_filename(sample->folder, "test-reports", path, NULL);
    char *text = NULL;
    g_file_get_contents(file, &text, NULL, NULL);
    return text;
}

#define Z_XML "python-pytest/test_z/test_z-testfan.xml"

static void test_blocks(void)
{
    g_autoptr(Sample) sample = counted();
    add_uncounted(sample);
    g_autofree char *text = report_of(sample, easyblock_write);
    g_assert_true(g_str_has_prefix(
        text, "test_unloaded failed!\ntest_given_up failed! Received signal: SIGABRT\n"));
    assert_contains(text, "======\nERROR: test_b (T)\n------\n");
    assert_contains(text, "Ran 6 tests in 0.006s\n\n"
                          "FAILED (failures=1, errors=2, skipped=1, expected failures=1)\n"
                          "test_z failed!\n");
    assert_contains(text, "FAILED (failures=1)\ndir/test_surprise failed!\n");
    assert_contains(text, "Ran 1 tests in 0.002s\n\nOK\n");

    g_autofree char *xml = xml_of(sample, Z_XML);
    assert_contains(xml, "tests=\"6\" failures=\"1\" errors=\"2\" skipped=\"2\"");
    g_autofree char *flaky = xml_of(sample, "python-pytest/test_fine/test_fine-testfan.xml");
    assert_contains(flaky, "tests=\"1\" failures=\"0\" errors=\"0\"");
    assert_lacks(flaky, "<failure");
    g_assert_null(xml_of(sample, "python-pytest/test_given_up/test_given_up-testfan.xml"));
}

static void test_incomplete(void)
{
    g_autoptr(Sample) sample = counted();
    g_autofree char *earlier = xml_of(sample, Z_XML);
    g_assert_nonnull(earlier);
    sample->close->complete = false;
    g_assert_null(xml_of(sample, Z_XML));
    g_autofree char *text = report_of(sample, easyblock_write);
    g_assert_true(g_str_has_prefix(text, "testfan_incomplete_run failed!\n"));
    assert_lacks(text, "Ran ");
}

static void test_known_failures(void)
{
    g_autoptr(Sample) sample = counted();
    sample_known(sample, "test_z", "*", "accepted");
    g_autofree char *text = report_of(sample, easyblock_write);
    assert_contains(text, "OK (skipped=1, expected failures=4)\n");
    assert_lacks(text, "test_z failed!");
    g_autofree char *xml = xml_of(sample, Z_XML);
    assert_contains(xml, "failures=\"0\" errors=\"0\" skipped=\"5\"");
}

static void test_variants(void)
{
    g_autoptr(Sample) sample = sample_new();
    message_set(&sample_suite(sample, "dist-nccl/distributed/test_x")->variant, "dist-nccl");
    sample_test(sample, "T::test_a", O(FAILED), "");
    g_autofree char *text = report_of(sample, easyblock_write);
    assert_contains(text, "\ndist-nccl/distributed/test_x failed!\n");
    g_autofree char *xml =
        xml_of(sample, "dist-nccl/distributed.test_x/distributed.test_x-testfan.xml");
    g_assert_nonnull(xml);
}

static void test_hostile_names(void)
{
    g_autoptr(Sample) sample = sample_new();
    MESSAGE_APPEND(sample->plan, warnings, g_strdup("x\nphantom failed!"));
    MESSAGE_APPEND(sample->plan, warnings, g_strdup("== 9 passed in 1s =="));
    sample_suite(sample, "a.b");
    sample_test(sample, "t\nphantom failed!\n", O(FAILED), "phantom failed!");
    sample_test(sample, "A::b.c", O(PASSED), "");
    sample_test(sample, "A.b::c", O(PASSED), "");
    sample_suite(sample, "a b");
    sample_test(sample, "t", O(FAILED), "");
    sample_suite(sample, "//");
    sample_test(sample, "t", O(PASSED), "");

    g_autofree char *text = report_of(sample, easyblock_write);
    g_auto(GStrv) between = g_strsplit(text, "failed!", -1);
    g_assert_cmpint(g_strv_length(between), ==, 3);
    assert_contains(text, "\na_b failed!\n");
    assert_contains(text, "\na_b_2 failed!\n");
    assert_lacks(text, "1s ==\n");

    g_autofree char *xml = xml_of(sample, "python-pytest/a_b/a_b-testfan.xml");
    assert_contains(xml, "name=\"c #2\"");
    g_autofree char *confined = xml_of(sample, "python-pytest/_./_.-testfan.xml");
    g_assert_nonnull(confined);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/easybuild/layout-4", test_layout_4);
    g_test_add_func("/easybuild/layout-5", test_layout_5);
    g_test_add_func("/easyblock/blocks", test_blocks);
    g_test_add_func("/easyblock/incomplete", test_incomplete);
    g_test_add_func("/easyblock/known-failures", test_known_failures);
    g_test_add_func("/easyblock/variants", test_variants);
    g_test_add_func("/easyblock/hostile-names", test_hostile_names);
    return g_test_run();
}
