/* page.h - GitHub's Markdown, sized for a comment, in which users' text stays text. */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

typedef struct {
    GString *text;
    size_t max_rows; /* Of any one list. */
} Markdown;

/* Calls `render`, with fewer and fewer rows until the result fits a comment, and prints that. */
void markdown_fit(void (*render)(Markdown *page, const void *subject), const void *subject,
                  const Sink *sink);

/* Appends `format`, which is markup, with these replaced:
 *   %t  a string, as text     %c  a string, as code     %n  a size_t, as a count
 * A string is cut to a few lines' worth, and cannot become markup, a mention or a link. */
void markdown_add(Markdown *page, const char *format, ...);

/* Appends a list item that names a test, with a remark unless that is empty. */
void markdown_add_test(Markdown *page, const char *suite, const char *name, const char *remark);

/* Opens a folded section. */
void markdown_open(Markdown *page, bool unfolded, const char *title, size_t count);
void markdown_close(Markdown *page);

/* Ends a list or table of `count` rows, saying how many were left out. */
void markdown_end_rows(Markdown *page, size_t count);

const char *markdown_verdict_sign(Verdict verdict);
