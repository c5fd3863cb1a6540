/* formats.h - the ways to write a run.
 *
 * A format is a function from a Run to a Sink, and each room below has a family of them. A writer
 * prints what the model and the analysis say: it decides no outcome and no verdict, and never asks
 * where a run came from. Names and messages are users' text, so each goes through
 * proto/util/text.h and then through the format's own escaping. The caller checks `out` for errors.
 */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

#define FORMAT_NAMES                                                                               \
    "table (default), easybuild4, easybuild5, excluded-tests, skip-rules, ctest, json, junit, "    \
    "markdown, html or trace"

typedef struct {
    const char *name;
    void (*write)(const Run *run, const Sink *sink);
} Format;

/* NULL, with an error that lists the formats, if there is no such one. */
const Format *format_find(const char *name, GError **error);

/* Writes the files that stand beside the journal, each whole or not at all: summary.txt,
 * results.json, report.html and the summary that `history` reads. */
bool formats_write_folder(const Run *run, GError **error);
