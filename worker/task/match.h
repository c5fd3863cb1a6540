/* match.h - finds the tests of a run's list among those that another process has collected.
 *
 * A name is not always enough. If parameters come from a set of objects, test[box3] has another
 * box in each process. So an adapter may give a test a fingerprint of its parameters, and a test is
 * then found by that. The upper half of a fingerprint is coarse: it leaves out what is often drawn
 * at random, such as floats and temporary paths. A fingerprint of zero is none.
 *
 * A family is the tests whose names differ only in their numbers. Where fingerprints have changed
 * so much that several tests of a family fit equally well, the match is a guess.
 */
#pragma once

#include "proto/message.h"

#define MATCH_NONE UINT32_MAX

typedef struct {
    uint32_t test; /* Its place in the collected list, or MATCH_NONE. */
    bool is_guess;
} Match;

/* Zero if the list has none for this test. */
uint64_t match_fingerprint(const Tf__TestList *list, size_t test);

/* Returns a Match for each name of `wanted`, and none has the test of another. Only `names` and
 * `fingerprints` of the lists are read. The caller frees the array. */
Match *match_lists(const Tf__TestList *wanted, const Tf__TestList *collected);
