/* single.h - a suite of one test, which is one process and has the suite's name. */
#pragma once

#include "worker/task/task.h"

enum { SINGLE_TAIL_BYTES = 512 };

typedef struct {
    Task *task;
    bool loaded, begun;
    char tail[SINGLE_TAIL_BYTES]; /* The end of its output. */
    size_t tail_bytes;
} Single;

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

/* The words as a shell command. The caller frees it. */
char *shell_command(const char *const *words);
