/* findings.h - what a reader should know of a run besides its outcomes.
 *
 * The modules of this room each answer one question about a settled Run, so that every format says
 * the same: findings here, the slots' time in usage.h, and the
 * verdict's words in conclusion.h. They change nothing and print nothing. Their sentences hold
 * users' text, and so still need escaping.
 */
#pragma once

#include "reports/analysis/warnings.h"

/* An array of Finding, warnings first, that frees its items. */
GPtrArray *findings_of(const Run *run);

typedef enum {
    FINDINGS_WARNINGS,
    FINDINGS_REFUSED, /* Those that --fail-on names. */
} FindingChoice;

/* Returns the kinds of the run's findings, as an array of static strings. */
GPtrArray *findings_kinds(const Run *run, FindingChoice choice);

/* Fails, with the list of kinds, unless --fail-on can take the name. */
bool findings_check_kind(const char *name, GError **error);
