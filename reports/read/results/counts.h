/* counts.h - numbers of tests by outcome, and the ways that logs spell them. */
#pragma once

#include "proto/outcome.h"

typedef struct {
    uint32_t of[OUTCOME_COUNT];
} Counts;

uint32_t counts_total(const Counts *counts);
uint32_t counts_failing(const Counts *counts); /* Without unexpected successes. */
void counts_add(Counts *counts, const Counts *more);

/* Removes up to `surplus` tests: first those without an outcome, and never one that failed. */
void counts_trim(Counts *counts, uint32_t surplus);

/* Reads "2 failed, 5 passed, 1 warning" or "7 total tests, failures=2, expected failures=1". A
 * total goes to *tests, unless that is NULL. Returns false if no item is known. */
bool counts_parse(const char *text, Counts *counts, uint32_t *tests);

/* Adds passes until there are `tests` in all, since unittest counts only the other outcomes. */
void counts_imply_passed(Counts *counts, uint32_t tests);
