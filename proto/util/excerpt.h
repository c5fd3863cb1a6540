/* excerpt.h - keeps the head and the tail of a stream of any length, in bounded memory. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* An excerpt that is all zeros is empty, and its text fits in LIMIT_TRACEBACK_BYTES. */
typedef struct {
    size_t head_bytes, tail_bytes; /* How much of each end is kept. */
    GString *text;                 /* NULL until something is added. */
    uint64_t cut_bytes;            /* Dropped so far, right after the head. */
} Excerpt;

/* An empty excerpt for the output of a test. */
Excerpt excerpt_for_output(void);

/* An empty excerpt that keeps only the end of the stream. */
Excerpt excerpt_for_tail(size_t tail_bytes);

/* Empties the excerpt and frees its memory. It can be used again. */
void excerpt_clear(Excerpt *excerpt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Excerpt, excerpt_clear)

void excerpt_add(Excerpt *excerpt, const char *bytes, size_t length);
void excerpt_add_line(Excerpt *excerpt, const char *line);

/* Returns the head and the tail, with a line between them that says how much was cut. An excerpt
 * without a head has no such line. The caller frees the result, as with the functions below. */
GString *excerpt_text(const Excerpt *excerpt);

/* Returns that text without the blank lines around it, and empties the excerpt. */
char *excerpt_take(Excerpt *excerpt);

/* Returns the last line that is not blank, made printable, or "". */
char *excerpt_last_line(const Excerpt *excerpt);
