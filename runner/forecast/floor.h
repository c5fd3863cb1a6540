/* floor.h - the least time in which any schedule could do a plan's work, and what sets it.
 *
 * The floor counts the run's start and end, one load of each process that the plan needs, and each
 * attempt at its time on an idle node. It leaves out trials, and attempts that lacked means.
 */
#pragma once

#include "runner/forecast/allocation.h"
#include "runner/forecast/workload.h"

typedef struct {
    int64_t us;
    const char *bound; /* "tests", "gpus", "cpus", "memory", "long_test" or "serial_suite". */
    char *reason;      /* The same for people; the caller frees it. */
} Floor;

/* `simulated` is the workload's run on the allocation. It tells how many GPUs each test gets. */
Floor floor_find(const Workload *workload, const Allocation *allocation, const Run *simulated);
