/* tally.h - the results of one test on the ranks of an MPI job, and the one result that they make.
 */
#pragma once

#include "proto/message.h"

typedef struct {
    uint32_t test, size;
    Tf__Result **results; /* For each rank; NULL until it has one. */
    bool *arrived;        /* For each rank: it has a result, or has come to the test's start. */
    uint32_t n_results;
} Tally;

Tally *tally_new(uint32_t test, uint32_t size);
void tally_free(Tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)

void tally_add(Tally *tally, uint32_t rank, const Tf__Result *result);
uint32_t tally_count_failures(const Tally *tally);

/* Returns the worst of the results so far, which the caller frees. It names its ranks, and has
 * their output before that of the others. `nodes` has an entry for each rank. */
Tf__Result *tally_merge(const Tally *tally, char *const *nodes);

/* Whether the rank's process has ended in this attempt. */
bool attempt_is_death(const Tf__Attempt *attempt);

/* Whether it was killed as a launcher kills the rest of a job, once one rank has failed. */
bool attempt_is_consequence(const Tf__Attempt *attempt);
