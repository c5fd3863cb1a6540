/* stream_results.h - holds one stream's results, and tells which suite its lines belong to. */
#pragma once

#include "reports/read/log/process_log.h"

typedef struct {
    Results *results;
    /* The latest process, or NULL. It stays after its closing counts, because run_test.py may name
     * its suite only then. */
    ProcessLog *process;
    char *script;   /* The suite that the last command line ran, or NULL. */
    uint32_t marks; /* Characters that look like unittest's progress, since the last process. */
    bool has_loose_marks; /* A whole line of such characters was seen. */

    /* What run_test.py has said, if this is its output. */
    bool in_run_test;
    bool piped;         /* It prints each process's output whole, so none can be interleaved. */
    char *suite;        /* The suite that it named last, or NULL. */
    bool suite_is_sure; /* If false, other suites may be running too. */
    char *variant;      /* The variant of that suite, or NULL. */
} StreamResults;

StreamResults *stream_results_new(void);
void stream_results_free(StreamResults *stream);

/* Returns the process whose output has not ended yet, or NULL. */
ProcessLog *stream_results_running(const StreamResults *stream);

/* Returns the running process if it is of this framework. Otherwise it ends the latest process
 * and begins a new one. */
ProcessLog *stream_results_ensure_process(StreamResults *stream, LoggedFramework framework);

/* Whether several processes may be writing to the log at once. */
bool stream_results_is_concurrent(const StreamResults *stream);

/* Returns the results of a suite, or those of its variant if one is running. */
ResultSuite *stream_results_suite(StreamResults *stream, const char *name);

/* Moves the latest process's tests, if there is such a process, to the stream's results. */
void stream_results_end_process(StreamResults *stream);
