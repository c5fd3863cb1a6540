/* order.h - the tests that a trial runs, and their order. */
#pragma once

#include "reports/model/run.h"
#include "runner/sched/base/base.h"

typedef struct TrialOrder TrialOrder;

TrialOrder *order_new(const RunSuite *suite);
void order_free(TrialOrder *order);

void order_add(TrialOrder *order, uint32_t test);

/* Adds a test that runs before those of the other calls. */
void order_add_culprit(TrialOrder *order, uint32_t test);

/* Adds the tests that precede this one in the suite or else in its class, if all that were added
 * would then take no more than `most_us`. Tests that fail are left out, so that the process stays
 * clean. Call it with rising tests. Returns whether they fit. */
bool order_add_earlier(TrialOrder *order, uint32_t test, int64_t most_us);

/* Returns how long the tests took when they last ran. */
int64_t order_us(const TrialOrder *order);

/* Whether one of the tests must be alone on its GPUs. */
bool order_has_alone(const TrialOrder *order);

/* Returns the tests as an array of Range, which the caller frees. */
GArray *order_ranges(const TrialOrder *order, bool backwards);
