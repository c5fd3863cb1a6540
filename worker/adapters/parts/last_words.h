/* last_words.h - finds the line of a program's output that best says why it ended. */
#pragma once

#include "proto/util/excerpt.h"

/* That is its last line, but for what MPI and its launchers add when a rank fails. Their own
 * account serves if a rank died of a signal, or if there is nothing else. The caller frees it. */
char *last_words_of(const Excerpt *output);
