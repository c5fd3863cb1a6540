/* warnings.h - the findings that put a verdict in doubt: what testfan cannot vouch for, short of a
 * failure. docs/reference/verdict.md lists them. */
#pragma once

#include "reports/model/run.h"

typedef struct {
    bool warning;     /* It puts the verdict in doubt, so it must stand out. */
    const char *kind; /* For programs: "gpus_unused". */
    char *text;       /* A heading without a full stop. */
    GPtrArray *items; /* Of char *: the lines under it, perhaps thousands. */
} Finding;

#define finding_add(finding, ...) g_ptr_array_add((finding)->items, g_strdup_printf(__VA_ARGS__))

typedef struct {
    const char *name;
    void (*find)(const Run *run, Finding *finding); /* The finding holds if it gets any items. */
} FindingKind;

/* It ends with an entry without a name. */
extern const FindingKind warning_kinds[];

/* Whether the notice is an item of a warning. */
bool warnings_cover_notice(const Run *run, const Tf__Notice *notice);
