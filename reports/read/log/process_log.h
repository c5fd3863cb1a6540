/* process_log.h - collects the tests and counts that one process of unittest or pytest printed. */
#pragma once

#include "proto/util/excerpt.h"
#include "reports/read/results/results.h"

typedef enum { FRAMEWORK_UNITTEST, FRAMEWORK_PYTEST } LoggedFramework;

typedef enum {
    PYTEST_PROGRESS,
    PYTEST_FAILURES,
    PYTEST_ERRORS,
    PYTEST_RERUNS,
    PYTEST_SUMMARY,
    PYTEST_OTHER,
} PytestSection;

typedef struct {
    ResultSuite *suite;
    ResultTest *test;
} LoggedTest;

/* The traceback and output of a failure. pytest heads them with the test's name, but not its
 * file. */
typedef struct {
    char *suite; /* NULL if the heading does not say. */
    char *name;
    Tf__Outcome outcome;
    bool is_rerun, in_teardown, in_output;
    Excerpt traceback, output;
} FailureDetail;

typedef struct {
    LoggedFramework framework;
    Results *results; /* Its suites are named after files or modules, or "". */
    PytestSection section;

    GArray *running;       /* Of LoggedTest: started, with no outcome yet. The latest is last. */
    Excerpt test_output;   /* What the latest test has printed. */
    FailureDetail *detail; /* The detail that is being read, or NULL. */
    GPtrArray *details;
    GHashTable *failing; /* From a test's name to a GPtrArray of the suites where it failed. */

    uint32_t size;     /* The number of tests that it declares, or 0. */
    uint32_t fixtures; /* Errors of a class or module, which `size` leaves out. */
    uint32_t retries;  /* Retries that its closing counts take for tests. */
    uint32_t
        subfailed;   /* Tests that are listed for a subtest. They may be counted as passed too. */
    uint32_t starts; /* How often its progress has named a test. */
    Counts marks;    /* Its progress, a character for each test. */
    Counts stated;   /* Its closing counts. Until it is `closed`, any that were too low to be. */
    Counts repeats;  /* How often `stated` counts a test twice under one outcome. */
    uint64_t duration_us;
    char *script; /* The likely name of the suite "", or NULL. */

    unsigned writers; /* How many processes write to this log; 0 after its end. */
    bool interleaved; /* Several wrote at once, so no count can be trusted. */
    bool started;     /* Its first line was seen. */
    bool verbose;     /* It names each test as it starts. */
    bool resumed;     /* It takes up the tests of an earlier process. */
    bool closed;      /* Its closing counts were seen. */
    bool stopped;     /* It was interrupted, or died. */
    bool cut_off;     /* pytest has said that it ends early, for whatever reason. */
    bool ran_all;     /* Its progress has reached 100%. */

    /* The state of constructs that span several lines. */
    ResultSuite *marked;     /* The file whose progress goes on. */
    Tf__Attempt *summarised; /* The failure whose summary entry may have more lines. */
    GString *continuation;   /* The lines so far of that entry, or of unittest's verdict. */
    bool has_long_summaries; /* If false, such lines are taken for prose around a paste. */
    unsigned nested;         /* Runs of pytest that are open in a test's captured output. */
    bool awaits_verdict;     /* "Ran N tests" was seen, and "OK" or "FAILED" is due. */
} ProcessLog;

ProcessLog *process_log_new(LoggedFramework framework);
void process_log_free(ProcessLog *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessLog, process_log_free)

/* Returns the test of that name, which is added if it is new. */
LoggedTest process_log_test(ProcessLog *process, const char *suite, const char *name);

/* Notes that the test has begun to run. */
void process_log_start(ProcessLog *process, LoggedTest test);

/* Returns the test that started last and has no outcome, or NULL. */
const LoggedTest *process_log_latest(const ProcessLog *process);

/* Returns how many tests the progress has shown, by name or by a mark. */
uint32_t process_log_count_shown(const ProcessLog *process);

/* Gives the test an outcome. An earlier failure stays, unless the test is `retrying`. Returns
 * the test's attempt if that now has this outcome, or else NULL. */
Tf__Attempt *process_log_report(ProcessLog *process, LoggedTest test, Tf__Outcome outcome);

/* Reports an entry of the list of failures, where a test with subtests may have several. */
Tf__Attempt *process_log_list(ProcessLog *process, LoggedTest test, Tf__Outcome outcome);

/* Reports a failure whose word the test may have printed itself. The test counts as still
 * running, and a pass that is reported next takes the failure back. */
void process_log_suspect(ProcessLog *process, LoggedTest test, Tf__Outcome outcome);

/* Blames the running test, if it is clear which that is, for the end of a process. */
void process_log_fault(ProcessLog *process, Tf__Outcome outcome, const char *message,
                       unsigned signal);

/* The lines between these two calls belong in process->detail. `suite` may be NULL. */
void process_log_begin_detail(ProcessLog *process, const char *suite, const char *name,
                              Tf__Outcome outcome);
void process_log_end_detail(ProcessLog *process);

/* Gives each detail to its test. */
void process_log_attach_details(ProcessLog *process);

/* Adds the tests that were counted but not named. They go to the suite "" unless it is clear
 * whose they are, as it is if the process ran only `one_suite`. */
void process_log_finish(ProcessLog *process, bool one_suite);
