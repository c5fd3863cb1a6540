/* diff.h - a comparison of two runs, as text and as JSON.
 *
 * `testfan diff` prints the whole. The reports of a run with a baseline use the parts, so that both
 * speak alike. What counts as a change is decided in reports/compare.
 */
#pragma once

#include "reports/compare/compare.h"
#include "reports/write/output/json_stream.h"
#include "reports/write/output/sink.h"

/* After a blank line, with at most `max_rows` rows; nothing if the list is empty. */
void diff_write_list(const ChangeList *list, const Sink *sink, size_t max_rows);

/* Likewise, what changed in the environment; then the notes. */
void diff_write_circumstances(const Tf__Comparison *comparison, const Sink *sink, size_t max_rows);

/* The whole of `testfan diff`, for a terminal. */
void diff_write_table(const Tf__Comparison *comparison, const char *new_path, const Sink *sink);

/* As one object, the member `key` of another or, with NULL, the whole document. */
void diff_write_json(const Tf__Comparison *comparison, JsonStream *json, const char *key);

/* "2 regressions" or "No regression", which the caller frees. */
char *diff_conclusion(const Tf__Comparison *comparison);
