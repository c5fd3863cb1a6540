/* estimate.h - how long loads and tests take, from earlier timings and from the run so far. */
#pragma once

#include "runner/sched/base/base.h"

/* How long a suite's tests are expected to take. Every test weighs at least 1. */
typedef struct {
    uint64_t *sums_us; /* Entry i adds up the tests before test i. If NULL, each weighs each_us. */
    uint64_t each_us;
} Weights;

uint64_t weights_of(const Weights *weights, Range range);

typedef struct {
    const SchedSuite *spec;
    uint32_t width;
    bool listed;        /* It has its weights. */
    bool timed;         /* The weights come from an earlier run. */
    bool begun;         /* It has had a task, or needs none. */
    uint64_t load_us;   /* 0 until it has loaded. */
    uint64_t memory_mb; /* The most that one of its tasks has taken, now or earlier; else 0. */
    Weights weights;
} SuiteEstimate;

typedef struct Estimates Estimates;

/* `widths` says for each suite how many slots one of its tasks takes or keeps idle. */
Estimates *estimate_new(const SchedSuite *specs, const uint32_t *widths, uint32_t n_suites);
void estimate_free(Estimates *estimates);

void estimate_note_begun(Estimates *estimates, uint32_t suite);
void estimate_note_list(Estimates *estimates, uint32_t suite, const SchedList *list);
/* The list of a reopened suite may have grown from `old_count`. The old tests keep their weights,
 * since a probe may hold one. An empty list is forgotten, and the next load brings it again. */
void estimate_note_reopened(Estimates *estimates, uint32_t suite, uint32_t old_count,
                            uint32_t count);
void estimate_note_load(Estimates *estimates, uint32_t suite, uint64_t load_us);
void estimate_note_test(Estimates *estimates, uint64_t duration_us);
void estimate_note_memory(Estimates *estimates, uint32_t suite, uint64_t peak_mb);

/* The result stays valid and up to date until estimate_free. */
const SuiteEstimate *estimate_of(const Estimates *estimates, uint32_t suite);
double estimate_load_us(const Estimates *estimates, uint32_t suite);
/* Without timings, a suite may hold a test as long as any that the run has seen. */
double estimate_longest_us(const Estimates *estimates, uint32_t suite);
/* Returns the slot time of the suites that have not begun. */
double estimate_not_begun_us(const Estimates *estimates);
/* Whether there is a result or a timing to go by. */
bool estimate_has_data(const Estimates *estimates);
