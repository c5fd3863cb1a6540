/* regex.h - CMake's regular expressions, searched for in a stream.
 *
 * GRegex would need all of a test's output in memory, and gives up on long output for the common
 * "(.|\n)*". This dialect is small enough to run as an automaton, in one pass and fixed memory.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct CtestRegex CtestRegex;

/* NULL if the pattern is malformed. */
CtestRegex *ctest_regex_new(const char *pattern);
void ctest_regex_free(CtestRegex *regex);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CtestRegex, ctest_regex_free)

void ctest_regex_feed(CtestRegex *regex, const char *bytes, size_t length);

/* Ends the stream, and says whether the pattern was found in it. */
bool ctest_regex_found(CtestRegex *regex);
