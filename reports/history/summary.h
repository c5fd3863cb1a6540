/* summary.h - the little that `history` needs of a run, kept in a file beside its journal.
 *
 * Folding a large journal takes a tenth of a second, and a year has 365. The file is only a cache:
 * one that is absent, damaged or older than the journal is passed over.
 */
#pragma once

#include "reports/model/run.h"

#define SUMMARY_FILE_NAME "digest"

/* A test that fails or is flaky. */
typedef struct {
    const char *suite, *name, *message;
    bool fails, known;
} SummaryTest;

typedef struct {
    Verdict verdict;
    Totals totals;
    int64_t elapsed_us;
    bool damaged;
    GArray *tests;            /* Of SummaryTest. */
    GHashTable *whole_suites; /* The names of those in which no other test fails or went untried. */

    GVariant *packed; /* Holds the strings. */
} Summary;

/* Writes the file for a run that was loaded from its journal as that now is. */
bool summary_write(const Run *run, GError **error);

/* From the file if it is good, else from the journal. It writes nothing. */
Summary *summary_load(const char *folder, GError **error);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)
