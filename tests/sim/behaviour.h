/* behaviour.h - how a virtual test ends, given its process and what has run there. */
#pragma once

#include "tests/sim/scenario.h"
#include "worker/task/shortcuts.h"

typedef struct {
    const Tf__Start *start;
    Shortcuts *shortcuts; /* NULL unless the scenario has trials. */
    bool hides_gpus;
    uint32_t tests_run;
    bool ran_first, spoilt;
    bool ended; /* By its last test. */
} VirtualProcess;

/* `start` must outlive the process. */
VirtualProcess behaviour_start_process(const Scenario *scenario, uint32_t rank,
                                       const Tf__Start *start);
void behaviour_end_process(VirtualProcess *process);

/* Returns the attempt at the test with this index, without its times. */
Tf__Attempt behaviour_run_test(VirtualProcess *process, Behaviour behaviour, uint32_t index,
                               bool first_time);
