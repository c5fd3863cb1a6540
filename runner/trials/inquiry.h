/* inquiry.h - one suite's tests in doubt, from its first review to its last. */
#pragma once

#include "runner/trials/doubt.h"

typedef struct {
    const RunSuite *suite;
    GArray *doubts;     /* Of Doubt, by rising index. */
    GHashTable *causes; /* Of DoubtCause, by name. */
} Inquiry;

/* Returns NULL if no test of the suite is in doubt. */
Inquiry *inquiry_new(const RunSuite *suite);
void inquiry_free(Inquiry *inquiry);

static inline Doubt *inquiry_doubt(const Inquiry *inquiry, guint i)
{
    return &g_array_index(inquiry->doubts, Doubt, i);
}

/* Returns the tests (uint32_t) whose failures may have caused this one's, in the order in which
 * they ran. The caller frees the array. */
GArray *inquiry_culprits(const Inquiry *inquiry, const Doubt *doubt);
