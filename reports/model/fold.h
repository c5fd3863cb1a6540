/* fold.h - what the files that build a Run share, and nobody else sees. */
#pragma once

#include "reports/model/run.h"

/* RunAttempt.source has eight bits. */
enum { MAX_SOURCES = 256 };

/* What a log counts beyond the tests that it names. */
typedef struct {
    Tf__Tally *tally; /* Or NULL. */

    /* By Tf__Outcome, from the tally. A rerun changes the outcomes of named tests, so this is
     * fixed before one is laid over the run. */
    int64_t of[OUTCOME_COUNT];
} Unnamed;

typedef struct {
    RunTest load, exit; /* The faults of its processes. */
    Unnamed unnamed;
    GHashTable *by_name; /* Index + 1 of each listed test; made on first use. */
    bool failed_before;  /* In an earlier run of a merged one. */
} SuiteFold;

typedef struct {
    char *folder;
    JournalReader *reader; /* For run_details; opened on first use. */
} Source;

typedef struct RunFold {
    SuiteFold *suites;         /* Beside Run.suites. */
    GHashTable *suite_by_name; /* Index + 1; made on first use. */
    GHashTable *node_index;    /* Index + 1 in Run.environments. */
    GArray *sources;           /* Of Source: each journal that was folded in. */
    Unnamed unnamed;           /* Beyond all suites. */

    GStringChunk *strings;
    GPtrArray *attempt_blocks;
    uint32_t n_attempts;
    uint64_t n_tests; /* Listed or tallied so far. */
} RunFold;

/* Makes Run.suites as long as the plan's list, which has grown. */
void fold_adopt_suites(Run *run);

void fold_rename_suite(Run *run, uint32_t index, const char *name);

/* Gives the suite this many listed tests. Those beyond the old ones are blank. */
bool fold_resize_tests(Run *run, RunSuite *suite, size_t count, GError **error);

/* Whether every test of the suite has had its last attempt. */
bool fold_suite_finished(const Run *run, const RunSuite *suite);

/* Takes a record that it may change. */
typedef bool (*FoldStep)(void *context, Tf__Record *record, JournalPlace place, GError **error);

/* Hands each record of the folder's journal to `step`. Fails if there is no plan to be had; damage
 * after the plan goes to run->damage. */
bool fold_journal(Run *run, const char *folder, FoldStep step, void *context, GError **error);
