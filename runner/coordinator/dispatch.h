/* dispatch.h - the loop that connects the coordinator to the ranks, the recorder and the clock. */
#pragma once

#include "runner/coordinator/ranks.h"
#include "runner/coordinator/recorder.h"
#include "runner/coordinator/sched_input.h"
#include "runner/progress/progress.h"

typedef struct {
    Ranks *ranks;
    Recorder *recorder;
    SchedInput *input;
    Progress *progress;
    const Tf__Environment *reference; /* The build under test. */
    bool list_only;                   /* Load each suite, and run nothing. */
} DispatchParts;

/* Returns whether the run is complete. If not, the ranks have been interrupted, with the reason. */
bool dispatch_run(const DispatchParts *parts);
