/* hardware.h - finds what keeps PyTorch's tests off the GPUs, from the facts of the nodes alone.
 *
 * No test need have run, so `doctor` and the start of a run can ask, and so can a report. */
#pragma once

#include "proto/message.h"

/* Both texts are clauses, without a full stop. */
typedef struct {
    char *cause; /* "this PyTorch was built without CUDA or ROCm" */
    char *cure;  /* "test a GPU build, or say --gpus none" */
} GpuObstacle;

/* Returns a GpuObstacle for each cause that holds on any of the nodes, since curing one would only
 * bring the next to light. It assumes that the tests are PyTorch's. The caller owns the array. */
GPtrArray *hardware_obstacles(const Tf__Environment *const *nodes, size_t n_nodes);

/* Returns the obstacles that matter to a run which is about to start: none, unless it has GPUs and
 * the node's check found a PyTorch. The caller owns the array. */
GPtrArray *hardware_mismatches(const Tf__Environment *node, size_t n_gpus);
