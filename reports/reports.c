#include "reports/reports.h"

#include "reports/compare/compare.h"
#include "reports/model/align.h"
#include "reports/model/load.h"

Run *run_load(const char *folder, GError **error)
{
    return load_alone(folder, error);
}

/* The first run's comparison is out of date, so the whole is compared with the baseline anew. */
static void compare_with_baseline(Run *run)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Run) baseline = load_with_parents(run->plan->settings->baseline, &error);
    if (baseline) {
        align_suites(baseline, run->plan);
        run->comparison = compare_runs(baseline, run);
        run_settle(run);
        return;
    }
    MESSAGE_APPEND(run->plan, warnings,
                   g_strdup_printf("The verdict does without the baseline: %s", error->message));
}

Run *run_load_merged(const char *folder, GError **error)
{
    Run *run = load_with_parents(folder, error);
    if (run && run->n_reruns > 0 && run->complete && *run->plan->settings->baseline)
        compare_with_baseline(run);
    return run;
}

Run *run_watch(const char *folder, bool merged, GError **error)
{
    /* Ask first: a run that ends in between is then seen as complete, not as killed. */
    bool live = journal_is_live(folder);
    Run *run = merged ? run_load_merged(folder, error) : run_load(folder, error);
    if (run)
        run->live = live && run->resumable && !run->damage;
    return run;
}
