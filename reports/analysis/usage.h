/* usage.h - how the slots spent their time, and what kept the run from being shorter. */
#pragma once

#include "reports/model/run.h"

/* A slot that did some work. Sessions and reruns that use the same one share its lane. */
typedef struct {
    const char *node;
    uint32_t rank, slot;
    GPtrArray *tasks; /* Of const RunTask, in order. */
} Lane;

/* An array of Lane, by node, rank and slot, that frees its items and borrows from the run. */
GArray *usage_lanes(const Run *run);

typedef struct {
    uint64_t slots; /* The most that a session had. */
    double busy;    /* The share of all slot time in which a suite's process ran, */
    double loading; /* in which it loaded, */
    double testing; /* and in which a test ran. */
    /* "tests", "loading", "long_test", "gpus", "serial_suite", "start" or "tail". */
    const char *bound;
    char *busy_sentence;  /* "8 slots were busy 93% of 4m12s: 80% testing, 11% loading." */
    char *bound_sentence; /* "The run was bounded by..." */
} Usage;

/* NULL if the run has no timeline, as an imported one has not. */
Usage *usage_new(const Run *run);
void usage_free(Usage *usage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Usage, usage_free)
