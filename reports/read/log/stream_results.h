/* stream_results.h - the results of one stream of a log, and which suite its lines now belong to.
 */
#pragma once

#include "reports/read/log/process_log.h"

typedef struct {
    Results *results;
    ProcessLog
        *process;   /* The latest, or NULL. It stays once it is closed, for a name may follow. */
    char *script;   /* The suite that the last command line ran, or NULL. */
    uint32_t marks; /* Characters that look like unittest's progress, since the last process. */
    bool dangling;  /* A line of nothing else is among them. */

    /* What run_test.py has said, if this is its output. */
    bool in_runner;
    bool piped;         /* It prints each process's output whole, so none can be interleaved. */
    char *suite;        /* The one that it named last, or NULL. */
    bool suite_is_sure; /* Otherwise it runs others at the same time. */
    char *variant;      /* Of that suite, or NULL. */
} StreamResults;

StreamResults *stream_results_new(void);
void stream_results_free(StreamResults *stream);

/* The process that is being written, or NULL. */
ProcessLog *stream_results_current(const StreamResults *stream);

/* That process if it is the framework's, and otherwise a new one. */
ProcessLog *stream_results_process(StreamResults *stream, Framework framework);

/* Whether several processes may be writing to the log at once. */
bool stream_results_is_concurrent(const StreamResults *stream);

/* The results of a suite, or of the variant that is running if it is that suite's. */
ResultSuite *stream_results_suite(StreamResults *stream, const char *name);

/* Moves the process, if there is one, to the results. */
void stream_results_settle(StreamResults *stream);
