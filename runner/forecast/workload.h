/* workload.h - what the suites and tests of a recorded run cost, and how they ended. */
#pragma once

#include "reports/model/run.h"

typedef struct {
    const RunSuite *recorded;
    uint32_t n_tests;           /* The recorded list, and then any that the run does not name. */
    const RunAttempt *bad_load; /* If set, the suite does not load, and fails in this way. */
    uint32_t shortcuts;         /* Those of SHORTCUTS_OF_PROCESS that its processes took. */
    int64_t load_us, exit_us;   /* What a process costs before its first test and after its last. */
    int64_t plain_load_us;      /* A load without those shortcuts. */
    int64_t between_us;         /* What a test costs besides its own duration. */
    double scale;       /* Below 1 if the durations add up to more than the processes took. */
    int64_t unknown_us; /* The duration of a test that has none recorded. */
} WorkloadSuite;

typedef struct {
    const Run *run;
    WorkloadSuite *suites; /* In the order of the run's. */
    int64_t start_us;      /* From the launch to the first task. */
    int64_t end_us;        /* From the last task to the verdict. */

    /* Totals, with each test once. */
    uint64_t measured_tests, guessed_tests;
    uint32_t guessed_suites; /* These never listed their tests, so their sizes are guessed too. */
    double measured_us, guessed_us;
} Workload;

/* The settled run must outlive the result. What it did not measure is guessed from the rest. Fails
 * if that would be more than half of the time. */
Workload *workload_new(const Run *run, GError **error);
void workload_free(Workload *workload);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workload, workload_free)

/* The conditions of one execution of a test. */
typedef struct {
    uint32_t test;
    uint32_t earlier; /* How often it has run outside trials, without lacking means. */
    uint32_t gpus;
    bool shares_gpu;
    Tf__Purpose purpose;
} Occasion;

typedef struct {
    int64_t us;             /* Without `between_us`. */
    const RunAttempt *like; /* The recorded attempt whose outcome it has. NULL stands for a pass. */
} Execution;

/* Whether the attempt, which may be NULL, ended for want of GPUs or of a whole GPU's memory. */
bool workload_lacked_means(const RunAttempt *attempt);

/* A test goes through its recorded attempts in order, and then repeats the last. But one that
 * lacked means is repeated whenever they are lacking, and only then. */
Execution workload_execute(const WorkloadSuite *suite, Occasion occasion);
