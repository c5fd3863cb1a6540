/* markdown.h - reports for a comment on GitHub.
 *
 * A report is rendered onto a Markdown page (page.h), again and again with shorter lists, until it
 * fits a comment. Only the page turns users' text into markup.
 */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

void markdown_write(const Run *run, const Sink *sink);

/* The whole of `testfan diff`. */
void markdown_write_diff(const Tf__Comparison *comparison, const char *new_path, const Sink *sink);
