/* stream_results.h - the results of one stream of a log, and which suite its lines now belong to.
 */
#pragma once

#include "reports/read/log/process_log.h"

typedef struct {
    Results *results;
    Sitting *sitting; /* The latest, or NULL. It stays once it is closed, for a name may follow. */
    char *script;     /* The suite that the last command line ran, or NULL. */
    uint32_t marks;   /* Characters that look like unittest's progress, since the last sitting. */
    bool dangling;    /* A line of nothing else is among them. */

    /* What run_test.py has said, if this is its output. */
    bool in_runner;
    bool piped;         /* It prints each process's output whole, so none can be interleaved. */
    char *suite;        /* The one that it named last, or NULL. */
    bool suite_is_sure; /* Otherwise it runs others at the same time. */
    char *variant;      /* Of that suite, or NULL. */
} Ledger;

Ledger *ledger_new(void);
void ledger_free(Ledger *ledger);

/* The sitting that is being written, or NULL. */
Sitting *ledger_current(const Ledger *ledger);

/* That sitting if it is the framework's, and otherwise a new one. */
Sitting *ledger_sitting(Ledger *ledger, Framework framework);

/* Whether several processes may be writing to the log at once. */
bool ledger_is_concurrent(const Ledger *ledger);

/* The results of a suite, or of the variant that is running if it is that suite's. */
ResultSuite *ledger_suite(Ledger *ledger, const char *name);

/* Moves the sitting, if there is one, to the results. */
void ledger_settle(Ledger *ledger);
