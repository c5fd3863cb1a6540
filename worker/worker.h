/* worker.h - runs tests on one rank, as rank 0 orders.
 *
 * A worker takes the orders of proto/talk.proto and sends the replies. It has slots, each of which
 * runs one task at a time; a task is one load of a suite, and the tests that then run in it.
 * It answers the order `greeting` with a description of the node (hello.h), so that rank 0 can
 * share it out. The order `setup` gives the worker its share, and `check` has it find out whether
 * it is fit for the plan (check.h). Then `start` begins a task, `assign` gives it tests, and
 * `finish` or `cancel` ends it. worker_close comes last.
 *
 * The rooms below do the work: node/ knows the hardware, process/ starts and ends processes, task/
 * accounts for each test, adapters/ knows the frameworks, mpi/ serves tests that use MPI, and
 * agent/ runs inside Python. A worker does not know MPI or the journal, and never decides what runs
 * next or what is tried again. */
#pragma once

#include "proto/message.h"

#include <uv.h>

typedef struct Worker Worker;

/* `reply` must not call the worker. */
Worker *worker_new(uv_loop_t *loop, ReplyFn reply, void *data);

/* Takes the orders about its node and its tasks. One for a task that has ended is ignored. */
void worker_obey(Worker *worker, const Tf__Order *order);

/* Sends the results of tests that had already ended well, and then nothing more: tests that are cut
 * short are not blamed. Ends every process, removes the scratch folder, and frees the worker as the
 * loop runs on. */
void worker_close(Worker *worker);
