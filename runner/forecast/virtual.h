/* virtual.h - workers that act out a workload on a virtual clock.
 *
 * They take the coordinator's orders and give a real worker's replies, and messages take no time.
 * With the allocation's `gpu_busy`, processes slow each other. A test asks for that share of each
 * of its GPUs. A process that loads or tests asks for one CPU, or one for each of its GPUs. If a
 * GPU or a node's CPUs are asked for x times what there is, their processes take x times as long.
 */
#pragma once

#include "runner/forecast/allocation.h"
#include "runner/forecast/workload.h"

typedef struct VirtualWorkers VirtualWorkers;

/* Both are borrowed. The clock begins at the workload's `start_us`. */
VirtualWorkers *virtual_new(const Workload *workload, const Allocation *allocation);
void virtual_free(VirtualWorkers *workers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VirtualWorkers, virtual_free)

int64_t virtual_now_us(const VirtualWorkers *workers);

/* Starts the process of a task. The task, and its suite as planned, must outlive the workers. */
void virtual_start(VirtualWorkers *workers, const Tf__Suite *spec, const RunTask *task,
                   const Tf__Start *start);

/* Takes any other order about a task. */
void virtual_order(VirtualWorkers *workers, const Tf__Order *order);

/* Moves the clock on to the next reply and returns that, with its rank; the caller frees it. If
 * none comes by `until_us`, it moves the clock there and returns NULL. */
Tf__Reply *virtual_next(VirtualWorkers *workers, int64_t until_us, uint32_t *rank);
