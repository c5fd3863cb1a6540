/* base.h - the values that go into the scheduler and come out of it.
 *
 * This room holds what all parts of the scheduler speak in, and no policy. Suites and ranks
 * describe a run, an Event says what has happened, and an Action says what to do about it. task.h
 * adds the values that describe a task and its place, step.h writes actions, and tuning.h has every
 * tuning constant. Nothing here knows the other rooms of the scheduler.
 */
#pragma once

#include "proto/record.pb-c.h"

#include <glib.h>
#include <stdbool.h>

typedef struct {
    uint32_t first, count;
} Range;

typedef struct {
    const Tf__Needs *needs;
    /* What a task needs to run a suspect: a test, or the first load, that may take its node down.
     */
    const Tf__Needs *suspect_needs;
    bool load_is_suspect;
    bool no_split, process_per_test;
    bool process_per_range; /* Each range costs a load, and cannot be given back. */
    uint32_t retries;
    uint64_t timeout_ms; /* For all its tasks' time added up; 0 for none. */

    /* Indices of suites, with the meaning that they have in Tf__Suite. They form no cycle. */
    const uint32_t *after, *prerequisites;
    uint32_t n_after, n_prerequisites;

    uint64_t size_hint;
    uint64_t expected_load_us, expected_tests_us; /* From an earlier run; else 0. */
    uint64_t expected_longest_us, expected_trials_us;
    uint32_t expected_tests;
    uint64_t expected_memory_mb;
} SchedSuite;

/* What the run knows of a test, when its suite is restored or reopened. */
typedef struct {
    bool final;
    uint16_t failed_attempts;
    uint8_t gpus_wanted; /* It skips, or is not collected, with fewer. */
    bool lacked_memory;  /* On a shared GPU. */
} SchedPast;

/* A suite's tests. */
typedef struct {
    uint32_t count;
    const uint32_t *alone;
    uint32_t n_alone;
    const uint32_t *suspects;
    uint32_t n_suspects;
    const uint8_t *gpus_up_to;   /* For each test, 0 if it takes what its suite does; or NULL. */
    const uint32_t *expected_us; /* For each test, 0 if unknown; or NULL. */
} SchedList;

typedef struct {
    uint32_t node; /* Numbered from 0, like ranks. */
    uint32_t slots, gpus, cpus;
    uint64_t node_memory_mb; /* 0 if unknown. */
    /* For each GPU: how many tasks it holds. If NULL, each holds an even share of the slots. */
    const uint32_t *gpu_slots;
    /* What Tf__Needs calls its node and GPUs; or NULL. They must outlive the scheduler. */
    const char *node_name;
    char *const *gpu_names;
} SchedRank;

/* A task that a review asks for. The scheduler gives it a slot, and hears only of its end. */
typedef struct {
    uint32_t gpus; /* This many, */
    bool all_gpus; /* or else all that a rank has. */
    bool alone;    /* On its GPUs. */
} SchedTrial;

typedef enum {
    EVENT_RANK_READY, /* It passed its checks, but for `bad_gpus`. It may have been lost before. */
    EVENT_RANK_LOST,  /* Dead, frozen or unfit, before or after it was ready. */
    EVENT_MEMORY,     /* Its node has run short of memory, or no longer is. */
    EVENT_LOADED,
    EVENT_RESULT,
    EVENT_RETURNED,
    EVENT_ENDED,
    EVENT_TICK,     /* At least five times a second. */
    EVENT_REVIEWED, /* The answer to ACTION_REVIEW. */
} EventKind;

typedef struct {
    EventKind kind;
    int64_t now_ms;
    uint32_t rank; /* For the first three kinds. */
    uint32_t task; /* For the next four. Those of a task that is over are ignored. */
    union {
        struct {
            const uint32_t *bad_gpus;
            uint32_t n_bad_gpus;
        } ready;
        struct {
            bool is_short;
        } memory;
        struct {
            SchedList list; /* Read only if the suite has none yet. */
            bool same_list; /* If not, the suite is split no further. */
            uint64_t load_us;
        } loaded;
        struct {
            const Tf__Attempt *attempt; /* Of any phase. */
            Range covers;
        } result;
        struct {
            const Range *ranges;
            uint32_t n_ranges;
        } returned;
        struct {
            uint64_t peak_mb; /* 0 if unknown. */
        } ended;
        struct {
            uint32_t suite;
            bool passed;
            /* If there is a list, the suite is reopened. The list begins with the tests that the
             * suite had, and `past` has an entry for each. An empty suite is loaded again. */
            const SchedList *list;
            const SchedPast *past;
            /* If there are trials, the suite is reviewed again when they have ended. */
            const SchedTrial *trials;
            uint32_t n_trials;
        } reviewed;
    };
} Event;

typedef enum {
    /* Orders for the worker of `rank`, about `task`. */
    ACTION_START, /* With `suite`, `slot`, `gpus`, `sharers`, `cpus`, `others`, `plain` and `trial`.
                   */
    ACTION_ASSIGN, /* With `range`. */
    ACTION_RECALL,
    ACTION_FINISH,
    ACTION_CANCEL,

    /* Record this event's attempt, with `final`, for each test of `range` in `suite`. Outside
     * Phase TEST the range is empty, and it is recorded once. A result that gets no such action
     * came late, or was a probe of a node or GPU, and is not recorded. */
    ACTION_RECORD,
    /* The tests of `range` in `suite` get a final NOT_RUN attempt, for `reason`; one that failed
     * earlier keeps that failure. An empty range means that the suite ends without a list. */
    ACTION_ABANDON,
    /* The node of `rank`, or its GPU gpus[0], gets no more work, for `reason`. */
    ACTION_DRAIN,
    /* The scheduler has nothing left to do for `suite`, and asks whether it has passed. It starts
     * no task until it has the answer. With `final`, the answer must not reopen the suite, or ask
     * for trials. */
    ACTION_REVIEW,
} ActionKind;

/* Its pointers last until the next step. */
typedef struct {
    ActionKind kind;
    uint32_t rank, task, suite, slot, cpus;
    const uint32_t *gpus; /* Indices among the rank's GPUs. */
    uint32_t n_gpus;
    uint32_t sharers;             /* As in Tf__Start. */
    const struct Booking *others; /* What an MPI job has on its other nodes; see task.h. */
    bool plain;                   /* The task does without the shortcuts TEMPLATE and FRAMEWORK. */
    uint32_t trial; /* Which of the trials of the suite's last review it is, from 1; else 0. */
    Range range;
    bool final;
    const char *reason;
} Action;
