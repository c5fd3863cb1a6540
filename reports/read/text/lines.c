#include "reports/read/text/lines.h"

#include "reports/read/text/wrap.h"

#include <string.h>

typedef struct {
    void (*on_line)(const CleanLine *line, void *data);
    void *data;
    Cleaner cleaner;
    Wrap wrap;
    bool is_quoted; /* The log is one string, with its line ends spelled out. */
    GString *row;   /* What stands between two line ends. */
    GString *held;  /* The rows of a line that may go on. */
} Lines;

static void deliver_text(Lines *lines, char *text, size_t length)
{
    CleanLine clean = clean_line(&lines->cleaner, text, clean_controls(text, length));
    lines->on_line(&clean, lines->data);
}

static void deliver(Lines *lines, GString *line)
{
    char *text = line->str;
    for (char *end; lines->is_quoted && (end = strstr(text, "\\n")); text = end + 2) {
        *end = '\0';
        deliver_text(lines, text, end - text);
    }
    deliver_text(lines, text, line->str + line->len - text);
    g_string_truncate(line, 0);
}

static void end_row(Lines *lines)
{
    GString *held = lines->held, *row = lines->row;
    if (lines->wrap.width == 0) {
        deliver(lines, row);
        return;
    }
    if (!wrap_join(&lines->wrap, held, row)) {
        if (held->len > 0)
            deliver(lines, held);
        g_string_append_len(held, row->str, (gssize)row->len);
    }
    g_string_truncate(row, 0);
    if (held->len == 0)
        deliver(lines, held);
}

static bool is_one_string(const GString *start)
{
    unsigned real = 0, spelled = 0;
    for (const char *c = start->str; (c = strpbrk(c, "\n\\")); c++) {
        real += *c == '\n';
        spelled += *c == '\\' && c[1] == 'n';
    }
    return spelled >= 2 + 5 * real && spelled > start->len / 4000;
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

size_t lines_read(Input *input, void (*on_line)(const CleanLine *line, void *data), void *data)
{
    g_autoptr(GString) row = g_string_new(NULL);
    g_autoptr(GString) held = g_string_new(NULL);
    const GString *block = input_peek(input);
    Lines lines = {on_line, data, .row = row, .held = held};
    if (block) {
        lines.wrap = wrap_detect(block);
        lines.is_quoted = is_one_string(block);
    }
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
    return lines.wrap.width;
}
