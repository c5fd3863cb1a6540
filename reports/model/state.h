/* state.h - the private state of a Run, for the files of this room. */
#pragma once

#include "reports/known/known.h"
#include "reports/model/test.h"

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
    GHashTable *by_name;  /* Index + 1 of each listed test; made on first use. */
    bool failed_before;   /* In an earlier run of a merged one. */
    uint32_t last_result; /* The greatest of its tasks'. */
    bool any_ended; /* A task that loaded it was seen to end, in the latest run that listed it. */
    bool end_owed;  /* An earlier run did not see its end, and it has not run again as a whole. */
    uint8_t whole_source; /* The latest journal in which all of it was to run. */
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
    KnownIndex *known;         /* Made on first use. */

    GStringChunk *strings;
    GPtrArray *attempt_blocks;
    GPtrArray *owned; /* The RunTrials of all tests, and their arrays. */
    uint32_t n_attempts;
    uint64_t n_tests; /* Listed or tallied so far. */
} RunFold;
