/* findings.h - what a reader should know of a run besides its outcomes, in sentences that every
 * format prints. They hold users' text, and so still need escaping. */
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
