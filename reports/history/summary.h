/* summary.h - the little that `history` needs of a run, kept in a file beside its journal.
 *
 * Folding a large journal takes a tenth of a second, and a year has 365. The file is only a cache:
 * one that is absent, damaged or older than the journal is passed over.
 */
#pragma once

#include "reports/model/run.h"

#define DIGEST_FILE_NAME "digest"

/* A test that fails or is flaky. */
typedef struct {
    const char *suite, *name, *message;
    bool fails, known;
} DigestTest;

typedef struct {
    Verdict verdict;
    Totals totals;
    int64_t elapsed_us;
    bool damaged;
    GArray *tests;            /* Of DigestTest. */
    GHashTable *whole_suites; /* The names of those in which no other test fails or went untried. */

    GVariant *packed; /* Holds the strings. */
} Digest;

/* Writes the file for a run that was loaded from its journal as that now is. */
bool digest_write(const Run *run, GError **error);

/* From the file if it is good, else from the journal. It writes nothing. */
Digest *digest_load(const char *folder, GError **error);
void digest_free(Digest *digest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, digest_free)
