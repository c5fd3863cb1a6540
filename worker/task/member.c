/* member.c - a task that is one rank of an MPI job. Each of its processes is a job of its own. */
#include "worker/task/state.h"
#include "worker/task/task.h"

#include <fcntl.h>
#include <unistd.h>

/* What is to be started once the envoy has come. */
struct Membership {
    Door *door;
    char **argv, **env;
    char *cwd;
    int fds[PROCESS_MAX_FDS];
    size_t n_fds;
};

bool task_is_member(const Task *task)
{
    return task->start->member != NULL;
}

void task_leave_job(Task *task)
{
    g_autofree Membership *membership = g_steal_pointer(&task->membership);
    if (!membership)
        return;
    starters_forget_door(task->owner->starters, membership->door);
    door_close(membership->door);
    for (size_t i = 0; i < membership->n_fds; i++)
        close(membership->fds[i]);
    g_strfreev(membership->argv);
    g_strfreev(membership->env);
    g_free(membership->cwd);
}

static void on_arrived(void *data, const char *problem)
{
    Task *task = data;
    Membership *membership = task->membership;
    if (problem) {
        task_died(task, &(Exit){.problem = problem});
        return;
    }
    Launch launch = {.argv = (const char *const *)membership->argv,
                     .env = (const char *const *)membership->env,
                     .cwd = membership->cwd,
                     .fds = membership->fds,
                     .n_fds = membership->n_fds};
    task_adopt(task, door_start(membership->door, &launch, &task_process_events, task));
}

static void on_left(void *data)
{
    Task *task = data;
    process_stop(task->process);
}

void task_join_job(Task *task, const Launch *launch)
{
    static const DoorEvents events = {on_arrived, on_left};
    const Tf__Member *member = task->start->member;
    g_autofree char *job = g_strdup_printf("%s-%u", member->job, ++task->jobs_joined);
    Membership *membership = task->membership = g_new(Membership, 1);
    *membership = (Membership){.door = door_open(task_loop(task), job, member,
                                                 task_suite(task)->load_timeout_ms, &events, task),
                               .argv = g_strdupv((char **)launch->argv),
                               .env = g_strdupv((char **)launch->env),
                               .cwd = g_strdup(launch->cwd),
                               .n_fds = launch->n_fds};
    for (size_t i = 0; i < launch->n_fds; i++)
        membership->fds[i] = fcntl(launch->fds[i], F_DUPFD_CLOEXEC, 0);
    if (member->rank == 0)
        starters_start(task->owner->starters, job, task->start, task->env, membership->door);
}

char *task_explain_world(const Task *task, const Exit *exit)
{
    return task->membership ? door_explain(task->membership->door, exit) : NULL;
}

bool task_wait_for_ranks(Task *task)
{
    if (!task_is_member(task) || task->running == QUEUE_NONE || task_is_stopping(task))
        return false;
    Tf__Range range = TF__RANGE__INIT;
    range.first = queue_index(task->queue, task->running);
    range.count = 1;
    Tf__Tests tests = TF__TESTS__INIT;
    tests.task = task->start->task;
    tests.ranges = (Tf__Range *[]){&range};
    tests.n_ranges = 1;
    outbox_send(task->outbox, REPLY(WAITING, waiting, &tests));
    return task->waits_for_ranks = true;
}

void task_proceed(Task *task)
{
    if (!task->waits_for_ranks || task_is_stopping(task))
        return;
    task->waits_for_ranks = false;
    task_restart_clock(task);
    task->adapter->proceed(task->state);
}
