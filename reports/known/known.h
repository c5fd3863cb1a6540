/* known.h - failures that a site has accepted, and the file that lists them.
 *
 * docs/nightly.md has the file's format.
 */
#pragma once

#include "reports/model/run.h"

/* Adds the file's entries to settings->known_failures. An error names the file and line. */
bool known_load(const char *path, Tf__Settings *settings, GError **error);

/* Likewise for a text, which `path` names in errors. */
bool known_parse(const char *text, size_t bytes, const char *path, Tf__Settings *settings,
                 GError **error);

/* The line, without its end, that reads back as this entry. The caller frees it. */
char *known_line(const Tf__KnownFailure *entry);

/* Sets `known` in each test that an entry of the run's settings covers, on the node where it ran.
 * Nothing covers "(load)", since nobody knows what it hides. */
void known_mark(Run *run);

/* Whether an entry covers the test though it passed at the first try. */
bool known_now_passes(const RunTest *test);

/* The entries, globs aside, that name a test which the run would have if it existed: mistyped,
 * renamed or removed. An array of strings that frees them. */
GPtrArray *known_stale(const Run *run);

/* The entries of a run, arranged to be looked up. It borrows the run. */
typedef struct KnownIndex KnownIndex;
KnownIndex *known_index_new(const Run *run);
void known_index_free(KnownIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownIndex, known_index_free)

/* The entry that covers the test, or NULL. A name wins over a glob, and otherwise the first does.
 * If `node` is NULL, a condition may hold on any node of the run. */
const Tf__KnownFailure *known_index_find(KnownIndex *index, const char *suite, const char *test,
                                         const char *node);
