/* line_ends.h - finds the lines again in a log whose line ends were lost. */
#pragma once

#include <stdbool.h>

/* Calls `on_line` once with an ordinary line, and once for each piece of one that shows the marks
 * of several. Only the lines that readers look for are restored; what is between them stays one.
 * Returns whether it split the line. */
bool line_ends_restore(const char *line, void (*on_line)(const char *line, void *data), void *data);
