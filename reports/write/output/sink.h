/* sink.h - where a report goes, and how text gets there without steering a terminal.
 *
 * Every writer prints to a Sink: a file, and whether it takes colour. Text for people goes through
 * the functions here, and JSON through a JsonStream (json_stream.h). Neither knows anything of
 * runs.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *out;
    bool colour;
} Sink;

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_BAD, STYLE_WARNING } Style;

/* Prints a part of a line. Control characters are spelled out, and so are line ends, so that no
 * name or message can forge a line. */
void sink_span(const Sink *sink, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Likewise, and ends the line. */
void sink_line(const Sink *sink, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

void sink_end_line(const Sink *sink);

/* A blank line, and "TITLE (COUNT):". */
void sink_heading(const Sink *sink, Style style, const char *title, uint64_t count);

/* "... and 3 more", if a list has more than were shown. */
void sink_rest(const Sink *sink, uint64_t shown, uint64_t count);

/* Prints text of many lines, each behind `margin`. A negative length means up to the NUL. */
void sink_block(const Sink *sink, const char *margin, const char *text, gssize length);

/* Open and close a file for a report, with an error that names `path`. */
FILE *sink_create_file(const char *path, GError **error);
bool sink_close_file(FILE *out, const char *path, GError **error);

/* mpirun gives its ranks a terminal even when its own output is a file; that does not count. */
bool sink_is_terminal(FILE *stream);

/* Whether it is a terminal, and NO_COLOR is not set. */
bool sink_has_colour(FILE *stream);
