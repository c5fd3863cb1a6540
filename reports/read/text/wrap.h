/* wrap.h - tells whether a log was wrapped to a width, and which of its rows make one line. */
#pragma once

#include "reports/read/text/clean.h"

#include <stdbool.h>

/* run_test.py lists the 40,000 tests of a suite on one line. */
enum { MAX_LINE_BYTES = 8 << 20 };

/* What the width counts: fold counts bytes, and a terminal letters. Prefixes may have been added
 * before the rows were wrapped, or after. */
typedef enum { WRAP_BYTES, WRAP_LETTERS, WRAP_WITHOUT_PREFIXES } WrapMeasure;

typedef struct {
    size_t width;      /* 0 if it was not wrapped. */
    bool drops_blanks; /* It was broken between words, with nothing left to show where. */
    WrapMeasure measure;
    Cleaner cleaner;
    size_t row_bytes;    /* Of the last row, as they count for the width. */
    size_t prefix_bytes; /* Of its line's first row, and not counted. */
    int rank;            /* Of the last row. */
} Wrap;

/* Judges by the start of the log. */
Wrap wrap_detect(const GString *start);

/* Takes each row in turn, and may clean it. If it continues `line`, it is appended to that, and
 * the result is true. */
bool wrap_join(Wrap *wrap, GString *line, GString *row);
