/* lines.h - the lines of a log as its producer wrote them, however it was saved. */
#pragma once

#include "reports/read/text/clean.h"
#include "reports/read/text/input.h"

/* Reads to the end, in bounded memory: a line of many megabytes comes in pieces. */
void lines_read(Input *input, void (*on_line)(const CleanLine *line, void *data), void *data);
