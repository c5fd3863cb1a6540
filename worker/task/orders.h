/* orders.h - a task, as its worker sees it. */
#pragma once

#include "worker/mpi/starter.h"
#include "worker/task/adapter.h"

/* What a worker's tasks have in common. It outlives them. */
typedef struct {
    const Host *host;
    const GPtrArray *poison;
    ReplyFn reply;
    /* The task has no process any more, and is freed next. It comes from the loop. */
    void (*ended)(const Tf__TaskEnded *ended, void *data);
    void *data;
    Starters *starters;
} TaskOwner;

/* Begins to load the suite. It takes `env` over. `adapter` may be NULL, which fails the load. */
Task *task_start(const TaskOwner *owner, const Tf__Start *start, char **env, const Adapter *adapter,
                 void *shared);

/* The orders of the same names in proto/talk.proto. */
void task_rename(Task *task, const Tf__Rename *rename);
void task_assign(Task *task, const Tf__Tests *tests);
void task_recall(Task *task);
void task_finish(Task *task);
void task_proceed(Task *task);

/* Reports the tests that have already ended well, and ends the task without blaming any. Only
 * this cuts a task short: one that crashes, times out or is poisoned has come to its own end. */
void task_cancel(Task *task);
