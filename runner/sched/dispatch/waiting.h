/* waiting.h - batches that wait for a slot, in the order in which they get one.
 *
 * Batches with the same demand share a queue. When its first cannot be placed, none can, so a
 * hundred thousand suites behind one lock cost one look.
 */
#pragma once

#include "runner/sched/base/task.h"

/* The first of these gets a slot first. */
typedef enum { TIER_PROBE, TIER_BEGUN, TIER_HARD_TO_PLACE, TIER_ORDINARY, TIER_LAST } Tier;

/* What a batch waits for, and how urgently. */
typedef struct {
    struct Batch *batch;
    const Demand *demand; /* From waiting_intern. */
    const SchedSuite *spec;
    uint32_t suite;
    uint32_t width; /* From booking_width. */
    Tier tier;
    bool holds_up_others; /* It is a probe, or other suites wait for its suite. */
    uint64_t serial;      /* Among equals, the lower goes first. */
} SlotRequest;

typedef struct Waiting Waiting;

Waiting *waiting_new(void);
void waiting_free(Waiting *waiting);

/* Returns a copy that lasts until waiting_free. Equal demands get the same copy, and the functions
 * below take no other. */
const Demand *waiting_intern(Waiting *waiting, const Demand *demand);

/* The request must not change until it is removed, by the handle that is returned. */
GSequenceIter *waiting_add(Waiting *waiting, const SlotRequest *request);
void waiting_remove(Waiting *waiting, GSequenceIter *handle);
/* Returns how many requests have ever been added. */
uint64_t waiting_arrivals(const Waiting *waiting);

const SlotRequest *waiting_first(const Waiting *waiting); /* NULL if there is none. */
/* Hides the demand's queue from waiting_first, until it changes or all are unblocked. Returns how
 * long the queue has been in want of a place since it last got one. */
int64_t waiting_block(Waiting *waiting, const Demand *demand, int64_t now_ms);
void waiting_unblock_all(Waiting *waiting);

/* These count the live tasks that have the demand. */
void waiting_count_task(const Demand *demand, int sign);
bool waiting_has_tasks(const Demand *demand);
