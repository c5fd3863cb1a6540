#include "reports/read/wrap.h"

#include "proto/limits.h"
#include "reports/read/pattern.h"

#include <string.h>

enum { MIN_WIDTH = 60, MAX_MAIL_WIDTH = 100, MAX_WIDTH = 250 };

/* pytest fills its rules, its progress and its summaries out to the terminal's width. */
static bool fills_by_design(const char *row, size_t length)
{
    const char *end = row + length;
    return (strchr("=_-!|+", row[0]) && end[-1] == row[0] && memchr(row, ' ', length)) ||
           memcmp(end - 2, "%]", 2) == 0 || memcmp(end - 3, "_ _", 3) == 0 ||
           memcmp(end - 3, " _ ", 3) == 0 || (memcmp(end - 3, "...", 3) == 0 && end[-4] != ' ');
}

/* A line that just happens to fill its row is followed by the start of another. */
static bool starts_line(const char *row)
{
    static Pattern start =
        PATTERN("", "^(?:$|(?:FAILED|ERROR|FAIL|XFAIL|XPASS|SKIPPED)(?:$|:? \\S{4})|Traceback|"
                    "  File \"|E   |={20}|-{20}|== \\d|\\d{4}-\\d\\d-\\d\\dT|\\* |"
                    "\\s*test\\w+ \\(|\\S+\\.py::\\S+ [A-Z]{5,7}$|Ran \\d|\\S+ failed!$)");
    return pattern_test(&start, row);
}

/* Whether the two are the start and the rest of a line that names a test. */
static bool is_torn_between_words(const char *line, size_t row_bytes, const char *next,
                                  size_t width)
{
    static Pattern function = PATTERN("test", "^(?:FAIL: |ERROR: )?test\\w+$|^(?:FAIL|ERROR):$");
    static Pattern summary = PATTERN("", "^(?:FAILED|ERROR)(?:$| \\S+(?:\\.py|s\\]))");
    if (row_bytes + 1 + strcspn(next, " ") <= width || *next == ' ')
        return false;
    if (*next == '(' && pattern_test(&function, line))
        return true;
    return strchr("FE", *line) && pattern_test(&summary, line) && !starts_line(next) &&
           !g_str_has_suffix(line, "...");
}

static bool is_usual(size_t width)
{
    return width % 10 == 0 || width == 132 || (width >= 72 && width <= 79);
}

/* The rows of tables, and rules, have one length without having been wrapped. */
static bool is_drawn(const char *row, size_t length)
{
    return strstr(after_blanks(row), "   ") || memcmp(row + length - 5, row + length - 4, 4) == 0;
}

/* Several rows that end at one width for no other reason, and hardly any that go beyond it. */
static size_t find_exact_width(char **rows)
{
    unsigned all[MAX_WIDTH + 2] = {0}, full[MAX_WIDTH + 2] = {0}, broken[MAX_WIDTH + 2] = {0};
    for (char **row = rows; row[0] && row[1]; row++) {
        size_t length = strnlen(*row, MAX_WIDTH + 1);
        all[length]++;
        if (length < MIN_WIDTH || is_drawn(*row, length) || fills_by_design(*row, length))
            continue;
        full[length] += !starts_line(row[1]);
        broken[length] += (*row)[length - 1] == ' ';
    }
    unsigned longer = all[MAX_WIDTH + 1];
    for (size_t width = MAX_WIDTH; width >= MIN_WIDTH; longer += all[width--]) {
        unsigned evidence = full[width];
        for (size_t shorter = MIN_WIDTH; all[width] > 0 && shorter < width; shorter++)
            evidence += broken[shorter];
        if (is_usual(width) && evidence >= 2 + 4 * longer)
            return width;
    }
    return 0;
}

static size_t find_mail_width(char **rows)
{
    size_t width = 0;
    for (char **row = rows; *row; row++)
        if (strchr(*row, ' '))
            width = MAX(width, strlen(*row));
    unsigned torn = 0;
    for (char **row = rows; width <= MAX_MAIL_WIDTH && row[0] && row[1]; row++)
        torn += is_torn_between_words(row[0], strlen(row[0]), row[1], width) &&
                !g_str_has_suffix(row[0], " ") && strlen(row[0]) != width;
    return torn >= 2 && width >= MIN_WIDTH ? width : 0;
}

Wrap wrap_detect(const GString *start)
{
    g_auto(GStrv) rows = g_strsplit(start->str, strstr(start->str, "\r\n") ? "\r\n" : "\n", -1);
    size_t width = find_mail_width(rows);
    return width ? (Wrap){width, true} : (Wrap){find_exact_width(rows), false};
}

const char *wrap_joint(Wrap wrap, const GString *line, size_t row_bytes, const char *next)
{
    if (wrap.drops_blanks)
        return line->len < LIMIT_MESSAGE_BYTES &&
                       is_torn_between_words(line->str, row_bytes, next, wrap.width)
                   ? " "
                   : NULL;

    /* A terminal breaks a row at the width; "fold -s" and flowed mail do so after a blank. */
    const char *row = line->str + line->len - row_bytes;
    if (row_bytes == 0 || row_bytes > wrap.width)
        return NULL;
    if (row[row_bytes - 1] != ' ')
        return row_bytes == wrap.width && !fills_by_design(row, row_bytes) && !starts_line(next)
                   ? ""
                   : NULL;
    bool was_too_long = row_bytes + strcspn(next, " ") >= wrap.width;
    return was_too_long && *next && (row_bytes < MIN_WIDTH || !fills_by_design(row, row_bytes))
               ? ""
               : NULL;
}
