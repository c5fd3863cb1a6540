/* run.h - a run, folded from its records. Everyone but the fold only reads these structures. */
#pragma once

#include "proto/journal/journal.h"
#include "proto/message.h"
#include "proto/outcome.h"

typedef enum { VERDICT_PASSED, VERDICT_FAILED, VERDICT_INCOMPLETE } Verdict;

typedef struct {
    uint32_t tests;
    uint32_t of[OUTCOME_COUNT]; /* By Tf__Outcome; they add up to `tests`. */
    uint32_t flaky;
    uint32_t failing; /* Tests for which outcome_fails holds, */
    uint32_t known;   /* and those of them that are known failures. */
} Totals;

/* One load of a suite on a slot. */
typedef struct {
    uint32_t id, suite, rank, slot;
    const char *node;
    const char *const *gpus; /* Ends with NULL. */
    const char *framework;
    int64_t started_at_us, ended_at_us; /* On the run's clock. */
    int64_t load_us;
    bool preloaded;
} RunTask;

/* What every report needs of an attempt. run_details has the rest. */
typedef struct RunAttempt {
    const struct RunAttempt *previous; /* Of the same test, or NULL. */
    const RunTask *task;               /* NULL if nothing ran, and in imported runs. */
    const char *message;               /* Never NULL; nor is `device`. */
    const char *device;
    int64_t started_at_us, duration_us;
    JournalPlace place;
    uint32_t serial; /* Rises in the order of the journal. */
    uint8_t outcome; /* A Tf__Outcome. */
    uint8_t gpus_wanted;
    uint8_t source; /* Which journal of a merged run it is from; 0 is the first run. */
    bool strict;
} RunAttempt;

typedef struct {
    const char *name;
    const RunAttempt *last;        /* NULL until it was tried. */
    const RunAttempt *decisive;    /* The attempt that gave it its outcome, or NULL. */
    const Tf__KnownFailure *known; /* The entry that covers it, whether or not it failed. */
    uint16_t attempts;             /* Without those that only say it was not run. */
    uint8_t outcome;               /* A Tf__Outcome. */
    bool fails;                    /* outcome_fails of the decisive attempt. */
    bool final;                    /* No further attempt is due. */
    bool flaky;
    bool passed_on_rerun;
} RunTest;

typedef enum {
    SUITE_PENDING,  /* It has tests to go, or has not been loaded yet. */
    SUITE_COUNTED,  /* Every test has its outcome. */
    SUITE_UNLOADED, /* It could not be loaded, and has the one test "(load)". */
    SUITE_GIVEN_UP, /* It ended with tests not run or, in a log, failed without counts. */
} SuiteState;

typedef struct {
    const Tf__Suite *spec;
    const char *name;
    RunTest *tests; /* In collected order; then "(load)" or "(exit)", once settled. */
    uint32_t n_tests;
    uint32_t n_listed; /* How many of them are in its TestList. */
    const char *hash;  /* Of its TestList; NULL while it has none. */
    GArray *alone;     /* Of uint32_t, from its TestList; or NULL. */

    /* Set by run_settle. */
    SuiteState state;
    const char *reason; /* For SUITE_UNLOADED and SUITE_GIVEN_UP; else "". */
    Totals totals;      /* With the tests that an imported log counts but does not name. */
    int64_t test_us;    /* All attempts, added up. */
    int64_t load_us;    /* All loads, added up. */
    const RunAttempt *load_faults; /* The last failed load, if "(load)" does not stand for it. */
    bool passed_on_rerun;          /* It failed in an earlier run of a merged one, and no longer. */
} RunSuite;

typedef struct {
    char *folder;
    Tf__Plan *plan; /* Has `settings`, and each suite its `needs`. */
    RunSuite *suites;
    uint32_t n_suites;
    GPtrArray *sessions;        /* Of Tf__Session. */
    GPtrArray *environments;    /* Of Tf__Environment: the latest of each node. */
    GPtrArray *tasks;           /* Of RunTask, by rising id. */
    GPtrArray *notices;         /* Of Tf__Notice. */
    Tf__Comparison *comparison; /* With the baseline, or NULL. */
    bool complete;              /* Its last session ended with nothing left to do. */
    bool resumable;             /* It is not complete, and `resume` can go on with it. */
    bool live;                  /* It is still being written; only run_watch looks. */
    const char *stop_reason;    /* Why that session ended early, if it said; else "". */
    char *damage;               /* What is wrong with the journal, or NULL. */
    int64_t elapsed_us;         /* The latest time on the run's clock. */
    uint32_t n_reruns;          /* How many reruns are laid over the first run. */

    /* Set by run_settle. */
    Totals totals;
    Verdict verdict;

    struct RunFold *fold; /* Private. */
} Run;

/* An empty run, for run_apply. */
Run *run_new(const char *folder);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* Folds one record in, copying what it keeps. Fails for one that contradicts those before it.
 * A live run has no use for places, and passes zeros. */
bool run_apply(Run *run, const Tf__Record *record, JournalPlace place, GError **error);

/* Computes totals, states and the verdict. More records may be applied afterwards. */
void run_settle(Run *run);

/* Folds and settles a journal. Damage after the plan is no error: the run has `damage`, what came
 * before it, and is incomplete. */
Run *run_load(const char *folder, GError **error);

/* Likewise, with a rerun laid over its parents. The result has the folder, the id and the tolerance
 * of the rerun, and the rest of its plan from the first run. */
Run *run_load_merged(const char *folder, GError **error);

/* Either of the two, for a reader that wants to know whether the run is `live`. */
Run *run_watch(const char *folder, bool merged, GError **error);

/* NULL if there is none. Both take constant time once they have been called. */
const RunSuite *run_find_suite(const Run *run, const char *name);
const RunTest *run_find_test(const Run *run, const RunSuite *suite, const char *name);

/* The facts of the node, or NULL. */
const Tf__Environment *run_find_environment(const Run *run, const char *node);

/* Reads the whole attempt, with traceback, output and command, from the journal. The caller frees
 * it. If it cannot be read, it has only what `attempt` has. */
Tf__Attempt *run_details(const Run *run, const RunAttempt *attempt);

/* The folder of the run that made the attempt, which in a merged run may be a parent. */
const char *run_source_folder(const Run *run, const RunAttempt *attempt);

/* The tests (const RunTest *) that ran before the attempt in its process, in order. */
GPtrArray *run_predecessors(const RunSuite *suite, const RunAttempt *attempt);

/* Whether a test of it fails, known failures included, or it could not be counted. */
bool run_suite_failed(const RunSuite *suite);

/* Whether it is SUITE_UNLOADED or SUITE_GIVEN_UP. */
bool run_suite_uncounted(const RunSuite *suite);

/* Whether it stayed skipped because it wanted more GPUs than it could get. */
bool run_test_lacked_gpus(const RunTest *test);

/* The attempts (const RunAttempt *) that end with `last`, the first one first. */
GPtrArray *run_attempts(const RunAttempt *last);

void totals_add_test(Totals *totals, const RunTest *test);

/* "passed", "failed" or "incomplete". */
const char *verdict_name(Verdict verdict);
