/* The summaries that EasyBuild's PyTorch easyblock logs, in the layouts of releases 4 and 5. */
#include "reports/write/easybuild/easybuild.h"

#include "proto/util/text.h"
#include "reports/analysis/conclusion.h"
#include "reports/analysis/findings.h"

#include <string.h>

EasyBuildCounts easybuild_counts(const Totals *totals)
{
    EasyBuildCounts counts = {
        .tests = totals->tests,
        .failures = totals->of[TF__OUTCOME__FAILED],
        .errors = totals->of[TF__OUTCOME__ERROR] + totals->of[TF__OUTCOME__CRASHED] +
                  totals->of[TF__OUTCOME__TIMED_OUT],
        .skipped = totals->of[TF__OUTCOME__SKIPPED],
        .expected_failures = totals->of[TF__OUTCOME__XFAILED],
    };
    counts.unexpected_successes = totals->failing - counts.failures - counts.errors;
    return counts;
}

char *easybuild_counts_text(const EasyBuildCounts *counts)
{
    const struct {
        const char *name;
        uint32_t count;
    } parts[] = {
        {"failures", counts->failures},
        {"errors", counts->errors},
        {"skipped", counts->skipped},
        {"expected failures", counts->expected_failures},
        {"unexpected successes", counts->unexpected_successes},
    };
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i].count > 0)
            g_string_append_printf(text, "%s%s=%u", text->len ? ", " : "", parts[i].name,
                                   parts[i].count);
    return g_string_free(text, FALSE);
}

char *easybuild_signal(const RunSuite *suite)
{
    g_autoptr(GRegex) name = g_regex_new("\\bSIG[A-Z][A-Z0-9]{1,6}\\b", G_REGEX_RAW, 0, NULL);
    const char *text = suite->reason;
    for (uint32_t i = 0; i < suite->n_tests; i++)
        if (suite->tests[i].outcome == TF__OUTCOME__CRASHED && !strstr(text, "SIG"))
            text = suite->tests[i].decisive->message;
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(name, text, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
}

static bool is_counted(const RunSuite *suite)
{
    return suite->state == SUITE_COUNTED;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(RunSuite *const *)a)->name, (*(RunSuite *const *)b)->name);
}

/* The suites that failed or are unfinished, by name. */
static GPtrArray *suites_to_list(const Run *run, guint *uncounted)
{
    GPtrArray *suites = g_ptr_array_new();
    *uncounted = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        RunSuite *suite = &run->suites[i];
        if (!is_counted(suite) || suite->totals.failing > 0)
            g_ptr_array_add(suites, suite);
        *uncounted += !is_counted(suite);
    }
    g_ptr_array_sort(suites, compare_names);
    return suites;
}

/* It leaves out unexpected successes, and the suites that could not be counted. */
static void write_first_line(const Run *run, const Sink *sink)
{
    EasyBuildCounts all = easybuild_counts(&run->totals);
    bool any = run->totals.failing > 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        if (is_counted(&run->suites[i]))
            continue;
        EasyBuildCounts part = easybuild_counts(&run->suites[i].totals);
        all.tests -= part.tests;
        all.failures -= part.failures;
        all.errors -= part.errors;
        any = true;
    }
    if (any)
        sink_line(sink, STYLE_PLAIN,
                  "%u test failure%s, %u test error%s (out of %u):", all.failures,
                  text_plural(all.failures), all.errors, text_plural(all.errors), all.tests);
    else if (run->judgement.verdict == VERDICT_PASSED)
        sink_line(sink, STYLE_PLAIN, "No test failed (out of %u).", all.tests);
}

/* The layouts have no place for a verdict that the failed tests do not explain, or for a pass with
 * warnings. */
static void write_last_line(const Run *run, const Sink *sink)
{
    Judgement judgement = run->judgement;
    g_autoptr(GPtrArray) warnings = findings_kinds(run, FINDINGS_WARNINGS);
    bool is_explained = judgement.reason == REASON_FAILURES ||
                        judgement.reason == REASON_UNLOADED || judgement.reason == REASON_NOT_RUN;
    if (is_explained || (judgement.verdict == VERDICT_PASSED && warnings->len == 0))
        return;
    g_autofree char *line = conclusion_line(run);
    sink_line(sink, STYLE_PLAIN, "The run %s%s: %s.",
              judgement.verdict == VERDICT_INCOMPLETE ? "is " : "", verdict_name(judgement.verdict),
              line);
}

void easybuild4_write(const Run *run, const Sink *sink)
{
    guint uncounted;
    g_autoptr(GPtrArray) listed = suites_to_list(run, &uncounted);
    write_first_line(run, sink);
    if (uncounted > 0)
        sink_line(sink, STYLE_PLAIN, "Failed tests (suites/files):");
    for (guint i = 0; uncounted > 0 && i < listed->len; i++)
        sink_line(sink, STYLE_PLAIN, "* %s", ((const RunSuite *)listed->pdata[i])->name);

    for (uint32_t i = 0; i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        if (!is_counted(suite) || suite->totals.failing == 0)
            continue;
        EasyBuildCounts counts = easybuild_counts(&suite->totals);
        g_autofree char *text = easybuild_counts_text(&counts);
        sink_line(sink, STYLE_PLAIN, "%s (%u total tests, %s)", suite->name, counts.tests, text);
    }
    write_last_line(run, sink);
}

static void write_row5(const RunSuite *suite, const Sink *sink)
{
    fputc('\t', sink->out);
    if (!is_counted(suite)) {
        g_autofree char *signal = easybuild_signal(suite);
        sink_line(sink, STYLE_PLAIN, "%s (%s%s)", suite->name,
                  signal ? "Terminated with " : "Undetected or did not run properly",
                  signal ? signal : "");
        return;
    }
    EasyBuildCounts counts = easybuild_counts(&suite->totals);
    uint32_t failed = counts.failures + counts.unexpected_successes;
    uint32_t skipped = counts.skipped + counts.expected_failures;
    sink_line(sink, STYLE_PLAIN, "%s (%u failed, %u passed, %u skipped, %u errors)", suite->name,
              failed, counts.tests - failed - skipped - counts.errors, skipped, counts.errors);
}

static void write_rows5(const GPtrArray *suites, bool counted, const Sink *sink)
{
    for (guint i = 0; i < suites->len; i++)
        if (is_counted(suites->pdata[i]) == counted)
            write_row5(suites->pdata[i], sink);
}

void easybuild5_write(const Run *run, const Sink *sink)
{
    guint uncounted;
    g_autoptr(GPtrArray) listed = suites_to_list(run, &uncounted);
    write_first_line(run, sink);
    if (listed->len > uncounted)
        sink_line(sink, STYLE_PLAIN, "Failed tests (suites/files):");
    write_rows5(listed, true, sink);
    if (uncounted > 0)
        sink_line(sink, STYLE_PLAIN,
                  "Could not count failed tests for the following test suites/files:");
    write_rows5(listed, false, sink);
    write_last_line(run, sink);
}
