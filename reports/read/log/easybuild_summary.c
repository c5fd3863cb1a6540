#include "reports/read/log/easybuild_summary.h"

#include "reports/read/text/pattern.h"

#include <string.h>

/* An error message that went through repr() has its line ends spelled out. */
static const char *after_space(const char *text)
{
    for (;;) {
        if (g_ascii_isspace(*text) || *text == ',')
            text++;
        else if (after_prefix(text, "\\n") || after_prefix(text, "\\t"))
            text += 2;
        else
            return text;
    }
}

/* The phrase has no blanks, and the text may have them anywhere. Its end counts as a match. */
static const char *after_phrase(const char *text, const char *phrase)
{
    for (; *phrase && *(text = after_space(text)); phrase++)
        if (*text++ != *phrase)
            return NULL;
    return text;
}

static const char *after_heading(const char *text, EasybuildSummary *summary)
{
    const char *rest = after_phrase(text, "Failedtests(suites/files):");
    summary->has_heading |= rest != NULL;
    if (!rest)
        rest = after_phrase(text, "Couldnotcountfailedtestsforthefollowingtestsuites/files:");
    if (!rest)
        rest = after_phrase(text, "Countedfailuresoftestsfromthefollowingtestsuites/filesthatare"
                                  "notcontainedinthesummaryoutputofPyTorch:");
    return rest;
}

/* Markdown turns one bullet into another. */
static const char *after_bullet(const char *text)
{
    const char *rest = strchr("*+?-", *text) ? text + 1 : after_prefix(text, "•");
    return rest && (*rest == '\0' || g_ascii_isspace(*rest)) ? after_space(rest) : text;
}

static const char *after_shard(const char *text)
{
    const char *shard = after_space(text);
    size_t digits = strspn(shard, "0123456789");
    if (digits == 0 || shard[digits] != '/')
        return text;
    return shard + digits + 1 + strspn(shard + digits + 1, "0123456789");
}

/* The end of the parentheses at `open`, or NULL. */
static const char *find_close(const char *open)
{
    enum { LONGEST_ROW = 400 };
    int depth = 0;
    for (const char *c = open; *c && c - open < LONGEST_ROW; c++)
        if ((depth += (*c == '(') - (*c == ')')) == 0)
            return c;
    return NULL;
}

/* Without line ends, the last name of the "*" list runs into that of the first row, which the
 * list has too. Returns the row's own name. */
static const char *split_joined_name(EasybuildSummary *summary, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 1; i < length; i++) {
        bool is_doubled = 2 * i == length && memcmp(name, name + i, i) == 0;
        g_autofree char *first = g_strndup(name, i);
        if (is_doubled || (strstr(first, "test") && results_find(summary->suites, name + i))) {
            results_suite(summary->suites, first)->failed = true;
            return name + i;
        }
    }
    return name;
}

static void add_row(EasybuildSummary *summary, const char *name, const char *remark, bool bulleted)
{
    Counts counts = {0};
    uint32_t tests = 0;
    bool has_counts =
        g_ascii_isdigit(*after_space(remark)) && counts_parse(remark, &counts, &tests);
    ResultSuite *suite = results_suite(
        summary->suites, has_counts && bulleted ? split_joined_name(summary, name) : name);
    suite->failed = true;
    if (has_counts) {
        results_move_to_end(summary->suites, suite); /* Reports keep the order of the rows. */
        counts_imply_passed(&counts, tests);
        counts_add(&suite->unnamed, &counts);
        counts_add(&summary->counted, &counts);
        suite->strict |= tests > 0;
    } else if (*remark) {
        const char *signal = strstr(remark, "SIG");
        g_free(suite->reason);
        suite->reason = signal ? g_strconcat("Terminated with ", signal, NULL) : NULL;
        suite->cut_short = true;
    } else if (bulleted && result_suite_size(suite) > 0) {
        suite->cut_short = true; /* One shard was counted, and another was not. */
    }
}

/* Reads "* NAME", "NAME 1/2 (COUNTS)" or "NAME (REASON)". Returns what follows, or NULL. */
static const char *read_item(EasybuildSummary *summary, const char *text, bool clipped)
{
    enum { LONGEST_NAME = 512 };
    const char *start = after_bullet(text), *end = start;
    while ((g_ascii_isalnum(*end) || (*end && strchr("_/.-", *end))) && end - start < LONGEST_NAME)
        end++;
    g_autofree char *name = g_strndup(start, end - start);
    const char *rest = after_shard(end), *open = after_space(rest);
    bool has_remark = *open == '(' && !after_phrase(open, "(ateasybuild") &&
                      !after_prefix(open, "(at ") && !after_prefix(open, "(took");
    const char *close = has_remark ? find_close(open) : NULL;

    /* A word of prose is followed by another on its line. */
    bool is_name =
        strstr(name, "test") && !g_ascii_isupper(*name) &&
        (start != text || has_remark || strpbrk(name, "_/") || g_str_equal(name, "doctests"));
    summary->is_torn = (has_remark && !close) || (!*open && (!is_name || clipped)) ||
                       (clipped && !has_remark && after_prefix(open, "(took"));
    if (!is_name || (summary->is_torn && !has_remark))
        return NULL;
    g_autofree char *remark = close ? g_strndup(open + 1, close - open - 1) : g_strdup("");
    add_row(summary, name, remark, start != text);
    return close ? close + 1 : summary->is_torn ? NULL : rest;
}

EasybuildSummary easybuild_summary_parse(const char *text, bool clipped)
{
    EasybuildSummary summary = {.suites = results_new()};
    const char *next = after_space(text);
    while (*next) {
        const char *rest = after_heading(next, &summary);
        summary.is_torn = rest != NULL;
        if (!rest && !(rest = read_item(&summary, next, clipped)))
            break;
        next = after_space(rest);
    }
    summary.is_followed = *next && !summary.is_torn;
    summary.bytes = next - text;
    return summary;
}
