/* The report for people, in a terminal or at the end of a batch log. It is read from the bottom,
 * so the nearer to the verdict, the more it matters. */
#include "reports/write/table/table.h"

#include "proto/util/text.h"
#include "reports/analysis/conclusion.h"
#include "reports/analysis/devices.h"
#include "reports/analysis/findings.h"
#include "reports/analysis/phrase.h"
#include "reports/analysis/usage.h"
#include "reports/write/table/rows.h"
#include "reports/write/table/tests.h"

/* How long lists get. The JSON and HTML reports have all of each. */
enum { SUITES_SHOWN = 100, ITEMS_SHOWN = 20 };

static void write_uncounted(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) suites = g_ptr_array_new();
    for (uint32_t i = 0; i < run->n_suites; i++)
        if (run_suite_uncounted(&run->suites[i]))
            g_ptr_array_add(suites, &run->suites[i]);
    if (suites->len == 0)
        return;
    sink_heading(sink, STYLE_BOLD, "Suites that could not be counted", suites->len);
    for (guint i = 0; i < MIN(suites->len, SUITES_SHOWN); i++) {
        const RunSuite *suite = suites->pdata[i];
        g_autofree char *reason = phrase_brief(suite->reason);
        sink_span(sink, STYLE_BAD, "  %s", suite->name);
        sink_line(sink, STYLE_PLAIN, ": %s", reason);
    }
    sink_rest(sink, SUITES_SHOWN, suites->len);
}

static void write_devices(const Run *run, const Sink *sink)
{
    g_autoptr(GArray) devices = devices_count(run);
    if (devices->len == 0)
        return;
    sink_end_line(sink);
    sink_line(sink, STYLE_BOLD, "Device-generic tests by device:");
    for (guint i = 0; i < MIN(devices->len, ITEMS_SHOWN); i++) {
        const DeviceTotals *device = &g_array_index(devices, DeviceTotals, i);
        g_autofree char *totals = phrase_totals(&device->totals);
        sink_line(sink, STYLE_PLAIN, "  %-6s %s", device->name, totals);
    }
    sink_rest(sink, ITEMS_SHOWN, devices->len);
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
        sink_rest(sink, ITEMS_SHOWN, finding->items->len);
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
    g_autoptr(GArray) advice = conclusion_advice(run);
    for (guint i = 0; i < advice->len; i++) {
        const Advice *step = &g_array_index(advice, Advice, i);
        g_autofree char *label = g_strconcat(step->purpose, ":", NULL);
        sink_span(sink, STYLE_DIM, "%-19s", label);
        sink_line(sink, STYLE_PLAIN, "%s", step->command);
    }

    static const Style styles[] = {[VERDICT_PASSED] = STYLE_GOOD,
                                   [VERDICT_FAILED] = STYLE_BAD,
                                   [VERDICT_INCOMPLETE] = STYLE_WARNING};
    g_autofree char *reason = conclusion_line(run);
    sink_span(sink, styles[run->judgement.verdict], "Verdict: %s",
              verdict_name(run->judgement.verdict));
    sink_line(sink, STYLE_PLAIN, " (%s)", reason);
}

void table_write(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) findings = findings_of(run);
    table_rows_write(run, sink);
    write_devices(run, sink);
    table_tests_write_skips(run, sink);
    write_findings(sink, findings, false);
    table_tests_write(run, sink);
    write_uncounted(run, sink);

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
        unlisted += run->suites[i].state == SUITE_PENDING && !run->suites[i].hash;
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

static void write_outlook(const Run *run, const Sink *sink)
{
    if (run->left_us > 0) {
        g_autoptr(GDateTime) end =
            g_date_time_new_from_unix_local((g_get_real_time() + run->left_us) / G_USEC_PER_SEC);
        g_autofree char *clock = g_date_time_format(end, "%a %H:%M");
        sink_line(sink, STYLE_PLAIN, "At this pace it ends in %s, on %s%s.",
                  text_duration(run->left_us).text, clock,
                  run_has_timings(run) ? "" : "; without --timings, that is a guess");
    }
    for (char **line = run->running; line && *line; line++)
        sink_line(sink, STYLE_PLAIN, "%-17s%s", line == run->running ? "Running longest:" : "",
                  *line);
}

void status_write(const Run *run, const Sink *sink)
{
    if (run->resumable)
        write_progress(run, sink);
    else if (run->elapsed_us > 0)
        sink_line(sink, STYLE_BOLD, "Ended after %s.", text_duration(run->elapsed_us).text);
    write_totals(run, sink);
    write_outlook(run, sink);
    table_tests_write_causes(run, sink);
    g_autoptr(GPtrArray) findings = findings_of(run);
    write_findings(sink, findings, true);
    sink_end_line(sink);
    write_verdict(run, sink);
}
