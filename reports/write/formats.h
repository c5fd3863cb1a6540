/* formats.h - the ways to write a run. The caller checks `out` for errors. */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

typedef struct {
    const char *name;
    void (*write)(const Run *run, const Sink *sink);
} Format;

/* NULL, with an error that lists the formats, if there is no such one. */
const Format *format_find(const char *name, GError **error);

void table_write(const Run *run, const Sink *sink);
void easybuild4_write(const Run *run, const Sink *sink);
void easybuild5_write(const Run *run, const Sink *sink);
void json_write(const Run *run, const Sink *sink);
void junit_write(const Run *run, const Sink *sink);
void markdown_write(const Run *run, const Sink *sink);
void html_write(const Run *run, const Sink *sink);
void trace_write(const Run *run, const Sink *sink);

/* How far the run is, and its verdict: the end of the table. */
void status_write(const Run *run, const Sink *sink);

/* One test at length: its attempts, traceback, output, node, and how to reproduce it. */
void detail_write(const Run *run, const RunSuite *suite, const RunTest *test, const Sink *sink);

/* The first line of that: its name and outcome. */
void detail_write_title(const RunSuite *suite, const RunTest *test, const Sink *sink);

/* Writes the files that stand beside the journal, each whole or not at all: summary.txt,
 * results.json, report.html and the summary that `history` reads. */
bool formats_write_folder(const Run *run, GError **error);

/* Open and close a file for a report, with an error that names `path`. */
FILE *formats_create(const char *path, GError **error);
bool formats_close(FILE *out, const char *path, GError **error);
