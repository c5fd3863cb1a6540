/* import.h - a run from logs, JUnit XML and environment dumps. docs/import.md has the rules. */
#pragma once

#include "proto/record.pb-c.h"

#include <glib.h>
#include <stdbool.h>

/* Reads the files, of which "-" is standard input and a folder is a tree of XML; `paths` ends with
 * NULL. Then emits the records of a whole run, each borrowed, from Plan to Close. Nothing is
 * emitted if it fails, as it does for a file with no results. */
bool import_read(const char *const *paths, void (*emit)(const Tf__Record *, void *), void *data,
                 GError **error);
