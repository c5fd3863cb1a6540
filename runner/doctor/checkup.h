/* checkup.h - what doctor has found so far, and what it has to go by.
 *
 * This room looks for what would spoil a run, and runs no test. Once the ranks have answered, each
 * examination adds its findings to a Checkup: nodes.c for what each rank sees, resources.c for what
 * the step has of its job, and work.c for whether that will do for the plan. Every finding names
 * its remedy. The room knows nothing of options.
 */
#pragma once

#include "reports/model/run.h"
#include "runner/coordinator/ranks.h"

typedef struct {
    const Ranks *ranks;
    const Tf__Settings *settings;
    const Tf__Plan *plan;             /* NULL if none could be made. */
    const Tf__Environment *reference; /* NULL if no rank is fit. */
    const char *run_place;            /* The folder in which the run's would be made. */
    bool has_marker;                  /* Rank 0 could write there. */
    const Run *timings;               /* Or NULL. */
    int64_t left_ms;                  /* Until a run would be stopped; negative if never. */

    GString *report; /* The overview and the table. */
    GString *findings;
    unsigned problems;
} Checkup;

void checkup_find(Checkup *checkup, bool is_problem, const char *cure, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Adds a line to the overview, unless `value` is NULL. */
void checkup_field(Checkup *checkup, const char *label, const char *value);

/* A fact of the reference node, or NULL. */
const char *checkup_fact(const Checkup *checkup, const char *key);

/* They may block. */
void examine_nodes(Checkup *checkup);
void examine_resources(Checkup *checkup);
void examine_work(Checkup *checkup);
