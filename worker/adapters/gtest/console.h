/* console.h - a binary's output, held until its events say which test it belongs to.
 *
 * The process waits for nobody, so its output may be several tests ahead. GoogleTest's own lines,
 * such as "[ RUN      ] Suite.Test", show where to cut it.
 */
#pragma once

#include "worker/task/task.h"

#define MARK_RUN "[ RUN      ] "
#define MARK_OK "[       OK ] "
#define MARK_FAILED "[  FAILED  ] "
#define MARK_SKIPPED "[  SKIPPED ] "

typedef struct {
    Task *task;
    GString *text;
    size_t passed_bytes;            /* Of `text`, which the task has. */
    const char *test;               /* The test that runs, or NULL. */
    bool said_failed, said_skipped; /* Of that test, in what the task has. */
} GtestConsole;

/* Passes the output on through the line with this mark for the test, if it is held. */
void gtest_console_pass_mark(GtestConsole *console, const char *mark, const char *test);

/* Passes on what is held of the first `length` bytes of `text`, and forgets what was passed. With
 * `whole_lines`, a last line that may yet become a mark stays. */
void gtest_console_flush(GtestConsole *console, size_t length, bool whole_lines);
