/* nodes.h - the nodes of a run that are not like the rest. */
#pragma once

#include "reports/model/run.h"

/* A line for each fact and each value of it that is not the commonest:
 * "n3: gpu.driver is 550.90, but 535.10 on 7 other nodes". The array frees its strings. */
GPtrArray *nodes_differences(const Run *run);
