/* wrap.h - tells whether a log was wrapped to a width, and which of its rows make one line. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    size_t width;      /* 0 if it was not wrapped. */
    bool drops_blanks; /* It was broken between words, with nothing left to show where. */
} Wrap;

/* Judges by the start of the log. */
Wrap wrap_detect(const GString *start);

/* What goes between `line`, of which the last row has `row_bytes`, and the next row: "" or " ",
 * or NULL if that row starts another line. */
const char *wrap_joint(Wrap wrap, const GString *line, size_t row_bytes, const char *next);
