/* import.h - makes a run out of logs, JUnit XML and environment dumps that other runners left.
 *
 * import_read opens each file with text/, and gives it to junit/ if it is XML and to log/
 * otherwise. Both fill a Results (results/), which holds suites, tests and counts. The Results
 * of all files are merged, and then emitted as the records of a journal, so that every report
 * takes an imported run like a live one. A file that may lack results is "partial", and its run
 * is incomplete. The readers know nothing of run folders, verdicts or reports.
 * docs/reference/import.md has the rules. */
#pragma once

#include "proto/record.pb-c.h"

#include <glib.h>
#include <stdbool.h>

/* Reads the files, of which "-" is standard input and a folder is a tree of XML; `paths` ends with
 * NULL. Then emits the records of a whole run, each borrowed, from Plan to Close. Nothing is
 * emitted if it fails, as it does for a file with no results. */
bool import_read(const char *const *paths, void (*emit)(const Tf__Record *, void *), void *data,
                 GError **error);
