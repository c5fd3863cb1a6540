/* test.h - a test of a run, its attempts, and the tasks that made them. */
#pragma once

#include "proto/journal/journal.h"
#include "proto/message.h"
#include "proto/outcome.h"

/* One load of a suite on a slot. */
typedef struct {
    uint32_t id, suite, rank, slot;
    const char *node;
    const char *const *gpus; /* Ends with NULL. */
    const char *framework;
    int64_t started_at_us, ended_at_us; /* On the run's clock. */
    int64_t load_us;
    uint32_t last_result; /* The serial + 1 of its latest result of a test; else 0. */
    uint8_t purpose;      /* A Tf__Purpose. */
    bool loaded, preloaded, shares_gpu;
    bool ended; /* It was seen to end by itself. */
} RunTask;

/* What every report needs of an attempt. run_details has the rest. */
typedef struct RunAttempt {
    const struct RunAttempt *previous; /* Of the same test, or NULL. */
    const RunTask *task;               /* NULL if nothing ran, and in imported runs. */
    const char *message;               /* Never NULL; nor is `device`. */
    const char *device;
    const char *gist; /* The failure_gist of one that fails; else "". */
    int64_t started_at_us, duration_us;
    JournalPlace place;
    uint32_t serial;   /* Rises in the order of the journal. */
    uint16_t failures; /* As in Tf__Attempt. */
    uint8_t outcome;   /* A Tf__Outcome. */
    uint8_t gpus_wanted;
    uint8_t source;    /* Which journal of a merged run it is from; 0 is the first run. */
    uint8_t shortcuts; /* A set of Tf__Shortcut. */
    bool strict, final, shared_teardown, late_skip; /* As in Tf__Attempt. */
    bool lacked_memory, had_neighbours;             /* Likewise. */
    bool decided; /* It gave its test an outcome, which a later attempt may have replaced. */
} RunAttempt;

/* The trials of a test, since the attempt that gave it its outcome. */
typedef struct {
    const RunAttempt *last; /* Its `previous` leads to the earlier ones. */
    uint8_t
        blamed; /* A Tf__Shortcut. If there is one, the outcome is that of an attempt without it. */
    const char **culprits; /* The names of those in its Tf__Blame, and then NULL; or NULL. */
} RunTrials;

typedef struct {
    const char *name;
    uint64_t fingerprint;          /* As in Tf__TestList, or zero. */
    const RunAttempt *last;        /* NULL until it was tried. */
    const RunAttempt *decisive;    /* The attempt that gave it its outcome, or NULL. */
    RunTrials *trials;             /* NULL if it had none, and blames no shortcut. */
    const Tf__KnownFailure *known; /* The entry that lists it and, if it fails, forgives that. */
    const Tf__KnownFailure *known_otherwise; /* Else one that lists it with another failure. */
    uint16_t attempts;                       /* Without those that only say it was not run. */
    uint8_t outcome;                         /* A Tf__Outcome. */
    uint8_t collected_with_gpus; /* If only a later load collected it: the GPUs of that. */
    uint8_t gpus_up_to;          /* From its TestList. */
    bool fails;                  /* outcome_fails of the decisive attempt. */
    bool final;                  /* No further attempt is due. */
    bool flaky;
    bool passed_on_rerun;
} RunTest;

/* Returns the shortcut without which the test has its outcome, if there is one. */
static inline Tf__Shortcut run_test_blames(const RunTest *test)
{
    return test->trials ? (Tf__Shortcut)test->trials->blamed : TF__SHORTCUT__NO_SHORTCUT;
}
