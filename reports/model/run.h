/* run.h - a run, folded from its records.
 *
 * A Run has suites, a suite has tests, and a test has attempts, each made by a task: one process on
 * one slot. run_apply folds the records in one by one, the same for a live run, a journal and a
 * log. run_settle then counts the outcomes, and asks verdict.h about each suite and the run.
 * merge.c lays reruns over the run that they repeat. Everyone outside this room only reads these
 * structures, and the room knows nothing of how they are shown.
 */
#pragma once

#include "reports/model/test.h"
#include "reports/model/verdict.h"

/* A live run keeps this file beside its journal. Its first line has the time on the run's clock
 * and the time that is left, in milliseconds. Each further one tells of a running test. */
#define BULLETIN_FILE_NAME "bulletin"

typedef struct {
    uint32_t tests;
    uint32_t of[OUTCOME_COUNT]; /* By Tf__Outcome; they add up to `tests`. */
    uint32_t flaky;
    uint32_t failing; /* Tests for which outcome_fails holds, */
    uint32_t known;   /* and those of them that are known failures. */
} Totals;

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
    uint32_t n_listed;    /* How many of them are in its TestList. */
    uint32_t unsampled;   /* How many more it collected, which --sample left out. */
    const char *hash;     /* Of its TestList; NULL while it has none. */
    GArray *alone;        /* Of uint32_t, from its TestList; or NULL. */
    uint32_t seen_result; /* The greatest `last_result` of its tasks that have ended. */
    uint64_t peak_bytes;  /* The memory of its largest process tree; 0 if not known. */

    /* Set by run_settle. */
    Judgement judgement;
    bool end_unseen; /* Its tests have their outcomes, but its process was not seen to end. */
    SuiteState state;
    const char *reason; /* For SUITE_UNLOADED and SUITE_GIVEN_UP; else "". */
    Totals totals;      /* With the tests that an imported log counts but does not name. */
    int64_t test_us;    /* All attempts, added up. */
    int64_t load_us;    /* All loads, added up. */
    const RunAttempt *load_faults; /* The last failed load, if "(load)" does not stand for it. */
    bool passed_on_rerun;          /* It failed in an earlier run of a merged one, and no longer. */
} RunSuite;

/* What a run can tell of itself. One that testfan ran knows all of this, and a log none. The
 * rerun of a log adds `tree` and `machine`. */
typedef struct {
    bool tests;   /* It names every test and suite as a test tree does, with its outcome. */
    bool times;   /* A duration of zero was measured. */
    bool tree;    /* It knows where the tests are, so they can be run again. */
    bool machine; /* Its facts are those that testfan gathers, not those of a pasted dump. */
} RunKnowledge;

typedef struct {
    char *folder;
    Tf__Plan *plan; /* Has `settings`, and each suite its `needs`. */
    RunKnowledge knows;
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
    char **running;             /* If it is live: the tests of its bulletin, or NULL. */
    int64_t left_us;            /* Likewise: the time that is left, if that is above zero. */
    const char *stop_reason;    /* Why that session ended early, if it said; else "". */
    char *damage;               /* What is wrong with the journal, or NULL. */
    int64_t elapsed_us;         /* The latest time on the run's clock. */
    uint64_t n_records;       /* In the journal that it was loaded from; if merged, in the last. */
    uint32_t n_reruns;        /* How many reruns are laid over the first run. */
    GPtrArray *build_changes; /* Of char *: how a rerun's build differs from the one before. */
    GPtrArray *shortfalls;  /* Of char *: suites that ran again with fewer tests than a log had. */
    char *baseline_problem; /* Why a merged run could not be compared, or NULL. */

    /* Set by run_settle. */
    Totals totals;
    Evidence evidence;
    Judgement judgement;

    struct RunFold *fold; /* Private. */
} Run;

/* An empty run, for run_apply. */
Run *run_new(const char *folder);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* Damage after the plan is no error: the run has `damage`, and what came before it. */
Run *load_alone(const char *folder, GError **error);

/* Likewise, with a rerun laid over its parents. The result has the folder, the id and the tolerance
 * of the rerun, and the rest of its plan from the first run. It has no comparison. */
Run *load_with_parents(const char *folder, GError **error);

/* Folds one record in, copying what it keeps. Fails for one that contradicts those before it.
 * A live run has no use for places, and passes zeros. */
bool run_apply(Run *run, const Tf__Record *record, JournalPlace place, GError **error);

/* Computes totals, states and verdicts. More records may be applied afterwards. A run with
 * --fail-on does not pass until run_set_gate has been called too; run_judge calls both. */
void run_settle(Run *run);

/* Says whether the settled run has a finding that --fail-on names. */
void run_set_gate(Run *run, bool closed);

/* Settles one suite of a live run, and returns its verdict. */
Judgement run_review_suite(Run *run, uint32_t index);

/* Whether a settled test needs nothing more: it passed, skipped, or is a known failure. */
bool run_test_passed(const RunTest *test);

/* Whether its last result came from a process that was not seen to end, and that no later process
 * stands for. Such tests run again if their suite is `end_unseen`. */
bool run_test_awaits_end(const RunSuite *suite, const RunTest *test);

/* NULL if there is none. Both take constant time once they have been called. */
const RunSuite *run_find_suite(const Run *run, const char *name);
const RunTest *run_find_test(const Run *run, const RunSuite *suite, const char *name);

/* Whether its scheduler has the durations of an earlier run. */
bool run_has_timings(const Run *run);

/* NULL if the run has no record of it. */
const RunTask *run_find_task(const Run *run, uint32_t id);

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

/* Whether it is one test that failed to clean up after the suites that it runs `after`. */
bool run_suite_failed_as_cleanup(const RunSuite *suite);

/* Whether it is SUITE_UNLOADED or SUITE_GIVEN_UP. */
bool run_suite_uncounted(const RunSuite *suite);

/* Whether it stayed skipped because it wanted more GPUs than it could get. */
bool run_test_lacked_gpus(const RunTest *test);

/* Whether a known failure covers it, though it passed at the first try. */
bool run_test_now_passes(const RunTest *test);

/* The attempts (const RunAttempt *) that end with `last`, the first one first. */
GPtrArray *run_attempts(const RunAttempt *last);

/* The attempt that had decided the test before this one, or NULL. */
const RunAttempt *run_attempt_replaced(const RunAttempt *attempt);

void totals_add_test(Totals *totals, const RunTest *test);
