/* world.h - runs the real coordinator, scheduler, journal and fold against virtual workers. */
#pragma once

#include "tests/sim/audit.h"
#include "tests/sim/workers.h"

typedef struct {
    Tally tally;
    uint32_t failed, abandoned; /* Tests that fail, and that were not run, as the journal has it. */
    uint32_t sessions;
    WorkerTimes times;
} Summary;

/* Runs sessions until the run is complete. The same scenario and seed give the same history. It
 * aborts, naming the seed, if the audit finds a fault or the run does not end. */
Summary world_run(const Scenario *scenario, uint32_t seed);

/* Like world_run, and gives the caller the run as its journal has it. */
Summary world_run_keeping(const Scenario *scenario, uint32_t seed, Run **kept);

/* One start or resumption of a run, for a test that makes its own plans. */
typedef struct {
    const char *folder;
    const Tf__Plan *plan;    /* NULL to resume the run that is in the folder. */
    uint32_t losses;         /* This many ranks are lost, each within the scenario's span. */
    bool stops;              /* The job is stopped or killed within that span. */
    bool frames_each_record; /* So that the journal can be cut behind any. */

    /* Optional: hears each reply of a rank that is not lost, after the coordinator. The session had
     * added `before` records until it came, and has now added `after`. */
    void (*listen)(const Arrival *arrival, uint32_t before, uint32_t after, void *data);
    void *data;
} SessionSetup;

typedef struct World World;

World *world_new(const Scenario *scenario, uint32_t seed);
void world_free(World *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

/* Returns the run that the session kept in memory, with its verdict. The caller frees it. */
Run *world_session(World *world, const SessionSetup *setup);

/* Removes a folder that holds only a journal. */
void world_remove_run(const char *folder);
