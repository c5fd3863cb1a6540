/* door.h - how a task gets its place in an MPI job.
 *
 * This room lets tests use MPI, and links none itself. For a suite with `ranks`, each rank is an
 * ordinary task of the worker on its node. starter.h starts the tests' own mpiexec, or srun. But
 * what that runs on each rank is only an envoy: this program, which brings its task the launcher's
 * variables and descriptors through a Unix socket, the door, and then waits. The task starts the
 * real process with those, under its own keeper and limits, and with world_check.c preloaded.
 * guest.h is for tests that call a launcher themselves. The room knows no framework and no result.
 */
#pragma once

#include "proto/message.h"
#include "worker/process/process.h"

/* testfan is an envoy when this is its first argument. The second names the job. */
#define ENVOY_OPTION "--mpi-envoy"
int envoy_main(const char *job);

typedef struct Door Door;

typedef struct {
    void (*arrived)(void *data, const char *problem); /* NULL if the envoy is in order. */
    void (*left)(void *data);                         /* The launcher has ended the job. */
} DoorEvents;

/* `job` is the name that the envoys get. Both events come from the loop, and at most once. The
 * envoy may take `limit_ms`. */
Door *door_open(uv_loop_t *loop, const char *job, const Tf__Member *member, uint64_t limit_ms,
                const DoorEvents *events, void *data);

/* Makes `arrived` follow with this problem, unless it has come. */
void door_give_up(Door *door, const char *problem);

/* After `arrived`: starts the process as the rank that the envoy stands for. */
Process *door_start(Door *door, const Launch *launch, const ProcessEvents *events, void *data);

/* The step that the envoy is part of, as scancel takes it; or NULL. */
const char *door_slurm_step(const Door *door);

/* Returns the problem that a process's end shows with its world, or NULL. The caller frees it. */
char *door_explain(const Door *door, const Exit *exit);

/* Lets the envoy go, and frees the door as the loop runs on. */
void door_close(Door *door);
