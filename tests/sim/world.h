/* world.h - runs the real scheduler against virtual workers, on a virtual clock. */
#pragma once

#include "tests/sim/audit.h"

typedef struct {
    Tally tally;
    uint32_t sessions;
    uint64_t end_us;
    uint64_t load_us, test_us; /* Of all slots. */
    uint64_t starved_us;       /* Loaded tasks waited this long between two tests. */
} Summary;

/* Runs sessions until every test has its final outcome. The same scenario and seed give the same
 * history. It aborts, naming the seed, if the audit finds a fault or the run does not end. */
Summary world_run(const Scenario *scenario, uint32_t seed);
