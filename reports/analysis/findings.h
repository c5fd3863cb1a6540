/* findings.h - what a reader should know of a run besides its outcomes.
 *
 * The modules of this room each answer one question about a settled Run, so that every format says
 * the same: findings here, failures grouped in causes.h, the slots' time in usage.h, and the
 * verdict's words in verdict.h. They change nothing and print nothing. Their sentences hold users'
 * text, and so still need escaping.
 */
#pragma once

#include "reports/model/run.h"

typedef struct {
    bool warning;     /* It puts the verdict in doubt, so it must stand out. */
    const char *kind; /* For programs: "gpus_unused". docs/reports.md lists them. */
    char *text;       /* A heading without a full stop. */
    GPtrArray *items; /* Of char *: the lines under it, perhaps none, perhaps thousands. */
} Finding;

/* An array of Finding, warnings first, that frees its items. */
GPtrArray *findings_of(const Run *run);
