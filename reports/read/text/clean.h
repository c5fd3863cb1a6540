/* clean.h - takes off a line what terminals, CI systems, launchers and mail put on it. */
#pragma once

#include <glib.h>

/* The state that is kept from one line to the next. It is all zeros at the start of a file. */
typedef struct {
    unsigned quote_depth;
} LineCleaner;

typedef struct {
    const char *text;     /* With its indentation. */
    int rank;             /* From a launcher's label, or -1. */
    const char *labelled; /* The text with that label, which may have been a part of it. */
} CleanLine;

/* Drops invisible characters and trailing blanks in place, and passes over the prefixes. The result
 * points into `line`. */
CleanLine clean_line(LineCleaner *cleaner, char *line, size_t length);
