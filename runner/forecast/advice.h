/* advice.h - prints forecasts, with what to ask Slurm for and what they cannot know. */
#pragma once

#include "reports/write/output/sink.h"
#include "runner/forecast/forecast.h"

/* `forecasts` has a Forecast for each number of nodes, at least one, which are all like `node`. */
void advice_write_table(const Workload *workload, const Allocation *node,
                        const GPtrArray *forecasts, const Sink *sink);
void advice_write_json(const Workload *workload, const Allocation *node, const GPtrArray *forecasts,
                       const Sink *sink);
