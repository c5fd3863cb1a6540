/* ranges.h - which tests each task of a batch gets, and when.
 *
 * The first task reserves the whole pool, and is assigned a little at a time. A task that runs low
 * takes the far end of the largest reserve. Once only assigned tests are left, it recalls them.
 * `slots` is the number of slots in the cluster.
 */
#pragma once

#include "runner/sched/dispatch/pool.h"

/* Makes a task that has just loaded begin at one of the unclaimed tests, each time far from those
 * that were chosen before. */
void ranges_scatter(Lease *lease);
/* Assigns the task more tests if it needs them, or tells it to finish if there will be none. */
void ranges_hand_out(Lease *lease, uint32_t slots, SchedStep *step);
/* Does so for the tasks that have nothing to run. The others get theirs with their next result. */
void ranges_hand_out_to_idle(TestPool *pool, uint32_t slots, SchedStep *step);
/* Makes the task give back what it has not begun, and end. */
void ranges_wind_up(Lease *lease, SchedStep *step);
/* Takes the answer to a recall, and hands those tests out again. */
void ranges_returned(Lease *lease, const Range *ranges, uint32_t n_ranges, uint32_t slots,
                     SchedStep *step);
