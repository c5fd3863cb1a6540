/* single.h - a suite of one test, which is one process and has the suite's name. */
#pragma once

#include "proto/util/excerpt.h"
#include "worker/task/task.h"

typedef struct {
    Task *task;
    bool loaded, begun;
    Excerpt tail; /* The end of its output. */
} Single;

Single single_new(Task *task);
void single_clear(Single *single);

void single_load(Single *single, const char *framework);

/* For the adapter's `feed`. If it returns true, the test has begun: start its process, or end it.
 */
bool single_begin(Single *single);

void single_output(Single *single, const char *bytes, size_t length);

/* "exited with status 1", and the last line of the output. The caller frees it. */
char *single_describe(const Single *single, const Exit *exit);

/* If the process did not exit by itself, which no rule can turn into a pass, ends the task. */
bool single_died(Single *single, const Exit *exit);

/* Reports the test, and ends the task. */
void single_end(Single *single, Tf__Outcome outcome, const char *message);
