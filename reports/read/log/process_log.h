/* process_log.h - what one process of unittest or pytest printed, squared with its closing counts.
 */
#pragma once

#include "proto/util/excerpt.h"
#include "reports/read/results/results.h"

typedef enum { FRAMEWORK_UNITTEST, FRAMEWORK_PYTEST } Framework;

typedef enum {
    SECTION_PROGRESS,
    SECTION_FAILURES,
    SECTION_ERRORS,
    SECTION_RERUNS,
    SECTION_SUMMARY,
    SECTION_OTHER,
} PytestSection;

typedef struct {
    ResultSuite *suite;
    ResultTest *test;
} LoggedTest;

/* A failure at length. pytest heads it with the test's name, but not its file. */
typedef struct {
    char *suite; /* NULL if the heading does not say. */
    char *name;
    Tf__Outcome outcome;
    bool is_rerun, in_teardown, in_output;
    Excerpt traceback, output;
} Detail;

typedef struct {
    Framework framework;
    Results *results; /* Its suites are named after files or modules, or "". */
    PytestSection section;

    GArray *running; /* Of LoggedTest: started, with no outcome yet. The latest is last. */
    Excerpt noise;   /* What was printed since the latest started. */
    Detail *detail;  /* The one being read, or NULL. */
    GPtrArray *details;
    GHashTable *failing; /* From a test's name to a GPtrArray of the suites where it failed. */

    uint32_t size;     /* How many tests it says that it has, or 0. */
    uint32_t fixtures; /* Entries that are errors of a class or module, and not among those. */
    uint32_t retries;  /* Tries that it counts as tests. */
    Counts marks;      /* Its progress, a character for each test. */
    Counts stated;     /* Its closing counts. */
    Counts repeats;    /* How often these count a test again under the same outcome. */
    uint64_t duration_us;
    char *script; /* The suite that "" seems to be, or NULL. */

    unsigned sessions; /* How many processes are still writing into it. */
    bool mixed;        /* Several did so at once, so no count can be trusted. */
    bool started;      /* Its first line was seen. */
    bool verbose;      /* It names each test as it starts. */
    bool resumed;      /* It takes up the tests of an earlier process. */
    bool closed;       /* Its closing counts were seen. */
    bool stopped;      /* It was interrupted, or died. */
    bool cut_off;      /* pytest has said that it ends early, for whatever reason. */
    bool ran_all;      /* Its progress has reached 100%. */

    /* Where a reader is in a construct of several lines. */
    ResultSuite *marked;     /* The file whose progress goes on. */
    Tf__Attempt *summed;     /* The failure whose summary may go on, */
    GString *continuation;   /* and the lines that would do so. */
    bool has_long_summaries; /* Otherwise such lines are more likely the prose of a paste. */
    unsigned nested;         /* Sessions that a test's captured output has opened. */
    bool awaits_verdict;     /* unittest has said how many tests ran. */
} ProcessLog;

ProcessLog *process_log_new(Framework framework);
void process_log_free(ProcessLog *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessLog, process_log_free)

LoggedTest process_log_test(ProcessLog *process, const char *suite, const char *name);
void process_log_start(ProcessLog *process, LoggedTest test);

/* The test that started last and has no outcome, or NULL. */
const LoggedTest *process_log_latest(const ProcessLog *process);

/* How many tests its progress has shown, by name or by a mark. */
uint32_t process_log_count_shown(const ProcessLog *process);

/* A failure stands against later reports, unless the test is `retrying`. Returns the attempt if it
 * now has this outcome, or else NULL. */
Tf__Attempt *process_log_report(ProcessLog *process, LoggedTest test, Tf__Outcome outcome);

/* Likewise, for an entry in the list of failures, where a test with subtests may have several. */
Tf__Attempt *process_log_list(ProcessLog *process, LoggedTest test, Tf__Outcome outcome);

/* Likewise, for a failure that the test may have printed itself. It is still running, and a pass
 * that is reported next takes the failure back. */
void process_log_suspect(ProcessLog *process, LoggedTest test, Tf__Outcome outcome);

/* Blames the running test, if it is clear which that is, for the end of a process. */
void process_log_fault(ProcessLog *process, Tf__Outcome outcome, const char *message,
                       unsigned signal);

void process_log_begin_detail(ProcessLog *process, const char *suite, const char *name,
                              Tf__Outcome outcome);
void process_log_end_detail(ProcessLog *process);

/* Gives each detail to its test. */
void process_log_attach_details(ProcessLog *process);

/* Turns the counts into unnamed tests. They go to the suite "" unless it is clear whose they are,
 * as it is if the process is known to be of `one_suite`. */
void process_log_finish(ProcessLog *process, bool one_suite);
