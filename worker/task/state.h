/* state.h - what the four parts of a task share.
 *
 *   task.c      its life, its queue, and the worker's orders
 *   process.c   its process and its time limits
 *   results.c   its results, and whom a death is laid on
 *   member.c    its place in an MPI job
 */
#pragma once

#include "proto/util/excerpt.h"
#include "worker/task/orders.h"
#include "worker/task/outbox.h"
#include "worker/task/queue.h"
#include "worker/task/shortcuts.h"

typedef enum {
    TASK_WORKING,
    TASK_TIMED_OUT,  /* Its process is being ended at a limit. The adapter may start another. */
    TASK_CANCELLING, /* The task reads what is left to read, and takes only good results. */
    TASK_ENDING,     /* The task ends with its process, and blames nothing. */
    TASK_OVER,
} TaskStage;

typedef struct Membership Membership;

struct Task {
    const TaskOwner *owner;
    const Adapter *adapter;
    void *shared, *state; /* The adapter's. */
    Outbox *outbox;
    Tf__Start *start;
    char **env;
    char *scratch; /* The folder is made when it is first asked for. */
    int64_t started_us;

    TaskStage stage;
    Queue *queue; /* NULL until the suite is loaded. */
    bool load_failed, told_to_finish, cut_short;

    Process *process;
    uint64_t peak_bytes; /* Of its processes so far. */
    Shortcuts *shortcuts;
    bool process_is_loading; /* The process has yet to list or begin a test. */
    uv_timer_t timer;
    int64_t timer_due_us;
    uint64_t passed_limit_ms;

    Membership *membership; /* From the launch of a member's process to its end. */
    uint32_t jobs_joined;
    bool waits_for_ranks;

    /* What is under way, and since when. */
    uint32_t running; /* The test that is running, or QUEUE_NONE. */
    uint32_t fixture_first, fixture_count;
    bool in_shared_teardown;
    int64_t since_us;
    Excerpt output;
    char *stack;
};

/* Something new is under way: its time starts now. */
void task_restart_clock(Task *task);

/* Takes a process that was started with these events as the task's own. */
extern const ProcessEvents task_process_events;
void task_adopt(Task *task, Process *process);

/* For a member: starts the process once the launcher has come that far. `launch` is complete. */
void task_join_job(Task *task, const Launch *launch);
void task_leave_job(Task *task);

/* As door_explain, if the task is a member. */
char *task_explain_world(const Task *task, const Exit *exit);

/* Has the adapter read all that the process has said so far. */
void task_drain(Task *task);

/* Ends the task as soon as it has no process. */
void task_end(Task *task);

/* Reports a test of the run's list that this task did not collect. */
void task_report_missing(Task *task, uint32_t index);

/* If a `skip` rule names this test of the run's list, or it kills the job step, reports that and
 * returns true. */
bool task_report_left_out(Task *task, uint32_t index);

/* The task's LeftOutFn: the test is missing, disabled, or one of those. */
bool task_leaves_out(uint32_t index, void *data);

/* Fails the load with this message, and ends the task. */
void task_refuse(Task *task, const char *message);
