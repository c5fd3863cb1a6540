#include "runner/forecast/forecast.h"

#include "proto/util/error.h"
#include "runner/forecast/floor.h"
#include "runner/forecast/simulation.h"

/* What sets the floor also bounds a run that is no longer than this many floors. */
static const double NEAR_FLOOR = 1.5;

static void find_left_out(Forecast *forecast, const Run *run)
{
    g_autofree bool *started = g_new0(bool, run->n_suites);
    for (guint i = 0; i < run->tasks->len; i++)
        started[((const RunTask *)run->tasks->pdata[i])->suite] = true;
    for (uint32_t i = 0; i < run->n_suites; i++)
        if (!started[i])
            g_ptr_array_add(forecast->left_out,
                            g_strconcat(run->suites[i].name, ": ", run->suites[i].reason, NULL));
}

static void set_bound(Forecast *forecast, const char *bound, char *reason)
{
    g_free(forecast->reason);
    forecast->bound = bound;
    forecast->reason = reason;
}

/* Replaces the floor's bound if something that it does not count weighs more. */
static void review_bound(Forecast *forecast, const Workload *workload, const Run *run)
{
    const RunTask *last = run->tasks->pdata[0];
    double loading_us = 0, busy_us = 0;
    for (guint i = 0; i < run->tasks->len; i++) {
        const RunTask *task = run->tasks->pdata[i];
        loading_us += (double)task->load_us;
        busy_us += (double)(task->ended_at_us - task->started_at_us);
        if (task->ended_at_us > last->ended_at_us)
            last = task;
    }
    bool is_near = (double)forecast->us <= NEAR_FLOOR * (double)forecast->floor_us;
    if (2 * workload->start_us > forecast->us)
        set_bound(forecast, "start", g_strdup("its start, before the first suite"));
    else if (2 * loading_us > busy_us && (!is_near || g_str_equal(forecast->bound, "tests")))
        set_bound(forecast, "loading", g_strdup("loading, which takes longer than the tests"));
    else if (!is_near)
        set_bound(forecast, "tail",
                  g_strdup_printf("%s %s", last->purpose ? "the trials of" : "its last suite,",
                                  run->suites[last->suite].name));
}

static bool add_untimed(Forecast *forecast, const Workload *workload, const Allocation *allocation,
                        GError **error)
{
    g_autoptr(Run) run = simulation_run(workload, allocation, false, NULL, error);
    if (!run)
        return false;
    find_left_out(forecast, run);
    if (!run->tasks->len)
        return fail(error, "no suite could run on such nodes; %s",
                    (const char *)forecast->left_out->pdata[0]);
    const Tf__Session *session = run->sessions->pdata[0];
    forecast->slots = (uint64_t)allocation->nodes * session->ranks[0]->slots;
    forecast->us = run->elapsed_us;
    forecast->loads = run->tasks->len;
    Floor floor = floor_find(workload, allocation, run);
    forecast->floor_us = floor.us;
    set_bound(forecast, floor.bound, floor.reason);
    review_bound(forecast, workload, run);
    return true;
}

Forecast *forecast_new(const Workload *workload, const Allocation *allocation, GError **error)
{
    g_autoptr(Forecast) forecast = g_new(Forecast, 1);
    *forecast =
        (Forecast){.nodes = allocation->nodes, .left_out = g_ptr_array_new_with_free_func(g_free)};
    if (!add_untimed(forecast, workload, allocation, error))
        return NULL;
    g_autoptr(Run) timed = simulation_run(workload, allocation, true, NULL, error);
    if (!timed)
        return NULL;
    forecast->timed_us = timed->elapsed_us;
    forecast->timed_loads = timed->tasks->len;
    return g_steal_pointer(&forecast);
}

void forecast_free(Forecast *forecast)
{
    g_ptr_array_unref(forecast->left_out);
    g_free(forecast->reason);
    g_free(forecast);
}
