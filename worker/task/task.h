/* task.h - one load of one suite on one slot, as its adapter sees it.
 *
 * The task does what all frameworks share: the environment, the queue of tests, time limits,
 * capped output, unique names, the sample, `skip` rules, poison, the shortcuts of each attempt, and
 * laying a crash on the test that was running. It has one process at a time. Here a test is an
 * index into the names given to task_loaded.
 */
#pragma once

#include "worker/task/adapter.h"

const Tf__Suite *task_suite(const Task *task);
const Tf__Settings *task_settings(const Task *task);
uv_loop_t *task_loop(const Task *task);

/* What the adapter's `set_up` returned. */
void *task_shared(const Task *task);

/* The whole environment of its processes: the slot's variables, and then the suite's. */
const char *const *task_environment(const Task *task);

uint32_t task_count_gpus(const Task *task);

/* Whether it is one rank of an MPI job. Its processes are then started as such. */
bool task_is_member(const Task *task);

/* How the process of a trial ends counts for nothing, so it may end in haste. */
bool task_is_trial(const Task *task);

/* An empty folder that is removed with the task. */
const char *task_scratch(const Task *task);

/* Starts a process in the suite's folder and environment, with /dev/null for input. The adapter's
 * `exited` follows, also if it cannot be started. */
void task_spawn(Task *task, const char *const *argv);

/* Like task_spawn, with more to say. Here `env` only has changes to the task's environment
 * (KEY=VALUE, or KEY to unset), and `cwd` is the suite's unless it is set. */
void task_launch(Task *task, const Launch *launch);

/* Says which of TEMPLATE and FRAMEWORK the current process takes. It starts with neither. */
void task_set_shortcuts(Task *task, uint32_t shortcuts);

/* The suite is loaded. The list is borrowed; names.h says what becomes of its names. */
void task_loaded(Task *task, const Tf__TestList *list, const char *framework);

/* Takes the next test of the queue; false if there is none now. A test that is taken and never
 * begun goes back to the coordinator when the task ends. Untaking, in any order, puts a test back
 * in its old place. A suite that forgoes SPLIT gives none until the task has all its tests. */
bool task_take(Task *task, uint32_t *test);
void task_untake(Task *task, uint32_t test);

/* Whether the queue is empty and will stay so. */
bool task_is_finished(const Task *task);

/* From here on, output and the time limit are this test's. */
void task_test_began(Task *task, uint32_t test);

/* For an adapter that can hold back the test that has begun. If this returns true, do so until its
 * `proceed`, which comes when all ranks of the MPI job are there. */
bool task_wait_for_ranks(Task *task);

void task_output(Task *task, const char *bytes, size_t length);

/* Delivers now, through the adapter's `output` if it has one, all that the process has written. */
void task_drain_output(Task *task);

/* `result` is borrowed. The task adds the command, and the output and times if it has none. A
 * test need not have begun: it then gets the output since the last one ended. */
void task_test_ended(Task *task, uint32_t test, const Tf__Attempt *result);

/* Whether the task is ending its process: at a limit, on an order, or because a failure poisoned
 * it. It then ignores further results. After a limit `exited` follows; otherwise only `free` does.
 * To keep the next test out of a poisoned process, have it wait after each failure, and let it go
 * on only if this is false after task_test_ended. */
bool task_is_stopping(const Task *task);

/* A fixture of these tests is being set up, so a death now is theirs: it is laid on the first one
 * that was taken and has no result, and covers the rest. It holds until a test begins or ends, or
 * until a count of zero. */
void task_fixture_began(Task *task, uint32_t first, uint32_t count);

/* A fixture that tests share is being torn down, so a failure or a death of the running test now
 * has `shared_teardown`. That holds until a test or a fixture begins, or the test ends. */
void task_teardown_began(Task *task);

/* The traceback for a death: call it before task_died. `stack` is borrowed. */
void task_set_stack(Task *task, const char *stack);

/* Reports a fault outside any test: of the load if it is not over, else as "(exit)". */
void task_fault(Task *task, const Tf__Attempt *result);

/* Adds a sentence to the report. */
void task_notice(Task *task, const char *text);

/* Each ends the task. task_died first blames whatever was under way: the load, a test, or the exit.
 * Call them when no process runs. The adapter's `free` follows, never from within them. */
void task_done(Task *task);
void task_died(Task *task, const Exit *exit);
