/* lines.h - gives the lines of a log as its producer wrote them, however the log was saved.
 *
 * This room undoes what happened to a text on its way here. input.h unpacks and decodes a file
 * into blocks. lines_read splits those into lines, and clean.h takes colour codes, time stamps
 * and rank labels off each: the result is a "clean line". line_ends.h splits a line again if the
 * log has lost its line ends. pattern.h and exception.h help readers to search text. Nothing
 * here knows of suites, tests or results. */
#pragma once

#include "reports/read/text/clean.h"
#include "reports/read/text/input.h"

/* Reads to the end, in bounded memory: a line of many megabytes comes in pieces. */
void lines_read(Input *input, void (*on_line)(const CleanLine *line, void *data), void *data);
