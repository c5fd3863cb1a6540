#include "reports/write/table/tests.h"

#include "proto/util/text.h"
#include "reports/analysis/phrase.h"
#include "reports/analysis/quota.h"
#include "reports/causes/causes.h"
#include "reports/model/failures.h"
#include "reports/write/diff/diff.h"

#include <string.h>

/* How long lists get. The JSON and HTML reports have all of each. */
enum { FAILURES_SHOWN = 100, TESTS_SHOWN = 20, CAUSES_SHOWN = 15, SUITES_NAMED = 3 };

static gboolean in_same_suite(const void *a, const void *b)
{
    return ((const CauseMember *)a)->suite == ((const CauseMember *)b)->suite;
}

/* At most `room` of an array of CauseMember, from as many suites as can be. */
static GPtrArray *sample_members(const GArray *members, size_t room)
{
    g_autofree void **items = g_new(void *, members->len + 1);
    for (guint i = 0; i < members->len; i++)
        items[i] = &g_array_index(members, CauseMember, i);
    return quota_sample(items, members->len, room, in_same_suite);
}

/* `remark` may be NULL, or have several lines. */
static void write_test(const Sink *sink, int margin, Style style, const CauseMember *member,
                       const char *remark)
{
    sink_span(sink, style, "%*s%-9s ", margin, "", outcome_name(member->test->outcome));
    sink_line(sink, STYLE_PLAIN, "%s::%s", member->suite->name, member->test->name);
    g_autofree char *brief = phrase_brief(remark ? remark : "");
    if (*brief)
        sink_line(sink, STYLE_DIM, "%*s%-9s %s", margin, "", "", brief);
}

/* A list of the tests of some kind. */
typedef struct {
    const char *title;
    Style style;
    bool (*includes)(const RunTest *test);
    const char *(*remark)(const RunTest *test);
} Listing;

static bool is_known_failure(const RunTest *test)
{
    return test->fails && test->known;
}

static bool is_flaky(const RunTest *test)
{
    return test->flaky && !test->passed_on_rerun;
}

static bool is_rerun_pass(const RunTest *test)
{
    return test->passed_on_rerun;
}

static const char *known_reason(const RunTest *test)
{
    return *test->known->reason ? test->known->reason : causes_last_failure(test);
}

static void write_listing(const Run *run, const Sink *sink, const Listing *listing)
{
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(CauseMember));
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++)
            if (listing->includes(test))
                g_array_append_vals(members, &(CauseMember){suite, test}, 1);
    if (members->len == 0)
        return;

    sink_heading(sink, STYLE_BOLD, listing->title, members->len);
    g_autoptr(GPtrArray) sample = sample_members(members, TESTS_SHOWN);
    for (guint i = 0; i < sample->len; i++) {
        const CauseMember *member = sample->pdata[i];
        write_test(sink, 2, listing->style, member, listing->remark(member->test));
    }
    sink_rest(sink, sample->len, members->len);
}

/* "test_nn, test_ops and 2 more" */
static char *name_suites(const GArray *members)
{
    g_autoptr(GPtrArray) suites = g_ptr_array_new();
    for (guint i = 0; i < members->len; i++) {
        const CauseMember *member = &g_array_index(members, CauseMember, i);
        if (i == 0 || !in_same_suite(member - 1, member))
            g_ptr_array_add(suites, (void *)member->suite->name);
    }
    return phrase_list(suites, SUITES_NAMED);
}

/* Where the text beside a cause's count begins. */
static int margin_for(size_t largest_count)
{
    return (int)strlen(text_count(largest_count).text) + 4;
}

static void write_cause(const Sink *sink, int margin, const Cause *cause)
{
    g_autofree char *message = phrase_brief(cause->message);
    sink_line(sink, STYLE_PLAIN, "%*s  %s", margin - 2, text_count(cause->members->len).text,
              message);
    g_autofree char *remarks = cause_remarks(cause);
    if (remarks)
        sink_line(sink, STYLE_PLAIN, "%*s%s", margin, "", remarks);
}

void table_tests_write_causes(const Run *run, const Sink *sink)
{
    enum { CAUSES_SHOWN = 5 };
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    if (causes->len == 0)
        return;
    sink_heading(sink, STYLE_BAD, run->live ? "Causes so far" : "Causes", causes->len);
    int margin = margin_for(((const Cause *)causes->pdata[0])->members->len);
    for (guint i = 0; i < MIN(causes->len, CAUSES_SHOWN); i++)
        write_cause(sink, margin, causes->pdata[i]);
    sink_rest(sink, CAUSES_SHOWN, causes->len);
}

void table_tests_write_skips(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) skips = causes_of_skips(run);
    if (skips->len == 0)
        return;
    sink_heading(sink, STYLE_BOLD, "Reasons for skips", skips->len);
    int margin = margin_for(((const Cause *)skips->pdata[0])->members->len);
    for (guint i = 0; i < MIN(skips->len, CAUSES_SHOWN); i++) {
        const Cause *cause = skips->pdata[i];
        const CauseMember *first = &g_array_index(cause->members, CauseMember, 0);
        g_autofree char *where = cause->members->len == 1 ? phrase_test(first->suite, first->test)
                                                          : name_suites(cause->members);
        write_cause(sink, margin, cause);
        sink_line(sink, STYLE_DIM, "%*sin %s", margin, "", where);
    }
    sink_rest(sink, CAUSES_SHOWN, skips->len);
}

/* The run, and its new failures: the Tf__Comparison__Change of each RunTest. */
typedef struct {
    const Run *run;
    GHashTable *new_failures;
} FailureTable;

/* Says why neither the known failures nor the baseline forgave a test that they have. */
static void write_records(const Sink *sink, int margin, const FailureTable *table,
                          const RunTest *test)
{
    g_autofree char *why_not_known = failures_why_not_known(table->run, test);
    if (why_not_known)
        sink_line(sink, STYLE_WARNING, "%*s%-9s %s", margin, "", "", why_not_known);
    const Tf__Comparison__Change *change = g_hash_table_lookup(table->new_failures, test);
    if (change && *change->before)
        sink_line(sink, STYLE_WARNING, "%*s%-9s before, %s", margin, "", "", change->before);
}

/* With `own_words`, a test has its message too, unless that reads as the first one's does. */
static void write_members(const Sink *sink, int margin, const FailureTable *table,
                          const GArray *members, size_t room, bool own_words)
{
    g_autoptr(GPtrArray) sample = sample_members(members, room);
    g_autofree char *first =
        phrase_brief(causes_last_failure(g_array_index(members, CauseMember, 0).test));
    for (guint i = 0; i < sample->len; i++) {
        const CauseMember *member = sample->pdata[i];
        g_autofree char *own = phrase_brief(causes_last_failure(member->test));
        write_test(sink, margin, STYLE_BAD, member,
                   own_words && strcmp(own, first) != 0 ? own : NULL);
        write_records(sink, margin, table, member->test);
    }
    if (sample->len < members->len) {
        g_autofree char *where = name_suites(members);
        sink_line(sink, STYLE_DIM, "%*s... and %s more, in %s", margin, "",
                  text_count(members->len - sample->len).text, where);
    }
}

static int in_run_order(const void *a, const void *b)
{
    const CauseMember *left = a, *right = b;
    if (left->suite != right->suite)
        return left->suite < right->suite ? -1 : 1;
    return (left->test > right->test) - (left->test < right->test);
}

/* The smallest causes of a long list are not told apart, but their tests are still named. */
static void write_failures(const Sink *sink, const FailureTable *table, const char *title,
                           const GPtrArray *causes, size_t room)
{
    guint told = causes->len <= TESTS_SHOWN ? causes->len : CAUSES_SHOWN;
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(CauseMember));
    size_t rows[TESTS_SHOWN + 1] = {0}, count = 0;
    for (guint i = 0; i < causes->len; i++) {
        const GArray *members = ((const Cause *)causes->pdata[i])->members;
        count += members->len;
        rows[MIN(i, told)] += members->len;
        if (i >= told)
            g_array_append_vals(others, members->data, members->len);
    }
    if (count == 0)
        return;
    int margin = margin_for(MAX(rows[0], others->len));
    quota_share(rows, told + 1, room);

    sink_heading(sink, STYLE_BAD, title, count);
    for (guint i = 0; i < told; i++) {
        const Cause *cause = causes->pdata[i];
        write_cause(sink, margin, cause);
        write_members(sink, margin, table, cause->members, rows[i], count <= TESTS_SHOWN);
    }
    if (others->len == 0)
        return;
    g_array_sort(others, in_run_order);
    sink_line(sink, STYLE_PLAIN, "%*s  of %s other causes", margin - 2,
              text_count(others->len).text, text_count(causes->len - told).text);
    write_members(sink, margin, table, others, rows[told], false);
}

static const RunTest *find_changed(const Run *run, const Tf__Comparison__Change *change)
{
    const RunSuite *suite = run_find_suite(run, change->suite);
    return suite ? run_find_test(run, suite, change->name) : NULL;
}

/* Without the tests that fail or are flaky, which have lists of their own. */
static void write_changes(const Run *run, const Sink *sink, bool regressions)
{
    for (int i = 0; i < CHANGE_LISTS; i++) {
        ChangeList list = changes_list(run->comparison, i);
        if (list.regression != regressions)
            continue;
        g_autoptr(GPtrArray) untold = g_ptr_array_new();
        for (size_t j = 0; j < list.count; j++) {
            const RunTest *test = find_changed(run, list.changes[j]);
            if (!test || !(test->fails || test->flaky))
                g_ptr_array_add(untold, list.changes[j]);
        }
        list.changes = (Tf__Comparison__Change **)untold->pdata;
        list.count = untold->len;
        diff_write_list(&list, sink, TESTS_SHOWN);
    }
}

static bool is_old_failure(const RunTest *test, void *new_failures)
{
    return !test->known && !g_hash_table_contains(new_failures, test);
}

static bool is_new_failure(const RunTest *test, void *new_failures)
{
    return !test->known && g_hash_table_contains(new_failures, test);
}

void table_tests_write(const Run *run, const Sink *sink)
{
    static const Listing listings[] = {
        {"Known failures", STYLE_WARNING, is_known_failure, known_reason},
        {"Known failures that now pass", STYLE_GOOD, run_test_now_passes, known_reason},
        {"Flaky tests", STYLE_WARNING, is_flaky, causes_last_failure},
        {"Passed only on a rerun", STYLE_WARNING, is_rerun_pass, causes_last_failure},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(listings); i++)
        write_listing(run, sink, &listings[i]);

    const Tf__Comparison *comparison = run->comparison;
    g_autoptr(GHashTable) new_failures = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; comparison && i < comparison->n_new_failures; i++)
        g_hash_table_insert(new_failures, (void *)find_changed(run, comparison->new_failures[i]),
                            comparison->new_failures[i]);
    const FailureTable table = {run, new_failures};
    g_autoptr(GPtrArray) old = causes_of_some_failures(run, is_old_failure, new_failures);
    if (!comparison) {
        write_failures(sink, &table, "Failed tests", old, FAILURES_SHOWN);
        return;
    }
    g_autoptr(GPtrArray) new = causes_of_some_failures(run, is_new_failure, new_failures);
    write_changes(run, sink, false);
    write_failures(sink, &table, "Still failing", old, TESTS_SHOWN);
    diff_write_circumstances(comparison, sink, TESTS_SHOWN);
    write_changes(run, sink, true);
    write_failures(sink, &table, "New failures", new, FAILURES_SHOWN);
}
