/* Each fixture NAME has its right reading in NAME.expected. */
#include "reports/model/run.h"
#include "reports/read/import.h"
#include "reports/reports.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

static char *scratch;

static void fold(const Tf__Record *record, void *run)
{
    g_autoptr(GError) error = NULL;
    run_apply(run, record, (JournalPlace){0}, &error);
    g_assert_no_error(error);
}

static Run *import_path(const char *path, GError **error)
{
    g_autoptr(Run) run = run_new("run");
    if (!import_read((const char *[]){path, NULL}, fold, run, error))
        return NULL;
    run_settle(run);
    return g_steal_pointer(&run);
}

static Run *import_text(const char *text, size_t bytes, GError **error)
{
    FILE *file = fopen(scratch, "w");
    g_assert_cmpuint(fwrite(text, 1, bytes, file), ==, bytes);
    fclose(file);
    return import_path(scratch, error);
}

static void describe_totals(GString *out, const Totals *totals)
{
    for (int i = 0; i < OUTCOME_COUNT; i++)
        if (totals->of[i] > 0)
            g_string_append_printf(out, " %s=%u", outcome_name(i), totals->of[i]);
}

static void describe_test(GString *out, const RunTest *test, bool with_text)
{
    g_string_append_printf(out, "  %s: %s%s", test->name, outcome_name(test->outcome),
                           test->flaky ? ", flaky" : "");
    if (test->attempts > 1)
        g_string_append_printf(out, ", %u attempts", test->attempts);
    if (test->decisive->duration_us > 0)
        g_string_append_printf(out, ", %g s", (double)test->decisive->duration_us / 1e6);
    g_autofree char *message = g_strescape(test->decisive->message, NULL);
    if (with_text && *message)
        g_string_append_printf(out, ", \"%s\"", message);
    g_string_append_c(out, '\n');
}

static char *describe(const Run *run, bool with_text)
{
    GString *out = g_string_new(verdict_name(run->judgement.verdict));
    describe_totals(out, &run->totals);
    g_string_append(out, run->plan->pytorch ? ", of PyTorch\n" : "\n");
    const char *gap = strstr(run->stop_reason, "partial: ");
    if (gap)
        g_string_append_printf(out, "%s\n", gap);
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        g_string_append(out, suite->name);
        describe_totals(out, &suite->totals);
        g_string_append_printf(out, "%s%s\n", *suite->reason ? ", uncounted: " : "",
                               with_text ? suite->reason : "");
        for (uint32_t i = 0; i < suite->n_tests; i++)
            describe_test(out, &suite->tests[i], with_text);
    }
    const Tf__Environment *facts = with_text ? run_find_environment(run, "") : NULL;
    for (size_t i = 0; facts && i < facts->n_facts; i++)
        g_string_append_printf(out, "%s = %s\n", facts->facts[i]->key, facts->facts[i]->value);
    return g_string_free(out, FALSE);
}

static char *read_file(const char *path)
{
    char *text = NULL;
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

static void test_reading(const void *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Run) run = import_path(path, &error);
    g_assert_no_error(error);
    g_autofree char *expected_path = g_strconcat(path, ".expected", NULL);
    g_autofree char *expected = read_file(expected_path);
    g_autofree char *actual = describe(run, true);
    if (!g_str_equal(actual, expected))
        g_error("%s reads as:\n%s", (const char *)path, actual);
}

/* Each way of saving is a substitution on the clean log. */
static const struct {
    const char *name, *pattern, *replacement;
    bool changes_text; /* Messages cannot be restored exactly. */
} ways[] = {
    {"CRLF", "\n", "\r\n", false},
    {"CR", "\n", "\r", false},
    {"BOM", "\\A", "\xef\xbb\xbf", false},
    {"colours", "FAILED|PASSED|\\bok\\b|\\d+ failed", "\x1b[1;31m\\0\x1b[0m", false},
    {"GitHub", "^", "2025-03-04T05:06:07.1234567Z ", false},
    {"gh run view", "^", "job\tstep\t2025-03-04T05:06:07.1234567Z ", false},
    {"Jenkins", "^", "[2025-03-04T05:06:07.123Z] ", false},
    {"ts", "^", "Mar 04 05:06:07 ", false},
    {"srun", "^", " 7: ", false},
    {"mpirun", "^", "[1,0]<stdout>:", false},
    {"mpirun 5", "^", "[prterun-n1-77@1,0]<stdout>: ", false},
    {"date", "^", "[Tue Mar  4 05:06:07 UTC 2025] ", false},
    {"uptime", "^", "[  12.345678] ", false},
    {"Markdown's line ends", "\n", "  \n", false},
    {"two ranks", "^(.*)\n", "0: \\1\n1: \\1\n", false},
    {"a chatty rank", "^(.*)\n", "0: \\1\n1: loading\n", false},
    {"mail", "^", "> > ", false},
    {"Markdown", "(?s)\\A.*\\z", "It failed! See:\n\n```text\n\\0```\n\nAny idea?\n", false},
    {"indented", "^", "    ", false},
    {"double spacing", "\n", "\n\n", true},
    {"a web page", "^[ \t]+", "", true},
    {"no line ends", "\n", " ", true},
    {"one string", "\n", "\\\\n", false},
};

/* A list of packages has no marks to split it at. */
static bool is_beyond_repair(const char *path, const char *way)
{
    return g_str_has_suffix(path, "lists.log") && g_str_equal(way, "no line ends");
}

static void test_saving(const void *path)
{
    g_autofree char *clean = read_file(path);
    g_autoptr(Run) reference = import_path(path, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        g_autoptr(GRegex) regex = g_regex_new(ways[i].pattern, G_REGEX_MULTILINE, 0, NULL);
        g_autofree char *saved = g_regex_replace(regex, clean, -1, 0, ways[i].replacement, 0, NULL);
        g_autoptr(Run) run = import_text(saved, strlen(saved), NULL);
        g_autofree char *expected = describe(reference, !ways[i].changes_text);
        g_autofree char *actual = run ? describe(run, !ways[i].changes_text) : g_strdup("nothing");
        if (!g_str_equal(actual, expected) && !is_beyond_repair(path, ways[i].name)) {
            g_printerr("%s, saved with %s, reads as:\n%s\n", (const char *)path, ways[i].name,
                       actual);
            g_test_fail();
        }
    }
}

static void check_part(const char *text, size_t bytes, const Run *whole)
{
    g_autoptr(Run) part = import_text(text, bytes, NULL);
    /* What one suite printed, with nothing of run_test.py's around it, is a whole log. */
    if (!part || part->plan->pytorch != whole->plan->pytorch)
        return;
    bool has_all = part->totals.tests == whole->totals.tests;
    for (uint32_t i = 0; has_all && i < whole->n_suites; i++)
        has_all = i < part->n_suites && part->suites[i].n_tests == whole->suites[i].n_tests;
    if (part->judgement.verdict == VERDICT_PASSED &&
        !(whole->judgement.verdict == VERDICT_PASSED && has_all))
        g_error("this part of a log passes:\n%.*s", (int)bytes, text);
}

static void test_cutting(const void *path)
{
    g_autofree char *text = read_file(path);
    g_autoptr(Run) whole = import_path(path, NULL);
    size_t length = strlen(text);
    for (size_t at = 1; at < length; at++) {
        if (text[at - 1] == '\n' || at % 7 == 0)
            check_part(text, at, whole);
        if (text[at - 1] == '\n')
            check_part(text + at, length - at, whole);
    }
}

/* Breaks the lines as a terminal does, or between words as a console and mail do. */
static Run *import_wrapped(const char *text, int width, bool between_words)
{
    g_autofree char *source = between_words ? g_strdup_printf("(?=.{%d}.)(.{1,%d}) ", width, width)
                                            : g_strdup_printf("(.{%d})(?=.)", width);
    g_autoptr(GRegex) regex = g_regex_new(source, 0, 0, NULL);
    g_autofree char *wrapped = g_regex_replace(regex, text, -1, 0, "\\1\n", 0, NULL);
    return import_text(wrapped, strlen(wrapped), NULL);
}

static void test_wrapping(const void *path)
{
    g_autofree char *text = read_file(path);
    g_autoptr(Run) whole = import_path(path, NULL);
    for (int i = 2 * 20; i <= 2 * 100; i++) {
        g_autoptr(Run) run = import_wrapped(text, i / 2, i % 2);
        if (run && run->judgement.verdict == VERDICT_PASSED &&
            whole->judgement.verdict != VERDICT_PASSED)
            g_error("%s passes when it is wrapped at %d columns", (const char *)path, i / 2);
    }
}

/* EasyBuild's console wraps its summary between words, at the terminal's width. */
static void test_easybuild_console(const void *path)
{
    g_autofree char *text = read_file(path);
    g_autoptr(Run) whole = import_path(path, NULL);
    g_autofree char *expected = describe(whole, false);
    for (int width = 60; width <= 132; width++) {
        g_autoptr(Run) run = import_wrapped(text, width, true);
        g_autofree char *actual = describe(run, false);
        g_assert_cmpstr(actual, ==, expected);
    }
}

static void assert_refused(const char *text, const char *reason)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(import_text(text, strlen(text), &error));
    if (!strstr(error->message, reason))
        g_error("\"%s\" does not say \"%s\"", error->message, reason);
}

static void test_refusals(void)
{
    assert_refused("", "Looked for EasyBuild's");
    assert_refused("make: all is well\n* test it\nNCCL init failed!\n...\n"
                   "ERROR: undefined (solver.o)\nGot exit code 1\n",
                   "Looked for");
    assert_refused("<?xml version='1.0'?><html/>", "its root is <html>");
    assert_refused("\x28\xb5\x2f\xfd", "zstdcat");
    assert_refused("<?xml version='1.0'?><!DOCTYPE t [<!ENTITY e SYSTEM 'secret.txt'>]>"
                   "<testsuite><testcase name='&e;'/></testsuite>",
                   "declares entities");
    assert_refused("<?xml version='1.0'?><!DOCTYPE t [<!ENTITY a 'aa'><!ENTITY b '&a;&a;'>]>"
                   "<testsuite><testcase name='&b;'/></testsuite>",
                   "declares entities");
}

#define CASE "<testcase name='a'/>"
#define FAILED_CASE "<testcase name='b'><failure/></testcase>"
#define COLLECTED "=== test session starts ===\ncollected "
#define IN_RUN_TEST(output)                                                                        \
    "Selected tests:\n test_a\nRunning test_a ... [2023-09-01]\n"                                  \
    "PRINTING LOG FILE of test_a (x)\n" output "FINISHED PRINTING LOG FILE of test_a (x)\n"

static void assert_reads_as(const char *text, Verdict verdict, const char *reason)
{
    g_autoptr(Run) run = import_text(text, strlen(text), NULL);
    if (run->judgement.verdict != verdict || !strstr(run->stop_reason, reason))
        g_error("%s\nreads as:\n%s", text, describe(run, true));
}

static void test_declaring_more(void)
{
    static const char *const files[][2] = {
        {"<testsuites tests='500'><testsuite>" CASE "</testsuite></testsuites>",
         "it declares 500 tests, but lists 1"},
        {"<testsuite name='pytest' tests='500'>" CASE "</testsuite>",
         "its suite pytest declares 500 tests, but lists 1"},
        {"<testsuites><testsuite name='s' tests='1'/><testsuite>" CASE "</testsuite></testsuites>",
         "its suite s declares 1 test, but lists 0"},
        {"<testsuite name='pytest' hostname='n1' tests='500'>" CASE "</testsuite>",
         "its suite pytest declares 500 tests, but lists 1"},
        {"<testsuite failures='1' errors='2'>" FAILED_CASE "</testsuite>",
         "declares 3 failures, but lists 1"},
        {"<testsuite name='pytest' hostname='n1' errors='1'>" CASE "</testsuite>",
         "declares 1 failure, but lists 0"},
        {"<testsuite hostname='tbd'>" CASE "</testsuite><testsuite tests='2'>" CASE "</testsuite>",
         "declares 2 tests, but lists 1"},
        {"<testsuite tests='1'>" CASE "<testcase/></testsuite>", "a test case has no name"},
        {COLLECTED "500 items\nt.py .\n=== 1 passed in 1s ===\n",
         "collected 500 tests, but its closing counts have 1"},
        {COLLECTED "3 items\nt.py .\n!!! Interrupted: enough !!!\n=== 1 passed in 1s ===\n",
         "collected 3 tests, but its closing counts have 1"},
        {COLLECTED "500 items\nt.py::a PASSED [100%]\n=== 500 passed in 1s ===\n",
         "ran 500 tests, but the log names only 1"},
        {"test_a (m.T) ... ok\nRan 500 tests in 1s\nOK\n", "the start of unittest's output"},
        {"1: test_a (m.T) ... ok\n1: Ran 1 test in 1s\n1: OK\n"
         "50% tests passed, 1 tests failed out of 2\n",
         "CTest counts 1 failed test"},
        {IN_RUN_TEST(COLLECTED "500 items\ntest_a.py::a PASSED [  0%]\n"),
         "the closing counts of test_a are missing"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        assert_reads_as(files[i][0], VERDICT_INCOMPLETE, files[i][1]);
}

static void test_unnamed_failures(void)
{
    static const char *const files[] = {
        "<testsuite tests='1'>" CASE "<testcase name=''><failure/></testcase></testsuite>",
        COLLECTED "1 item\nt.py::a PASSED [100%]\n=== 3 failed, 1 passed in 1s ===\n",
        "test_a (m.T) ... ok\nRan 1 test in 1s\nFAILED (failures=3)\n",
        "test_a (m.T) ... ok\nRan 1 test in 1s\nFAILED (unexpected successes=1)\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        assert_reads_as(files[i], VERDICT_FAILED, "");
}

/* Subtests, assertions, reruns, and tests that were disabled, deselected or dropped. */
static void test_counts_that_may_differ(void)
{
    static const char *const files[] = {
        "<testsuite name='pytest' tests='7' hostname='n1'>" CASE "</testsuite>",
        "<testsuite name='catch2' tests='7' hostname='tbd'>" CASE "</testsuite>",
        "<testsuite name='doctest' tests='7' doctest_version='2.4.11'>" CASE "</testsuite>",
        "<testsuite name='pytest' tests='1'>" CASE CASE "</testsuite>",
        "<testsuite tests='1' failures='1'><testcase name='a'><flakyFailure/></testcase>"
        "</testsuite>",
        "<testsuites name='AllTests' tests='2' disabled='1'><testsuite tests='2'>" CASE
        "<testcase name='DISABLED_b' status='notrun'/></testsuite></testsuites>",
        COLLECTED "3 items / 2 deselected / 1 selected\nt.py::a PASSED [100%]\n"
                  "=== 1 passed, 2 deselected in 1s ===\n",
        COLLECTED "3 items\nt.py::a PASSED [100%]\n=== 1 passed in 1s ===\n",
        COLLECTED "1 item\nt.py::a PASSED [100%]\n"
                  "=== 1 passed, 1 skipped, 4 subtests passed in 1s ===\n",
        COLLECTED "1 item\nt.py::a RERUN [100%]\nt.py::a PASSED [100%]\n"
                  "=== 1 passed, 1 rerun in 1s ===\n",
        COLLECTED "2 items\nt.py::a[0x7f3a5c2b1d90] PASSED [ 50%]\n"
                  "t.py::a[0x7f3a5c2b1e50] PASSED [100%]\n=== 2 passed in 1s ===\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        assert_reads_as(files[i], VERDICT_PASSED, "");
}

static char *with_odd_names(const char *text)
{
    g_autoptr(GRegex) suite = g_regex_new("\\btest_(fft|grad|boot)\\b", 0, 0, NULL);
    return g_regex_replace(suite, text, -1, 0, "\\0_noë", 0, NULL);
}

static void test_odd_names(const void *path)
{
    g_autofree char *text = read_file(path);
    g_autofree char *renamed = with_odd_names(text);
    g_autoptr(Run) plain = import_path(path, NULL);
    g_autoptr(Run) odd = import_text(renamed, strlen(renamed), NULL);
    g_assert_nonnull(odd);
    g_autofree char *before = describe(plain, false);
    g_autofree char *expected = with_odd_names(before), *actual = describe(odd, false);
    g_assert_cmpstr(actual, ==, expected);
}

static void test_prose_beside_summary(void)
{
    static const char *const texts[] = {
        "2 tests (out of 9) failed: see below\n* test_a\n* test_b\n",
        "2 tests (out of 9) failed:* test_a * test_bThe PyTorch test suite is known to be flaky.",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(Run) run = import_text(texts[i], strlen(texts[i]), NULL);
        g_assert_cmpuint(run->n_suites, ==, 2);
        g_assert_cmpstr(run->suites[1].name, ==, "test_b");
    }
}

static void test_wrapped_run_test_says_so(void)
{
    const char *text = "Running test_a ... [2024-01-01 10:00:00]\nExecuting ['python', '-bb',\n"
                       "'test_a.py'] ... [2024-01-01 10:00:00]\ntest_a failed!\n";
    g_autoptr(Run) run = import_text(text, strlen(text), NULL);
    g_assert_cmpuint(run->notices->len, ==, 1);
    g_assert_nonnull(strstr(((const Tf__Notice *)run->notices->pdata[0])->text, "wrapped"));
}

static void test_long_line(void)
{
    g_autofree char *noise = g_strnfill(20 << 20, 'x');
    g_autofree char *text = g_strconcat("FAIL: test_a (m.T)\nTraceback (most recent call last):\n"
                                        "ValueError: ",
                                        noise, "\nRan 1 test in 1s\nFAILED (failures=1)\n", NULL);
    g_autoptr(Run) run = import_text(text, strlen(text), NULL);
    g_assert_cmpint(run->judgement.verdict, ==, VERDICT_FAILED);
    const char *message = run->suites[0].tests[0].decisive->message;
    g_assert_true(g_str_has_prefix(message, "ValueError: xxx"));
    g_assert_cmpuint(strlen(message), <=, 4096);
}

/* The padding puts the end of the input's first block between the halves of a surrogate pair. */
static void test_utf16(void)
{
    g_autofree char *padding = g_strnfill((64 << 10) - strlen("_test_") - 1, '\n');
    g_autofree char *log =
        g_strconcat("\xef\xbb\xbf", padding,
                    "test_\xf0\x9d\x91\xa5 (m.T) ... ok\nRan 1 test in 1s\nOK\n..", NULL);
    gsize bytes;
    g_autofree char *text = g_convert(log, -1, "UTF-16BE", "UTF-8", NULL, &bytes, NULL);
    g_autoptr(Run) run = import_text(text, bytes - 4, NULL);
    g_assert_cmpint(run->judgement.verdict, ==, VERDICT_PASSED);
    g_assert_cmpstr(run->suites[0].tests[0].name, ==, "T::test_\xf0\x9d\x91\xa5");

    text[bytes - 4] = '\xdc'; /* Half a pair. */
    g_autoptr(Run) damaged = import_text(text, bytes, NULL);
    g_assert_cmpint(damaged->judgement.verdict, ==, VERDICT_INCOMPLETE);
    g_assert_cmpuint(damaged->totals.tests, ==, 1);
    g_assert_nonnull(strstr(damaged->stop_reason, "UTF-16"));
}

static void add_fixtures(const char *folder, const char *kind, GTestDataFunc test, const char *only)
{
    g_autofree char *path = g_test_build_filename(G_TEST_DIST, "tests", "fixtures", folder, NULL);
    g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);
    for (const char *name; (name = g_dir_read_name(dir));) {
        g_autofree char *id = g_strdup_printf("/import/%s/%s/%s", kind, folder, name);
        if (!g_str_has_suffix(name, ".expected") && g_str_has_suffix(name, only))
            g_test_add_data_func_full(id, g_build_filename(path, name, NULL), test, g_free);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    close(g_file_open_tmp(NULL, &scratch, NULL));
    const char *logs[] = {"read_easybuild", "read_run_test", "read_pytest", "read_unittest",
                          "read_dump"};
    for (size_t i = 0; i < G_N_ELEMENTS(logs); i++) {
        add_fixtures(logs[i], "reading", test_reading, "");
        add_fixtures(logs[i], "saving", test_saving, "");
        add_fixtures(logs[i], "cutting", test_cutting, "");
        add_fixtures(logs[i], "wrapping", test_wrapping, "");
    }
    add_fixtures("read_easybuild", "console", test_easybuild_console, "");
    add_fixtures("read_saved", "reading", test_reading, "");
    add_fixtures("read_junit", "reading", test_reading, "");
    add_fixtures("read_junit", "cutting", test_cutting, ".xml");
    add_fixtures("read_easybuild", "odd-names", test_odd_names, "");
    add_fixtures("read_run_test", "odd-names", test_odd_names, "");
    g_test_add_func("/import/prose-beside-summary", test_prose_beside_summary);
    g_test_add_func("/import/wrapped-run-test-says-so", test_wrapped_run_test_says_so);
    g_test_add_func("/import/refusals", test_refusals);
    g_test_add_func("/import/declaring-more", test_declaring_more);
    g_test_add_func("/import/unnamed-failures", test_unnamed_failures);
    g_test_add_func("/import/counts-that-may-differ", test_counts_that_may_differ);
    g_test_add_func("/import/utf16", test_utf16);
    g_test_add_func("/import/long-line", test_long_line);
    int status = g_test_run();
    g_unlink(scratch);
    g_free(scratch);
    return status;
}
