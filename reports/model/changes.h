/* changes.h - the lists of a recorded comparison, and which of them are regressions. */
#pragma once

#include "proto/record.pb-c.h"

#include <stdbool.h>

/* New failures, missing tests and newly skipped tests, added up. */
size_t changes_regressions(const Tf__Comparison *comparison);

/* One list of a comparison, for those who show them all. */
typedef struct {
    const char *key;        /* "new_failures" */
    const char *title;      /* "New failures" */
    const char *one, *many; /* After a count: "new failure", "new failures". */
    bool regression;
    Tf__Comparison__Change *const *changes;
    size_t count;
} ChangeList;

enum { CHANGE_LISTS = 9 };

/* The lists are in the order in which to read them. */
ChangeList changes_list(const Tf__Comparison *comparison, int index);
