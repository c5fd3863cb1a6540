#include "reports/read/text/pattern.h"

#include "proto/util/limits.h"

#include <string.h>

enum { MATCHED_BYTES = 2 * LIMIT_NAME_BYTES };

const GRegex *pattern_regex(Pattern *pattern)
{
    if (!pattern->regex) {
        g_autoptr(GError) error = NULL;
        pattern->regex = g_regex_new(pattern->source, G_REGEX_RAW, 0, &error);
        g_assert_no_error(error);
    }
    return pattern->regex;
}

static bool search(Pattern *pattern, const char *text, GMatchInfo **match)
{
    const char *guard = pattern->guard;
    if (guard[0] == '^' ? !after_prefix(text, guard + 1) : !strstr(text, guard))
        return false;
    gssize length = (gssize)strnlen(text, MATCHED_BYTES);
    return g_regex_match_full(pattern_regex(pattern), text, length, 0, 0, match, NULL);
}

char **pattern_match(Pattern *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!search(pattern, text, &match))
        return NULL;
    int count = g_regex_get_capture_count(pattern->regex) + 1;
    char **groups = g_new0(char *, count + 1);
    for (int i = 0; i < count; i++)
        groups[i] =
            i < g_match_info_get_match_count(match) ? g_match_info_fetch(match, i) : g_strdup("");
    return groups;
}

bool pattern_test(Pattern *pattern, const char *text)
{
    return search(pattern, text, NULL);
}

const char *pattern_skip(Pattern *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    bool found = search(pattern, text, &match) && g_match_info_fetch_pos(match, 0, NULL, &end);
    return found ? text + end : NULL;
}

uint32_t parse_count(const char *text)
{
    guint64 count = g_ascii_isdigit(*text) ? g_ascii_strtoull(text, NULL, 10) : 0;
    return MIN(count, LIMIT_RUN_TESTS);
}

uint64_t parse_seconds_as_us(const char *text)
{
    const double year = 365.0 * 24 * 3600;
    double seconds = g_ascii_strtod(text, NULL);
    return seconds > 0 ? (uint64_t)(MIN(seconds, year) * 1e6 + 0.5) : 0;
}
