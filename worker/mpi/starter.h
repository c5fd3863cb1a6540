/* starter.h - chooses, runs and ends the launchers of MPI jobs. */
#pragma once

#include "proto/message.h"
#include "worker/mpi/door.h"

/* While planning: completes the suites that have `ranks` or `nodes`, and finds their mpiexec. It
 * blocks, and fails for rules that contradict each other. */
bool starter_plan(Tf__Plan *plan, GError **error);

/* What goes before a command to run it by hand as such a suite does. The caller frees it. */
char *starter_prefix(const Tf__Suite *suite);

/* The launchers that a worker has running. One outlives the task that started it, because other
 * ranks may still be at work. */
typedef struct Starters Starters;

Starters *starters_new(uv_loop_t *loop);

/* Starts the envoys of `job` for this member, which is rank 0. If the launcher ends before the
 * envoy has come to `door`, that gets the problem. */
void starters_start(Starters *starters, const char *job, const Tf__Start *start, char *const *env,
                    Door *door);

/* Must come before the door is closed. */
void starters_forget_door(Starters *starters, const Door *door);

/* Ends the launchers whose job begins with this, unless they end by themselves soon. */
void starters_end(Starters *starters, const char *job);

/* Ends them all at once, and frees the rest as the loop runs on. */
void starters_close(Starters *starters);
