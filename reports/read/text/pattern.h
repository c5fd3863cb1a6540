/* pattern.h - regular expressions that cost nothing on the lines that they are not meant for. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Define one as a static variable, with PATTERN. The expression is tried only on a text that holds
 * the guard or, if the guard starts with ^, begins with the rest of it. It sees only the first
 * few kilobytes, which bounds its backtracking. */
typedef struct {
    const char *guard;
    const char *source;
    GRegex *regex;
} Pattern;
#define PATTERN(guard, source)                                                                     \
    {                                                                                              \
        guard, source, NULL                                                                        \
    }

/* For a character class: the bytes of a word in any script, and those of a suite's name. */
#define WORD_BYTES "\\w\\x80-\\xff"
#define SUITE_BYTES WORD_BYTES "/.+@-"

/* The groups of a match, from 0; one that took no part is "". NULL if there is no match. Hold the
 * result in a g_auto(GStrv). */
char **pattern_match(Pattern *pattern, const char *text);

bool pattern_test(Pattern *pattern, const char *text);

/* Returns what follows the match, or NULL. */
const char *pattern_skip(Pattern *pattern, const char *text);

/* Returns the compiled expression, for a search through a text of any length. */
const GRegex *pattern_regex(Pattern *pattern);

/* What follows the prefix, or NULL if the text does not begin with it. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return text;
}

static inline const char *after_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* The number that the text begins with, or 0. Absurd ones are clamped, so that sums stay exact. */
uint32_t parse_count(const char *text);
uint64_t parse_seconds_as_us(const char *text);
