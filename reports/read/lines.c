#include "reports/read/lines.h"

#include "reports/read/pattern.h"

#include <string.h>

/* run_test.py lists the 40,000 tests of a suite on one line. */
enum { MAX_LINE_BYTES = 8 << 20, MIN_WIDTH = 60, MAX_WIDTH = 250 };

typedef struct {
    void (*on_line)(const CleanLine *line, void *data);
    void *data;
    Cleaner cleaner;
    size_t width;  /* At which the log was wrapped, or 0. */
    GString *row;  /* What stands between two line ends. */
    GString *held; /* The rows of a line that may go on. */
    size_t held_row_bytes;
} Lines;

/* pytest fills its rules, its progress and its summaries out to the terminal's width. */
static bool fills_by_design(const char *row, size_t length)
{
    const char *end = row + length;
    return (strchr("=_-!", row[0]) && end[-1] == row[0]) || memcmp(end - 2, "%]", 2) == 0 ||
           memcmp(end - 3, "_ _", 3) == 0 || memcmp(end - 3, " _ ", 3) == 0 ||
           (memcmp(end - 3, "...", 3) == 0 && end[-4] != ' ');
}

/* Text is taken for wrapped if no row is wider than several that end for no other reason. */
static size_t find_width(const GString *block)
{
    unsigned full[MAX_WIDTH + 1] = {0}, broken = 0;
    size_t width = 0;
    const char *end = block->str + block->len;
    for (const char *row = block->str, *next; (next = memchr(row, '\n', end - row));
         row = next + 1) {
        size_t length = next - row - (next > row && next[-1] == '\r');
        if (length > MAX_WIDTH)
            return 0;
        width = MAX(width, length);
        if (length >= MIN_WIDTH && !fills_by_design(row, length)) {
            full[length]++;
            broken += row[length - 1] == ' ';
        }
    }
    bool is_usual = width % 10 == 0 || width == 132 || (width >= 72 && width <= 79);
    return is_usual && full[width] + broken >= 2 ? width : 0;
}

static void deliver(Lines *lines, GString *line)
{
    CleanLine clean = clean_line(&lines->cleaner, line->str, clean_controls(line->str, line->len));
    lines->on_line(&clean, lines->data);
    g_string_truncate(line, 0);
}

/* A line that just happens to fill its row is followed by the start of another. */
static bool starts_line(const Lines *lines)
{
    static Pattern start =
        PATTERN("", "^(?:$|(?:FAILED|ERROR|FAIL|XFAIL|XPASS|SKIPPED)\\b:? \\S{4}|Traceback|"
                    "  File \"|E   |\\w+Error\\b|={20}|-{20}|== \\d|\\d{4}-\\d\\d-\\d\\dT|\\* |"
                    "\\s*test\\w+ \\(|\\S+\\.py::|Ran \\d|\\S+ failed!$)");
    const GString *held = lines->held;
    /* The name of a test is often all that did not fit. */
    if (g_str_has_suffix(held->str, "FAILED ") || g_str_has_suffix(held->str, "s] "))
        return false;
    return pattern_test(&start, lines->row->str) &&
           !(held->str[held->len - 1] == '/' || strstr(lines->row->str, "%]"));
}

/* A terminal breaks a line at the width. Mail and "fold -s" break it after a blank. */
static bool continues_line(const Lines *lines)
{
    const GString *held = lines->held;
    size_t bytes = lines->held_row_bytes;
    if (bytes == lines->width && held->str[held->len - 1] != ' ')
        return !fills_by_design(held->str + held->len - bytes, bytes) && !starts_line(lines);
    size_t word = strcspn(lines->row->str, " ");
    return bytes > 0 && held->str[held->len - 1] == ' ' && bytes + word >= lines->width &&
           (bytes < lines->width - 10 || !starts_line(lines));
}

static void end_row(Lines *lines)
{
    if (lines->width == 0) {
        deliver(lines, lines->row);
        return;
    }
    if (lines->held->len > 0 && (lines->held->len > MAX_LINE_BYTES || !continues_line(lines)))
        deliver(lines, lines->held);
    lines->held_row_bytes = lines->row->len;
    g_string_append_len(lines->held, lines->row->str, (gssize)lines->row->len);
    g_string_truncate(lines->row, 0);
    if (lines->held->len == 0)
        deliver(lines, lines->held);
}

/* Cuts at a blank, if there is one near, so that no name is torn. */
static void cut_long_row(Lines *lines)
{
    enum { NEAR_BYTES = 4096 };
    GString *row = lines->row;
    const char *blank = memrchr(row->str + row->len - NEAR_BYTES, ' ', NEAR_BYTES);
    g_autofree char *rest = g_strdup(blank ? blank + 1 : "");
    g_string_truncate(row, row->len - strlen(rest));
    end_row(lines);
    g_string_assign(row, rest);
}

void lines_read(Input *input, void (*on_line)(const CleanLine *line, void *data), void *data)
{
    g_autoptr(GString) row = g_string_new(NULL);
    g_autoptr(GString) held = g_string_new(NULL);
    const GString *block = input_peek(input);
    Lines lines = {on_line, data, .width = block ? find_width(block) : 0, .row = row, .held = held};
    bool after_return = false;
    while ((block = input_next(input))) {
        const char *end = block->str + block->len;
        for (const char *text = block->str; text < end; text++) {
            size_t bytes = strcspn(text, "\r\n");
            g_string_append_len(row, text, (gssize)bytes);
            text += bytes;
            after_return &= bytes == 0;
            if (*text && !after_return)
                end_row(&lines);
            else if (row->len > MAX_LINE_BYTES)
                cut_long_row(&lines);
            after_return = *text == '\r' || (after_return && text == end);
        }
    }
    if (row->len > 0)
        end_row(&lines);
    if (held->len > 0)
        deliver(&lines, held);
}
