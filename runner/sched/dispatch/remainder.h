/* remainder.h - when the run will end, for those who watch it. */
#pragma once

#include "runner/sched/dispatch/batches.h"

/* Returns the floor of a forecast for the work that is left: its slot time shared among the slots,
 * or else its longest part that they cannot share. It is negative while there is nothing to go by.
 * This looks at every suite, so the scheduler's own choices use batches_left_ms. */
int64_t remainder_ms(const Batches *batches, BatchInputs in, int64_t now_ms);
