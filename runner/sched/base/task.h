/* task.h - the values that describe a task: what it asks for, and where it runs. */
#pragma once

#include "runner/sched/base/base.h"

/* A component is what a failure can be blamed on: a node, or one GPU. They are numbered from 1. */
enum { NO_COMPONENT = 0 };

/* Which demands a component meets. */
typedef enum {
    TRUST_PAUSED = -2, /* Only its probes. */
    TRUST_FAILING,     /* All, but those that avoid some component go elsewhere if they can. */
    TRUST_FULL,
} Trust;

/* Stands for a suite's load where a test's index is expected. */
#define LOAD_AS_TEST UINT32_MAX

/* What one task needs, and where it may run. */
typedef struct {
    const Tf__Needs *needs;
    uint32_t gpus;         /* At least this many, whatever `needs` says. */
    uint32_t gpus_up_to;   /* If set, it lowers that of `needs`. */
    bool all_gpus;         /* As many as its rank has, whatever `needs` says. */
    bool alone;            /* Alone on its GPUs, whatever `needs` says. */
    bool suspect;          /* `needs` are the suite's for a suspect. */
    uint32_t size_class;   /* Large suites wait apart, so that they hold up no small one. */
    uint32_t only_on;      /* If set, the task is a probe of this component, and is not recorded. */
    const uint32_t *avoid; /* Components to keep as far from as the cluster allows. */
    uint32_t n_avoid;
} Demand;

typedef struct Booking {
    const Demand *demand;
    uint32_t rank, slot, cpus;
    uint32_t *gpus, n_gpus;
    uint32_t sharers; /* As in Action. */
    uint64_t memory_mb;
    uint32_t component; /* Its GPU if it has just one, and otherwise its node. */

    /* For an MPI job. */
    GArray *more_slots;   /* Of uint32_t, or NULL. */
    struct Booking *next; /* What it has on another node. */
} Booking;

/* One load of one suite on one slot. Nothing here changes between the task's start and its end. */
typedef struct {
    uint32_t id, suite;
    Booking booking;
    bool plain;          /* As in Action. */
    uint32_t trial;      /* As in Action. */
    struct Batch *batch; /* The tests that it works on. */
    struct Lease *lease; /* Those of them that it holds. */
} SchedTask;

/* Returns how many slots a task takes on each of its nodes. */
static inline uint32_t needs_slots(const Tf__Needs *needs)
{
    return needs->ranks ? (needs->ranks - 1) / MAX(needs->nodes, 1) + 1 : 1;
}

static inline bool sched_task_is_probe(const SchedTask *task)
{
    return task->booking.demand->only_on != NO_COMPONENT;
}
