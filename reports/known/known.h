/* known.h - failures that a site has accepted, and the file that lists them.
 *
 * An entry lists a test or a glob of tests, perhaps only on some hardware, and records the failure
 * that it covers. The file is read once, into the settings, so that a run keeps the entries that it
 * was judged by. A KnownIndex then finds the entry that covers a test's failure. This room knows
 * nothing of runs: the model asks it. docs/reference/comparing.md has the file's format.
 */
#pragma once

#include "reports/failure/failure.h"

/* Adds the file's entries to settings->known_failures. An error names the file and line. An
 * entry without a reason gets its message as one. */
bool known_load(const char *path, Tf__Settings *settings, GError **error);

/* Likewise for a text, which `path` names in errors. */
bool known_parse(const char *text, size_t bytes, const char *path, Tf__Settings *settings,
                 GError **error);

/* The line, without its end, that reads back as this entry. The caller frees it. */
char *known_line(const Tf__KnownFailure *entry);

/* Whether the entry has wildcards. */
bool known_is_glob(const Tf__KnownFailure *entry);

/* The entries of a run, arranged to be looked up. It borrows the settings, and the run's array of
 * Tf__Environment. */
typedef struct KnownIndex KnownIndex;
KnownIndex *known_index_new(const Tf__Settings *settings, const GPtrArray *environments);
void known_index_free(KnownIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownIndex, known_index_free)

/* An entry that lists the test and covers the failure, or NULL. A name wins over a glob, and
 * otherwise the first does. If `failure` is NULL, it is enough to list the test. If `node` is NULL,
 * a condition may hold on any node of the run. */
const Tf__KnownFailure *known_index_find(KnownIndex *index, const char *suite, const char *test,
                                         const char *node, const Failure *failure);
