/* forecast.h - how long the work of a recorded run would take on other nodes.
 *
 * A Workload is what each suite and test of a run cost, and an Allocation is a number of like
 * nodes. simulation.h runs the one on the other: the real coordinator, scheduler and trials give
 * orders to the workers of virtual.h. floor.h finds the time that no schedule could beat. Call
 * workload_new once, and forecast_new for each allocation. advice.h prints the results. The room
 * starts no process, and copies no rule of the scheduler or of how slots are counted.
 * docs/reference/forecast.md has the model.
 */
#pragma once

#include "runner/forecast/allocation.h"
#include "runner/forecast/workload.h"

typedef struct {
    uint32_t nodes;
    uint64_t slots;       /* Of all nodes. */
    int64_t us, timed_us; /* Without timings, and with those of the recorded run. */
    int64_t floor_us;
    uint32_t loads, timed_loads;
    const char *bound;   /* As in Floor, or "start", "loading" or "tail". */
    char *reason;        /* The same for people: "the tests' own time". */
    GPtrArray *left_out; /* Of char *: each suite that could not start there, and why. */
} Forecast;

/* Fails if no suite could run on the allocation. */
Forecast *forecast_new(const Workload *workload, const Allocation *allocation, GError **error);
void forecast_free(Forecast *forecast);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Forecast, forecast_free)
