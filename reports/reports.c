#include "reports/reports.h"

#include "reports/analysis/findings.h"
#include "reports/compare/compare.h"
#include "reports/model/align.h"
#include "reports/model/lineage.h"

void run_judge(Run *run)
{
    run_settle(run);
    if (run->plan && run->plan->settings->n_fail_on > 0) {
        g_autoptr(GPtrArray) refused = findings_kinds(run, FINDINGS_REFUSED);
        run_set_gate(run, refused->len > 0);
    }
}

Run *run_load(const char *folder, GError **error)
{
    Run *run = load_alone(folder, error);
    if (run && run->plan->settings->n_fail_on > 0)
        run_judge(run);
    return run;
}

Tf__Comparison *run_compare_with_baseline(const Run *run, GError **error)
{
    g_autofree char *folder = lineage_find_baseline(run->folder, run->plan->settings, error);
    g_autoptr(Run) baseline = folder ? load_with_parents(folder, error) : NULL;
    if (!baseline)
        return NULL;
    align_suites(baseline, run->plan);
    return compare_runs(baseline, run);
}

Run *run_load_merged(const char *folder, GError **error)
{
    Run *run = load_with_parents(folder, error);
    if (!run)
        return NULL;
    /* The first run's comparison is out of date, so the whole is compared anew. */
    bool compares = run->n_reruns > 0 && run->complete && *run->plan->settings->baseline;
    g_autoptr(GError) problem = NULL;
    if (compares && !(run->comparison = run_compare_with_baseline(run, &problem)))
        run->baseline_problem = g_strdup(problem->message);
    if (compares || run->plan->settings->n_fail_on > 0)
        run_judge(run);
    return run;
}

static void read_bulletin(Run *run, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, BULLETIN_FILE_NAME, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    char *rest = NULL;
    int64_t now_ms = g_ascii_strtoll(text, &rest, 10), left_ms = g_ascii_strtoll(rest, &rest, 10);
    run->elapsed_us = MAX(run->elapsed_us, CLAMP(now_ms, 0, INT64_MAX / 1000) * 1000);
    run->left_us = CLAMP(left_ms, 0, INT32_MAX) * 1000;
    run->running = g_strsplit(g_strchug(rest), "\n", -1);
}

Run *run_watch(const char *folder, bool merged, GError **error)
{
    /* Ask first: a run that ends in between is then seen as complete, not as killed. */
    bool live = journal_is_live(folder);
    Run *run = merged ? run_load_merged(folder, error) : run_load(folder, error);
    if (run)
        run->live = live && run->resumable && !run->damage;
    if (run && run->live)
        read_bulletin(run, folder);
    return run;
}
