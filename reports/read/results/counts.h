/* counts.h - numbers of tests by outcome, and the ways that logs spell them. */
#pragma once

#include "proto/outcome.h"

typedef struct {
    uint32_t of[OUTCOME_COUNT];
} Counts;

uint32_t counts_total(const Counts *counts);
uint32_t counts_failing(const Counts *counts); /* Unexpected successes apart. */
void counts_add(Counts *counts, const Counts *more);

/* Takes up to `surplus` tests away, those that say least first, and none that failed. */
void counts_trim(Counts *counts, uint32_t surplus);

/* Reads "2 failed, 5 passed, 1 warning" or "7 total tests, failures=2, expected failures=1",
 * wherever it was wrapped. A total, if there is one, goes to *tests. False if no item is known. */
bool counts_parse(const char *text, Counts *counts, uint32_t *tests);

/* Counts as passed those of so many tests that have no other outcome, as unittest implies. */
void counts_imply_passed(Counts *counts, uint32_t tests);
