/* task.h - one load of one suite on one slot, as its adapter sees it.
 *
 * The task does what all frameworks share: the environment, the queue of tests, time limits,
 * capped output, unique names, poison, and laying a crash on the test that was running. It has one
 * process at a time. Here a test is an index into the names given to task_loaded.
 */
#pragma once

#include "proto/message.h"

typedef struct Task Task;

/* How a process ended. */
typedef struct {
    int status, signal;
    bool timed_out;      /* The task ended it, at a limit. */
    const char *problem; /* Why it could not be started, or NULL. */
} Exit;

const Tf__Suite *task_suite(const Task *task);
const Tf__Settings *task_settings(const Task *task);

/* An empty folder that is removed with the task. */
const char *task_scratch(const Task *task);

/* Starts a process in the suite's folder and environment, with /dev/null for input. The adapter's
 * `exited` follows, also if it cannot be started. */
void task_spawn(Task *task, const char *const *argv);

/* The suite is loaded. Names are borrowed; the task masks addresses, numbers repeats and caps them.
 */
void task_loaded(Task *task, const Tf__TestList *list, const char *framework, bool preloaded);

/* Takes the next test of the queue; false if there is none now. */
bool task_take(Task *task, uint32_t *test);
void task_untake(Task *task, uint32_t test);

/* Whether the queue is empty and will stay so. */
bool task_is_finished(const Task *task);

/* From here on, output and the time limit are this test's. */
void task_test_began(Task *task, uint32_t test);
void task_output(Task *task, const char *bytes, size_t length);

/* `result` is borrowed. The task adds the output, the command, and the times if it has none. */
void task_test_ended(Task *task, uint32_t test, const Tf__Attempt *result);

/* Reports a fault outside any test: of the load if it is not over, else as "(exit)". */
void task_fault(Task *task, const Tf__Attempt *result);

/* Each ends the task. task_died first blames whatever was under way: the load, a test, or the exit.
 */
void task_done(Task *task);
void task_died(Task *task, const Exit *exit);
