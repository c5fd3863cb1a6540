/* dispatch.h - whether a free slot starts a waiting batch, joins a running one, or stays idle.
 *
 * This room hands out work. batches.h sorts a suite's open tests into batches, which wait for a
 * slot in waiting.h. At the end of a step, the caller asks dispatch_next for one batch and booking
 * after another, and starts a task for each. A task holds a lease on some of its batch's tests
 * (pool.h), and ranges.h tops that up with each result. The room reads what suites/ has recorded
 * and what retry/ has decided, and never looks at an outcome.
 */
#pragma once

#include "runner/sched/dispatch/batches.h"

/* One pass over the free slots. */
typedef struct DispatchPass DispatchPass;

/* Unless it is `thorough`, the pass ends after a few queues that cannot be placed. */
DispatchPass *dispatch_new(const Batches *batches, const Estimates *estimates, Waiting *waiting,
                           Cluster *cluster, int64_t now_ms, bool thorough);
void dispatch_free(DispatchPass *dispatch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DispatchPass, dispatch_free)

/* Books a slot for the batch that should have the next task, and returns the batch's request, or
 * NULL if none should. The caller starts that task before it asks again. */
const SlotRequest *dispatch_next(DispatchPass *dispatch, Booking *booking);
