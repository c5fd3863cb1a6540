/* single.h - a suite of one test, which is one process and has the suite's name.
 *
 * This room holds what the adapters of plain processes share. One loads a Single, begins it when it
 * is fed, and ends it by how the process did; last_words.h finds the message for that. A process
 * that gives several results at its end has answers.h. The room knows no framework.
 */
#pragma once

#include "proto/util/excerpt.h"
#include "worker/task/task.h"

/* Automake began this custom, and Meson follows it. */
enum { STATUS_SKIP = 77, STATUS_HARD_ERROR = 99 };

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

/* "exited with status 1", and the last words of the output. The caller frees it. */
char *single_describe(const Single *single, const Exit *exit);

/* If the process did not exit by itself, which no rule can turn into a pass, ends the task. */
bool single_died(Single *single, const Exit *exit);

/* Reports the test, and ends the task. XPASSED is strict. */
void single_end(Single *single, Tf__Outcome outcome, const char *message);
