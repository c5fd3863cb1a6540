/* coordinator.h - turns the workers' replies into records and orders, as the scheduler decides.
 *
 * This room is rank 0's side of a session. ranks.h gathers the ranks, each of which is a rank.h
 * with a worker, and fitness.h says which of them may work. dispatch.h then runs a Coordinator on
 * the event loop until the scheduler is done or the ranks are interrupted. recorder.h keeps the
 * records, and progress/ shows them. The room knows nothing of commands or report formats.
 *
 * The Coordinator itself knows no clock, link or file, so tests/sim runs the same code. Make it
 * once the run has its Session record. Then, for whatever happens, set the time and call
 * coordinator_step or coordinator_take_reply. It answers the scheduler's reviews from the run.
 */
#pragma once

#include "runner/coordinator/output.h"
#include "runner/coordinator/sched_input.h"

typedef struct Coordinator Coordinator;

/* The run and the input must outlive it. `node_memory_mb` has an entry for each rank of the run's
 * latest session. With `list_only`, each suite is loaded and nothing runs. */
Coordinator *coordinator_new(Run *run, SchedInput *input, const uint64_t *node_memory_mb,
                             bool list_only, CoordinatorOutput output);
void coordinator_free(Coordinator *coordinator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Coordinator, coordinator_free)

const Sched *coordinator_sched(const Coordinator *coordinator);

void coordinator_set_time(Coordinator *coordinator, int64_t now_ms);

/* From now on the last results are still recorded, but nothing is ordered or reviewed. */
void coordinator_interrupt(Coordinator *coordinator);

/* Takes a tick, or the news that a rank is ready or lost. */
void coordinator_step(Coordinator *coordinator, Event event);

/* Takes a reply about a task or memory, or a notice, and ignores the other kinds. */
void coordinator_take_reply(Coordinator *coordinator, uint32_t rank, const Tf__Reply *reply);

/* Records a notice about a rank or, unless `gpu` is "", about one of its GPUs. */
void coordinator_announce(Coordinator *coordinator, Tf__Notice__Kind kind, uint32_t rank,
                          const char *gpu, const char *format, ...) G_GNUC_PRINTF(5, 6);
