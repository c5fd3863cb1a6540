/* setup.h - runs a fixture's set-up test so that a server which it starts outlives it.
 *
 * A task's processes all end with the task. So the test runs below a process of the worker's, and
 * the task's own only waits for its status, which keeps the task's limits in force.
 */
#pragma once

#include "worker/task/task.h"

typedef struct CtestSetup CtestSetup;
typedef void (*CtestOutput)(void *data, const char *bytes, size_t length);

/* Like task_launch, with the test's output going to `output`. NULL if it cannot be done. */
CtestSetup *ctest_setup_launch(Task *task, const Launch *launch, CtestOutput output, void *data);

/* Delivers the rest of the output, and no more after that. */
void ctest_setup_detach(CtestSetup *setup);

/* Ends what the test has left running. It takes a CtestSetup. */
void ctest_setup_free(void *data);
