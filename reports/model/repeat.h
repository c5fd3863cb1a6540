/* repeat.h - what a rerun stands for, and what it makes up for. */
#pragma once

#include "reports/model/run.h"

/* A suite of the rerun. */
typedef struct {
    uint32_t index; /* In the merged run, */
    GArray *tests;  /* and so are these, of uint32_t; NULL until it lists its tests. */
    bool whole;     /* Else only some of its tests run again. */
} Repeated;

/* Whether the sample or the options for the frameworks may select fewer tests than they did. */
bool repeat_is_filtered(const Tf__Settings *before, const Tf__Settings *now);

bool repeat_has_suite(const Tf__Plan *plan, const char *name);

/* Whether the rerun has the suites that this one cleans up after, if it failed at that. */
bool repeat_has_fixture_users(const Run *run, const Tf__Plan *rerun, const RunSuite *suite);

/* Whether the rerun may have left out other variants of its suite `again`. */
bool repeat_may_lack_variants(const Tf__Plan *rerun, const Tf__Suite *again);

/* Whether the suite `again` of the rerun's plan runs all that `before` was to run. */
bool repeat_is_whole(const Run *run, const Tf__Suite *before, const Tf__Plan *rerun,
                     const Tf__Suite *again);

/* Whether the name is one that a log gives to a fixture that failed, which no load collects. */
bool repeat_is_fixture(const char *name);

/* Once all records of the rerun are in, clears the faults of the suite that belong to no test, and
 * what a log said of it, if the rerun has shown that they are gone. */
void repeat_conclude(Run *run, const Repeated *repeated);

/* These add to run->build_changes what differs between the rerun and the runs before it. */
void repeat_compare_sources(Run *run, const Tf__Plan *rerun);
void repeat_compare_build(Run *run, const Tf__Environment *before, const Tf__Environment *now);
