/* excerpt.h - the head and tail of a text of any length, and the exception in a traceback. */
#pragma once

#include <glib.h>

/* All zeros is an empty one. */
typedef struct {
    GString *text;
    size_t cut_bytes;
} Excerpt;

void excerpt_add(Excerpt *excerpt, const char *text, size_t bytes);
void excerpt_add_line(Excerpt *excerpt, const char *line);

/* The text, without blank lines around it, of about LIMIT_TRACEBACK_BYTES at most. The caller
 * frees it, and the excerpt is empty again. */
char *excerpt_take(Excerpt *excerpt);
void excerpt_clear(Excerpt *excerpt);

/* The whole text of the last exception in a traceback of Python's or of pytest's; NULL if it shows
 * none. The caller frees it. */
char *excerpt_exception(const char *traceback);
