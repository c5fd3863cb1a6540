/* trial.h - one process that runs tests in doubt again. */
#pragma once

#include "runner/sched/base/base.h"

typedef struct {
    Tf__Purpose purpose;
    uint32_t shortcuts; /* The set of those that it may take. */
    SchedTrial needs;
    GArray *ranges;       /* Of Range: its tests, in the order in which they run. */
    GHashTable *subjects; /* The indices of those whose results are still wanted. */
} Trial;
