/* The report for people, in a terminal or at the end of a batch log. It is read from the bottom,
 * so the nearer to the verdict, the more it matters. */
#include "reports/write/formats.h"

#include "proto/text.h"
#include "reports/causes.h"
#include "reports/devices.h"
#include "reports/findings.h"
#include "reports/known.h"
#include "reports/phrase.h"
#include "reports/usage.h"
#include "reports/verdict.h"
#include "reports/write/diff.h"
#include "reports/write/table_rows.h"

#include <string.h>

/* How long lists get. The JSON and HTML reports have all of each. */
enum {
    FAILURES_SHOWN = 100,
    TESTS_SHOWN = 20,
    ITEMS_SHOWN = 20,
    CAUSES_SHOWN = 15,
    SUITES_NAMED = 3
};

static void write_heading(const Sink *sink, const char *title, uint64_t count)
{
    sink_end_line(sink);
    sink_line(sink, STYLE_BOLD, "%s (%s):", title, text_count(count).text);
}

static void write_rest(const Sink *sink, uint64_t shown, uint64_t count)
{
    if (count > shown)
        sink_line(sink, STYLE_DIM, "  ... and %s more", text_count(count - shown).text);
}

/* A list of the tests of some kind. */
typedef struct {
    const char *title;
    Style style;
    guint limit;
    bool (*includes)(const RunTest *test);
    const char *(*remark)(const RunTest *test);
} Listing;

static bool is_failure(const RunTest *test)
{
    return test->fails && !test->known;
}

static bool is_flaky(const RunTest *test)
{
    return test->flaky;
}

static bool is_rerun_pass(const RunTest *test)
{
    return test->passed_on_rerun;
}

static bool is_known_failure(const RunTest *test)
{
    return test->fails && test->known;
}

static const char *known_reason(const RunTest *test)
{
    return *test->known->reason ? test->known->reason : causes_last_failure(test);
}

static void write_test(const Sink *sink, const Listing *listing, const RunSuite *suite,
                       const RunTest *test, bool with_remark)
{
    sink_span(sink, listing->style, "  %-9s ", outcome_name(test->outcome));
    sink_line(sink, STYLE_PLAIN, "%s::%s", suite->name, test->name);
    g_autofree char *remark = phrase_brief(with_remark ? listing->remark(test) : "");
    if (*remark)
        sink_line(sink, STYLE_DIM, "  %-9s %s", "", remark);
}

/* How many tests of each suite fit the limit, so that one broken suite does not hide the rest. */
static uint32_t fair_share(const uint32_t *counts, uint32_t n_suites, uint32_t limit)
{
    for (uint32_t share = limit; share > 1; share--) {
        uint64_t shown = 0;
        for (uint32_t i = 0; i < n_suites; i++)
            shown += MIN(counts[i], share);
        if (shown <= limit)
            return share;
    }
    return 1;
}

static void write_listing(const Run *run, const Sink *sink, const Listing *listing)
{
    g_autofree uint32_t *counts = g_new0(uint32_t, run->n_suites + 1);
    uint32_t all = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        for (uint32_t j = 0; j < run->suites[i].n_tests; j++)
            counts[i] += listing->includes(&run->suites[i].tests[j]);
        all += counts[i];
    }
    if (all == 0)
        return;

    /* In a long list of failures the messages repeat themselves, and the causes tell them once. */
    bool with_remarks = MIN(all, listing->limit) <= TESTS_SHOWN;
    write_heading(sink, listing->title, all);
    uint32_t share = fair_share(counts, run->n_suites, listing->limit), shown = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        uint32_t until = MIN(shown + MIN(counts[i], share), listing->limit);
        for (const RunTest *test = suite->tests; shown < until; test++) {
            if (listing->includes(test)) {
                write_test(sink, listing, suite, test, with_remarks);
                shown++;
            }
        }
    }
    write_rest(sink, shown, all);
}

static void write_listings(const Run *run, const Sink *sink)
{
    static const Listing listings[] = {
        {"Known failures", STYLE_WARNING, TESTS_SHOWN, is_known_failure, known_reason},
        {"Known failures that now pass", STYLE_GOOD, TESTS_SHOWN, known_now_passes, known_reason},
        {"Flaky tests", STYLE_WARNING, TESTS_SHOWN, is_flaky, causes_last_failure},
        {"Passed only on a rerun", STYLE_WARNING, TESTS_SHOWN, is_rerun_pass, causes_last_failure},
        {"Failed tests", STYLE_BAD, FAILURES_SHOWN, is_failure, causes_last_failure},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(listings); i++)
        write_listing(run, sink, &listings[i]);
}

/* "test_nn::TestNN::test_conv" for one test, else "test_nn, test_ops and 2 more". */
static char *whereabouts(const Cause *cause)
{
    const CauseMember *members = (const CauseMember *)(void *)cause->members->data;
    if (cause->members->len == 1)
        return phrase_test(members->suite, members->test);
    g_autoptr(GPtrArray) suites = g_ptr_array_new();
    for (guint i = 0; i < cause->members->len; i++)
        if (i == 0 || members[i].suite != members[i - 1].suite)
            g_ptr_array_add(suites, (void *)members[i].suite->name);
    return phrase_list(suites, SUITES_NAMED);
}

static void write_cause(const Sink *sink, const Cause *cause, int count_width)
{
    g_autofree char *message = phrase_brief(cause->message);
    sink_line(sink, STYLE_PLAIN, "  %*s  %s", count_width, text_count(cause->members->len).text,
              *message ? message : "(none given)");
    g_autofree char *differences = cause_differences(cause);
    if (differences)
        sink_line(sink, STYLE_DIM, "  %*s  %s", count_width, "", differences);
    g_autofree char *where = whereabouts(cause);
    sink_line(sink, STYLE_DIM, "  %*s  in %s", count_width, "", where);
}

static void write_causes(const Sink *sink, const char *title, const GPtrArray *causes)
{
    if (causes->len == 0)
        return;
    write_heading(sink, title, causes->len);
    const Cause *largest = causes->pdata[0];
    int count_width = (int)strlen(text_count(largest->members->len).text);
    for (guint i = 0; i < MIN(causes->len, CAUSES_SHOWN); i++)
        write_cause(sink, causes->pdata[i], count_width);
    write_rest(sink, CAUSES_SHOWN, causes->len);
}

/* Whether the causes tell more than the list of failures above them. */
static bool causes_add_anything(const GPtrArray *causes)
{
    for (guint i = 0; i < causes->len; i++) {
        const Cause *cause = causes->pdata[i];
        g_autofree char *differences = cause_differences(cause);
        if (cause->members->len > 1 || differences)
            return true;
    }
    return causes->len > TESTS_SHOWN;
}

static void write_uncounted(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) suites = g_ptr_array_new();
    for (uint32_t i = 0; i < run->n_suites; i++)
        if (run_suite_uncounted(&run->suites[i]))
            g_ptr_array_add(suites, &run->suites[i]);
    if (suites->len == 0)
        return;
    write_heading(sink, "Suites that could not be counted", suites->len);
    for (guint i = 0; i < MIN(suites->len, FAILURES_SHOWN); i++) {
        const RunSuite *suite = suites->pdata[i];
        g_autofree char *reason = phrase_brief(suite->reason);
        sink_span(sink, STYLE_BAD, "  %s", suite->name);
        sink_line(sink, STYLE_PLAIN, ": %s", reason);
    }
    write_rest(sink, FAILURES_SHOWN, suites->len);
}

static void write_devices(const Run *run, const Sink *sink)
{
    g_autoptr(GArray) devices = devices_count(run);
    if (devices->len == 0)
        return;
    sink_end_line(sink);
    sink_line(sink, STYLE_BOLD, "Device-generic tests by device:");
    for (guint i = 0; i < MIN(devices->len, ITEMS_SHOWN); i++) {
        const Device *device = &g_array_index(devices, Device, i);
        g_autofree char *totals = phrase_totals(&device->totals);
        sink_line(sink, STYLE_PLAIN, "  %-6s %s", device->name, totals);
    }
    write_rest(sink, ITEMS_SHOWN, devices->len);
}

static void write_findings(const Sink *sink, const GPtrArray *findings, bool warnings)
{
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        if (finding->warning != warnings)
            continue;
        sink_end_line(sink);
        if (warnings)
            sink_line(sink, STYLE_WARNING, "*** WARNING: %s ***", finding->text);
        else
            sink_line(sink, STYLE_BOLD, "%s:", finding->text);
        for (guint j = 0; j < MIN(finding->items->len, ITEMS_SHOWN); j++)
            sink_line(sink, STYLE_PLAIN, "  %s", (const char *)finding->items->pdata[j]);
        write_rest(sink, ITEMS_SHOWN, finding->items->len);
    }
}

static void write_totals(const Run *run, const Sink *sink)
{
    g_autofree char *totals = phrase_totals(&run->totals);
    sink_line(sink, STYLE_PLAIN, "%s suite%s, %s.", text_count(run->n_suites).text,
              text_plural(run->n_suites), totals);
}

static void write_verdict(const Run *run, const Sink *sink)
{
    g_autoptr(GArray) advice = verdict_advice(run);
    for (guint i = 0; i < advice->len; i++) {
        const Advice *step = &g_array_index(advice, Advice, i);
        g_autofree char *label = g_strconcat(step->purpose, ":", NULL);
        sink_span(sink, STYLE_DIM, "%-19s", label);
        sink_line(sink, STYLE_PLAIN, "%s", step->command);
    }

    static const Style styles[] = {[VERDICT_PASSED] = STYLE_GOOD,
                                   [VERDICT_FAILED] = STYLE_BAD,
                                   [VERDICT_INCOMPLETE] = STYLE_WARNING};
    g_autofree char *reason = verdict_reason(run);
    sink_span(sink, styles[run->verdict], "Verdict: %s", verdict_name(run->verdict));
    sink_line(sink, STYLE_PLAIN, " (%s)", reason);
}

void table_write(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) findings = findings_of(run);
    g_autoptr(GPtrArray) skips = causes_of_skips(run);
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    table_rows_write(run, sink);
    write_devices(run, sink);
    write_causes(sink, "Reasons for skips", skips);
    write_findings(sink, findings, false);
    write_listings(run, sink);
    if (causes_add_anything(causes))
        write_causes(sink, "Causes of failures", causes);
    write_uncounted(run, sink);
    if (run->comparison)
        diff_write_table(run->comparison, sink, TESTS_SHOWN);

    sink_end_line(sink);
    write_totals(run, sink);
    g_autoptr(Usage) usage = usage_new(run);
    if (usage)
        sink_line(sink, STYLE_PLAIN, "%s", usage->busy_sentence);
    if (usage && run->complete)
        sink_line(sink, STYLE_PLAIN, "%s", usage->bound_sentence);
    write_findings(sink, findings, true);
    sink_end_line(sink);
    write_verdict(run, sink);
}

static void write_progress(const Run *run, const Sink *sink)
{
    uint32_t finished = 0, unlisted = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        finished += run->suites[i].state != SUITE_PENDING;
        unlisted += run->suites[i].state == SUITE_PENDING && !run->suites[i].digest;
    }
    uint32_t done = run->totals.tests - run->totals.of[TF__OUTCOME__NOT_RUN];
    sink_span(sink, STYLE_BOLD, "%s %s:", run->live ? "Running for" : "Stopped after",
              text_duration(run->elapsed_us).text);
    sink_span(sink, STYLE_PLAIN, " %s of %s suites and %s of %s tests done",
              text_count(finished).text, text_count(run->n_suites).text, text_count(done).text,
              text_count(run->totals.tests).text);
    if (unlisted > 0)
        sink_span(sink, STYLE_PLAIN, ", without the tests of %s suite%s not yet loaded",
                  text_count(unlisted).text, text_plural(unlisted));
    sink_line(sink, STYLE_PLAIN, ".");
}

void status_write(const Run *run, const Sink *sink)
{
    if (run->resumable)
        write_progress(run, sink);
    else if (run->elapsed_us > 0)
        sink_line(sink, STYLE_BOLD, "Ended after %s.", text_duration(run->elapsed_us).text);
    write_totals(run, sink);
    g_autoptr(GPtrArray) findings = findings_of(run);
    write_findings(sink, findings, true);
    sink_end_line(sink);
    write_verdict(run, sink);
}
