#include "reports/write/html/html.h"

#include "reports/analysis/conclusion.h"
#include "reports/analysis/usage.h"
#include "reports/write/html/parts.h"

void html_write(const Run *run, const Sink *sink)
{
    static const char *const scripts[] = {"common.js", "data.js",     "overview.js",
                                          "tests.js",  "timeline.js", "environment.js",
                                          "run.js",    NULL};
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    g_autoptr(GPtrArray) skips = causes_of_skips(run);
    g_autoptr(GArray) lanes = usage_lanes(run);
    g_autofree uint32_t *first_ids = g_new0(uint32_t, run->n_suites + 1);
    for (uint32_t i = 0; i < run->n_suites; i++)
        first_ids[i + 1] = first_ids[i] + run->suites[i].n_tests;
    const HtmlRun html = {run, causes, skips, lanes, first_ids};

    g_autofree char *name = html_folder_name(run->folder);
    g_autofree char *reason = conclusion_line(run);
    g_autofree char *title =
        g_strdup_printf("%s %s: %s", name, verdict_name(run->judgement.verdict), reason);
    g_autoptr(json_t) overview = html_overview(&html);
    g_autofree char *json = json_dumps(overview, JSON_COMPACT);
    html_page_open(sink->out, title, json, scripts);
    html_write_bulk(&html, sink->out);
    html_page_close(sink->out, scripts);
}
