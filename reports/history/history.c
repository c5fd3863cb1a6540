#include "reports/history/history.h"

#include "proto/util/error.h"
#include "reports/history/summary.h"

#include <string.h>

/* A run in the folder, before it is read. */
typedef struct {
    char *name, *id;
    int64_t started_unix_ms;
    bool is_link;
} Found;

static void found_clear(void *item)
{
    g_free(((Found *)item)->name);
    g_free(((Found *)item)->id);
}

static void leave_out(History *history, const char *name, const char *why)
{
    g_autofree char *sentence = g_strdup_printf("%s: %s", name, why);
    g_ptr_array_add(history->left_out, g_utf8_make_valid(sentence, -1));
}

static void consider(History *history, const char *name, GArray *runs)
{
    g_autofree char *path = g_build_filename(history->folder, name, NULL);
    if (!journal_exists(path))
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(JournalReader) reader = journal_reader_open(path, &error);
    g_autoptr(Tf__Record) record = reader ? journal_reader_next(reader, NULL, &error) : NULL;
    if (!record || record->kind_case != TF__RECORD__KIND_PLAN) {
        leave_out(history, name, error ? error->message : "its journal has no plan");
    } else if (*record->plan->parent_path) {
        leave_out(history, name, "it is a rerun");
    } else {
        Found found = {g_strdup(name), g_strdup(record->plan->id), record->plan->created_unix_ms,
                       g_file_test(path, G_FILE_TEST_IS_SYMLINK)};
        g_array_append_val(runs, found);
    }
}

/* Of two names for one run, the folder comes before a link to it. */
static int earliest_first(const void *a, const void *b)
{
    const Found *left = a, *right = b;
    if (left->started_unix_ms != right->started_unix_ms)
        return left->started_unix_ms < right->started_unix_ms ? -1 : 1;
    return left->is_link != right->is_link ? left->is_link - right->is_link
                                           : strcmp(left->name, right->name);
}

static GArray *find_runs(History *history, GError **error)
{
    g_autoptr(GDir) dir = g_dir_open(history->folder, 0, error);
    if (!dir)
        return NULL;
    GArray *runs = g_array_new(false, false, sizeof(Found));
    g_array_set_clear_func(runs, found_clear);
    for (const char *name; (name = g_dir_read_name(dir));)
        consider(history, name, runs);
    g_array_sort(runs, earliest_first);
    return runs;
}

static guint test_hash(const void *key)
{
    const HistoryTest *test = key;
    return g_str_hash(test->suite) * 31 + g_str_hash(test->name);
}

static int by_name(const HistoryTest *left, const HistoryTest *right)
{
    int order = strcmp(left->suite, right->suite);
    return order ? order : strcmp(left->name, right->name);
}

static gboolean test_equal(const void *a, const void *b)
{
    return by_name(a, b) == 0;
}

static void test_free(void *pointer)
{
    HistoryTest *test = pointer;
    g_free((char *)test->suite);
    g_free((char *)test->name);
    g_free(test->message);
    g_free(test);
}

static HistoryTest *find_test(History *history, const SummaryTest *seen)
{
    HistoryTest key = {.suite = seen->suite, .name = seen->name};
    HistoryTest *test = g_hash_table_lookup(history->tests, &key);
    if (!test) {
        test = g_new0(HistoryTest, 1);
        test->suite = g_strdup(seen->suite);
        test->name = g_strdup(seen->name);
        g_hash_table_add(history->tests, test);
    }
    return test;
}

/* While the nights are read, history->failing has every test whose streak has not ended. */
static void note_test(History *history, Night *night, const SummaryTest *seen)
{
    HistoryTest *test = find_test(history, seen);
    g_free(test->message);
    test->message = g_strdup(seen->message);
    test->known = seen->known;
    if (!seen->fails) {
        test->flaky_nights++;
        return;
    }
    if (!test->failing) {
        test->failing = true;
        test->since = history->nights->len;
        test->streak = 0;
        test->streaks++;
        night->began++;
        g_ptr_array_add(history->failing, test);
    }
    test->streak++;
    test->last_failed = history->nights->len;
}

static void add_night(History *history, const Found *found, const Summary *summary)
{
    Night night = {
        .name = g_utf8_make_valid(found->name, -1),
        .started_unix_ms = found->started_unix_ms,
        .elapsed_us = summary->elapsed_us,
        .verdict = summary->verdict,
        .totals = summary->totals,
        .damaged = summary->damaged,
    };
    for (guint i = 0; i < summary->tests->len; i++)
        note_test(history, &night, &g_array_index(summary->tests, SummaryTest, i));
    for (guint i = history->failing->len; i-- > 0;) {
        HistoryTest *test = history->failing->pdata[i];
        if (test->last_failed < history->nights->len &&
            g_hash_table_contains(summary->whole_suites, test->suite)) {
            test->failing = false;
            night.ended++;
            g_ptr_array_remove_index_fast(history->failing, i);
        }
    }
    g_array_append_val(history->nights, night);
}

static void read_nights(History *history, const GArray *runs)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < runs->len; i++) {
        const Found *found = &g_array_index(runs, Found, i);
        if (*found->id && !g_hash_table_add(ids, found->id)) {
            if (!found->is_link)
                leave_out(history, found->name, "it is a copy of another run");
            continue;
        }
        g_autofree char *path = g_build_filename(history->folder, found->name, NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(Summary) summary = summary_load(path, &error);
        if (summary)
            add_night(history, found, summary);
        else
            leave_out(history, found->name, error->message);
    }
}

/* To fail and be mended once is no flakiness. */
static uint32_t flakiness(const HistoryTest *test)
{
    return test->flaky_nights + (test->streaks > 1 ? test->streaks : 0);
}

static int flakiest_first(const void *a, const void *b)
{
    const HistoryTest *left = *(void *const *)a, *right = *(void *const *)b;
    if (flakiness(left) != flakiness(right))
        return flakiness(left) > flakiness(right) ? -1 : 1;
    return by_name(left, right);
}

static int newest_first(const void *a, const void *b)
{
    const HistoryTest *left = *(void *const *)a, *right = *(void *const *)b;
    if (left->since != right->since)
        return left->since > right->since ? -1 : 1;
    return by_name(left, right);
}

static void rank_tests(History *history)
{
    uint32_t last_complete = history->nights->len - 1;
    while (last_complete > 0 &&
           history_night(history, last_complete)->verdict == VERDICT_INCOMPLETE)
        last_complete--;
    /* Else the failures of a suite that is gone would stay for ever. */
    for (guint i = history->failing->len; i-- > 0;)
        if (((HistoryTest *)history->failing->pdata[i])->last_failed < last_complete)
            g_ptr_array_remove_index_fast(history->failing, i);
    g_ptr_array_sort(history->failing, newest_first);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, history->tests);
    for (void *test; g_hash_table_iter_next(&iterator, &test, NULL);)
        if (flakiness(test) > 0)
            g_ptr_array_add(history->flakiest, test);
    g_ptr_array_sort(history->flakiest, flakiest_first);
}

static void night_clear(void *night)
{
    g_free(((Night *)night)->name);
}

static void explain_no_nights(const History *history, GError **error)
{
    if (journal_exists(history->folder))
        fail(error, "%s is one run; give the folder that holds the runs", history->folder);
    else if (history->left_out->len)
        fail(error, "%s holds no run that can be used; %s", history->folder,
             (char *)history->left_out->pdata[0]);
    else
        fail(error, "%s holds no runs: none of its folders has a journal", history->folder);
}

History *history_load(const char *folder, GError **error)
{
    g_autoptr(History) history = g_new0(History, 1);
    history->folder = g_strdup(folder);
    history->nights = g_array_new(false, false, sizeof(Night));
    g_array_set_clear_func(history->nights, night_clear);
    history->failing = g_ptr_array_new();
    history->flakiest = g_ptr_array_new();
    history->left_out = g_ptr_array_new_with_free_func(g_free);
    history->tests = g_hash_table_new_full(test_hash, test_equal, test_free, NULL);

    g_autoptr(GArray) runs = find_runs(history, error);
    if (!runs)
        return NULL;
    read_nights(history, runs);
    if (history->nights->len == 0) {
        explain_no_nights(history, error);
        return NULL;
    }
    rank_tests(history);
    return g_steal_pointer(&history);
}

void history_free(History *history)
{
    g_free(history->folder);
    g_array_unref(history->nights);
    g_ptr_array_unref(history->failing);
    g_ptr_array_unref(history->flakiest);
    g_ptr_array_unref(history->left_out);
    g_hash_table_unref(history->tests);
    g_free(history);
}

const Night *history_night(const History *history, uint32_t index)
{
    return &g_array_index(history->nights, Night, index);
}
