/* process.c - a task's process and its time limits. */
#include "proto/util/awake.h"
#include "worker/process/environment.h"
#include "worker/task/state.h"
#include "worker/task/task.h"

enum {
    /* Outside tests a framework formats failures, collects garbage and unloads its libraries. A
     * short limit for tests is not meant for that. */
    MIN_BETWEEN_TESTS_MS = 5000,
    STACK_DUMP_MS = 500,
};

static uint64_t first_set(uint64_t a, uint64_t b)
{
    return a ? a : b;
}

/* Returns the time limit of what the task is doing now, or zero if there is none. */
static uint64_t limit_ms(const Task *task)
{
    const Tf__Suite *suite = task_suite(task);
    uint64_t test_ms = first_set(suite->timeout_ms, task_settings(task)->timeout_ms);
    uint64_t load_ms = first_set(suite->load_timeout_ms, task_settings(task)->load_timeout_ms);
    uint64_t between_ms = test_ms ? MAX(test_ms, MIN_BETWEEN_TESTS_MS) : 0;
    if (task->running != QUEUE_NONE)
        return task->waits_for_ranks ? 0 : test_ms;
    if (!task->queue || task->process_is_loading)
        return load_ms;
    if (queue_waiting(task->queue) + queue_taken(task->queue) > 0)
        return between_ms;
    if (!task->told_to_finish)
        return 0;
    /* A thread that keeps a process from exiting should not cost as much as the longest test. */
    uint64_t exit_ms = load_ms ? MAX(load_ms, MIN_BETWEEN_TESTS_MS) : between_ms;
    return MIN(first_set(between_ms, exit_ms), exit_ms);
}

static void on_limit(uv_timer_t *timer);

/* The timer is moved only to make it earlier. One that fires too early is set again, so a quick
 * test costs no more than a look at the clock. */
static void watch_limit(Task *task)
{
    uint64_t limit = task->process && task->stage == TASK_WORKING ? limit_ms(task) : 0;
    int64_t due_us = task->since_us + (int64_t)limit * 1000;
    if (!limit || (uv_is_active((uv_handle_t *)&task->timer) && task->timer_due_us <= due_us))
        return;
    int64_t left_us = MAX(due_us - awake_us(), 0);
    task->timer_due_us = due_us;
    uv_timer_start(&task->timer, on_limit, (uint64_t)left_us / 1000 + 1, 0);
}

void task_restart_clock(Task *task)
{
    task->since_us = awake_us();
    watch_limit(task);
}

void task_drain_output(Task *task)
{
    if (task->process)
        process_drain(task->process);
}

void task_drain(Task *task)
{
    if (task->adapter->drain)
        task->adapter->drain(task->state);
    task_drain_output(task);
}

static void on_stack_dumped(uv_timer_t *timer)
{
    Task *task = timer->data;
    process_stop(task->process);
}

static void on_limit(uv_timer_t *timer)
{
    Task *task = timer->data;
    task_drain(task);
    uint64_t limit = limit_ms(task);
    if (task->stage != TASK_WORKING || !limit ||
        awake_us() < task->since_us + (int64_t)limit * 1000) {
        watch_limit(task);
        return;
    }
    if (task->adapter->before_limit)
        task->adapter->before_limit(task->state);
    task->stage = TASK_TIMED_OUT;
    task->passed_limit_ms = limit;
    int signal = task->adapter->stack_signal;
    if (signal)
        process_signal(task->process, signal);
    uv_timer_start(timer, on_stack_dumped, signal ? STACK_DUMP_MS : 0, 0);
}

static void on_output(void *data, const char *bytes, size_t length)
{
    Task *task = data;
    if (task->adapter->output)
        task->adapter->output(task->state, bytes, length);
    else
        task_output(task, bytes, length);
}

static void on_exited(void *data, const Exit *how)
{
    Task *task = data;
    task_drain(task);
    task->process = NULL;
    task->peak_bytes = MAX(task->peak_bytes, how->peak_bytes);
    uv_timer_stop(&task->timer);
    g_autofree char *wrong_world = task_explain_world(task, how);
    task_leave_job(task);
    if (task->stage == TASK_ENDING) {
        task_end(task);
        return;
    }
    Exit exit = *how;
    exit.timed_out = task->stage == TASK_TIMED_OUT;
    task->stage = TASK_WORKING;
    outbox_note_exit(task->outbox, &exit);
    if (wrong_world)
        task_died(task, &(Exit){.problem = wrong_world});
    else
        task->adapter->exited(task->state, &exit);
}

const ProcessEvents task_process_events = {.output = on_output, .exited = on_exited};

void task_adopt(Task *task, Process *process)
{
    task->process = process;
    task_restart_clock(task);
}

void task_launch(Task *task, const Launch *launch)
{
    if (task_is_stopping(task))
        return;
    g_assert(!task->process);
    g_auto(GStrv) env = environment_change(g_strdupv(task->env), launch->env,
                                           launch->env ? g_strv_length((char **)launch->env) : 0);
    Launch whole = *launch;
    whole.env = (const char *const *)env;
    if (!whole.cwd || !*whole.cwd)
        whole.cwd = task_suite(task)->cwd;
    task->process_is_loading = true;
    shortcuts_start_process(task->shortcuts);
    g_clear_pointer(&task->stack, g_free);
    if (!task->queue) /* Only the last try at loading counts. */
        excerpt_clear(&task->output);
    if (task_is_member(task))
        task_join_job(task, &whole);
    else
        task_adopt(task, process_start(task_loop(task), &whole, &task_process_events, task));
}

void task_spawn(Task *task, const char *const *argv)
{
    task_launch(task, &(Launch){.argv = argv});
}
