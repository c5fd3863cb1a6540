#include "reports/history/history.h"
#include "reports/history/summary.h"
#include "tests/unit/sample_run.h"

#include <glib/gstdio.h>
#include <unistd.h>
#include <utime.h>

/* A shelf is a sample whose folder holds the nights, so that they are removed with it. */

static char *path_of(const Sample *shelf, const char *name, const char *file)
{
    return g_build_filename(shelf->folder, name, file, NULL);
}

static void shelve(const Sample *shelf, const char *name, Sample *sample)
{
    g_autoptr(Run) run = sample_load(sample);
    g_assert_true(summary_write(run, NULL));
    g_autofree char *path = path_of(shelf, name, NULL);
    g_assert_cmpint(g_rename(sample->folder, path), ==, 0);
    g_assert_cmpint(g_mkdir(sample->folder, 0700), ==, 0);
}

/* A letter for each of the tests a, b, c...: Passed, Failed, passed on a Retry, or not reached. */
static void add_night(const Sample *shelf, const char *name, int day, const char *letters)
{
    g_autoptr(Sample) sample = sample_new();
    sample->plan->created_unix_ms = day * INT64_C(86400000);
    message_set(&sample->plan->id, name);
    sample_suite(sample, "s");
    for (int i = 0; letters[i]; i++) {
        const char test[] = {(char)('a' + i), '\0'};
        sample_list(sample, test);
        if (strchr("FR", letters[i]))
            sample_test(sample, test, TF__OUTCOME__FAILED, "boom\nat length");
        if (strchr("PR", letters[i]))
            sample_test(sample, test, TF__OUTCOME__PASSED, "");
    }
    sample->close->complete = !strchr(letters, '-');
    shelve(shelf, name, sample);
}

static void test_streaks_and_flakiness(void)
{
    g_autoptr(Sample) shelf = sample_new();
    add_night(shelf, "z", 1, "PFFRF");
    add_night(shelf, "y", 2, "FFPPP");
    add_night(shelf, "x", 3, "--PRP");
    add_night(shelf, "w", 4, "FFFRP");
    g_autoptr(History) history = history_load(shelf->folder, NULL);

    g_assert_cmpstr(history_night(history, 0)->name, ==, "z");
    g_assert_cmpuint(history_night(history, 1)->began, ==, 1);
    g_assert_cmpuint(history_night(history, 1)->ended, ==, 2);
    g_assert_cmpint(history_night(history, 2)->verdict, ==, VERDICT_INCOMPLETE);
    g_assert_cmpuint(history_night(history, 3)->totals.failing, ==, 3);

    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < history->failing->len; i++) {
        const HistoryTest *test = history->failing->pdata[i];
        g_string_append_printf(text, "%s since %s, %u: %s; ", test->name,
                               history_night(history, test->since)->name, test->streak,
                               test->message);
    }
    for (guint i = 0; i < history->flakiest->len; i++)
        g_string_append(text, ((HistoryTest *)history->flakiest->pdata[i])->name);
    g_assert_cmpstr(text->str, ==,
                    "c since w, 1: boom; a since y, 2: boom; b since z, 3: boom; dc");
}

static void test_strays(void)
{
    g_autoptr(Sample) shelf = sample_new();
    g_autoptr(GError) error = NULL;
    g_assert_null(history_load(shelf->folder, &error));
    assert_contains(error->message, "holds no runs");

    add_night(shelf, "night", 1, "F");
    g_autofree char *link = path_of(shelf, "latest", NULL);
    g_assert_cmpint(symlink("night", link), ==, 0);
    g_autofree char *empty = path_of(shelf, "logs", NULL);
    g_assert_cmpint(g_mkdir(empty, 0700), ==, 0);
    add_night(shelf, "garbage", 2, "P");
    g_autofree char *garbage = path_of(shelf, "garbage", JOURNAL_FILE_NAME);
    g_assert_true(g_file_set_contents(garbage, "this is not the journal of any run", -1, NULL));
    g_autoptr(Sample) first = sample_new();
    sample_write(first);
    g_autoptr(Sample) rerun = sample_new_rerun(first);
    shelve(shelf, "rerun", rerun);

    g_autoptr(History) history = history_load(shelf->folder, NULL);
    g_assert_cmpuint(history->nights->len, ==, 1);
    g_assert_cmpstr(history_night(history, 0)->name, ==, "night");
    g_assert_cmpuint(history->left_out->len, ==, 2);
}

static void flip_byte(const char *path, size_t from_end)
{
    g_autofree char *data = NULL;
    size_t bytes;
    g_assert_true(g_file_get_contents(path, &data, &bytes, NULL));
    data[bytes - from_end] ^= 1;
    g_assert_true(g_file_set_contents(path, data, (gssize)bytes, NULL));
}

static Verdict verdict_in(const char *folder)
{
    g_autoptr(Summary) summary = summary_load(folder, NULL);
    return summary ? summary->verdict : VERDICT_INCOMPLETE;
}

static void test_summary_is_only_a_cache(void)
{
    g_autoptr(Sample) shelf = sample_new();
    add_night(shelf, "night", 1, "PF");
    g_autofree char *folder = path_of(shelf, "night", NULL);
    g_autofree char *journal = path_of(shelf, "night", JOURNAL_FILE_NAME);
    g_autofree char *summary = path_of(shelf, "night", SUMMARY_FILE_NAME);

    flip_byte(journal, 10);
    g_assert_cmpint(verdict_in(folder), ==, VERDICT_INCOMPLETE);
    /* With the damage backdated, the verdict shows that the summary was used. */
    g_assert_cmpint(g_utime(journal, &(struct utimbuf){1, 1}), ==, 0);
    g_assert_cmpint(verdict_in(folder), ==, VERDICT_FAILED);
    flip_byte(summary, 10);
    g_assert_cmpint(verdict_in(folder), ==, VERDICT_INCOMPLETE);

    flip_byte(journal, 10);
    g_assert_cmpint(g_unlink(summary), ==, 0);
    g_assert_cmpint(verdict_in(folder), ==, VERDICT_FAILED);
    g_assert_false(g_file_test(summary, G_FILE_TEST_EXISTS));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/history/streaks-and-flakiness", test_streaks_and_flakiness);
    g_test_add_func("/history/strays", test_strays);
    g_test_add_func("/history/summary-is-only-a-cache", test_summary_is_only_a_cache);
    return g_test_run();
}
