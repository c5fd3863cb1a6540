/* adapter.h - the functions through which a task drives one test framework. */
#pragma once

#include "proto/message.h"
#include "worker/process/process.h"

typedef struct Task Task;

/* A worker, as its adapters see it. All of it lasts until their `close`. */
typedef struct {
    uv_loop_t *loop;
    const Tf__Setup *setup;
    const char *scratch;    /* A folder on the node, which is removed with the worker. */
    const char *const *env; /* That of an ordinary task in the first slot. */
} Host;

typedef struct {
    const char *name; /* As in Tf__Suite.adapter. */

    /* Planning, on rank 0. Both may block, on a thread of their own. `claims` says whether a PATH
     * is this adapter's; `discover` adds its suites, exclusions and warnings to the plan. The
     * Python adapter is also given a NULL path, once, for the settings' modules. */
    bool (*claims)(const char *path);
    bool (*discover)(const char *path, Tf__Plan *plan, GError **error);

    /* Optional, once for each worker, while rank 0 may still be planning. What `set_up` returns is
     * task_shared. `close` comes after the last `free`, and ends what the adapter started. */
    void *(*set_up)(const Host *host);
    void (*close)(void *shared);
    /* Optional: a command that checks the build under test, or NULL; the worker frees it. If the
     * plan has a suite of this adapter, the command runs once for each GPU, which alone it sees, or
     * once if there is none. To descriptor 3 it writes
     *     {"environment": {"facts": [{"key": "k", "value": "v", "identity": true}]}, "problem": ""}
     * A problem, or any end but status 0, makes that GPU unfit, or the rank if it has none. */
    char **(*probe)(void *shared);
    /* Optional: a template to fork the probe from in this environment, or NULL. If that cannot
     * start it, it is started afresh. */
    Process *(*probe_template)(void *shared, const char *const *env);

    /* At a time limit the process first gets this signal, if any, to dump its stack. */
    int stack_signal;
    /* Optional, before that: gather what ending the process would destroy. */
    void (*before_limit)(void *state);

    /* Running. `open` begins to load the suite, and returns the state that the others get. */
    void *(*open)(Task *task);
    /* The task has more tests to take, or has been told to finish. */
    void (*feed)(void *state);
    /* Only after task_wait_for_ranks: let the test run. */
    void (*proceed)(void *state);
    /* Optional: whether the adapter reports this test without giving it to any process. */
    bool (*is_disabled)(void *state, uint32_t test);
    /* Optional: give back, with task_untake, the tests that were taken and have not begun. */
    void (*recall)(void *state);
    /* Optional: read now what the process has said on the adapter's own descriptors. It comes
     * before a time limit is judged, before `exited`, and before the worker closes. */
    void (*drain)(void *state);
    /* Optional: the process wrote this. Pass what belongs to the tests on to task_output. */
    void (*output)(void *state, const char *bytes, size_t length);
    /* The process and all its descendants are gone, and its output has been delivered. Spawn the
     * next one, wait for `feed`, or call task_done or task_died. */
    void (*exited)(void *state, const Exit *exit);
    /* A shell command, without the folder and variables, that runs the test alone; NULL for the
     * whole suite. The caller frees it. */
    char *(*command)(void *state, const char *test);
    /* No process runs any more. It comes without `exited` if the task is cancelled or poisoned. */
    void (*free)(void *state);
} Adapter;
