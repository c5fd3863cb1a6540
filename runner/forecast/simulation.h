/* simulation.h - runs a workload on an allocation, with the real coordinator and virtual workers.
 */
#pragma once

#include "runner/forecast/allocation.h"
#include "runner/forecast/workload.h"

/* Returns the settled run that results, whose one session has a rank for each node. With `timed`,
 * the scheduler has the workload's run for --timings. The records are also added to `journal`,
 * unless that is NULL. */
Run *simulation_run(const Workload *workload, const Allocation *allocation, bool timed,
                    JournalWriter *journal, GError **error);
