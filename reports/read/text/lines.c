#include "reports/read/text/lines.h"

#include <string.h>

/* run_test.py lists the 40,000 tests of a suite on one line. */
enum { MAX_LINE_BYTES = 8 << 20 };

typedef struct {
    void (*on_line)(const CleanLine *line, void *data);
    void *data;
    LineCleaner cleaner;
    bool is_quoted; /* The log is one string, with its line ends spelled out. */
    GString *line;  /* What has been read since the last line end. */
} LineSplitter;

static void deliver(LineSplitter *splitter, char *text, size_t length)
{
    CleanLine clean = clean_line(&splitter->cleaner, text, length);
    splitter->on_line(&clean, splitter->data);
}

static void end_line(LineSplitter *splitter)
{
    GString *line = splitter->line;
    char *text = line->str;
    for (char *end; splitter->is_quoted && (end = strstr(text, "\\n")); text = end + 2) {
        *end = '\0';
        deliver(splitter, text, end - text);
    }
    deliver(splitter, text, line->str + line->len - text);
    g_string_truncate(line, 0);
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

void lines_read(Input *input, void (*on_line)(const CleanLine *line, void *data), void *data)
{
    g_autoptr(GString) line = g_string_new(NULL);
    const GString *block = input_peek(input);
    LineSplitter splitter = {on_line, data, .is_quoted = block && is_one_string(block),
                             .line = line};
    bool after_return = false;
    while ((block = input_next(input))) {
        const char *end = block->str + block->len;
        for (const char *text = block->str; text < end; text++) {
            size_t bytes = strcspn(text, "\r\n");
            g_string_append_len(line, text, (gssize)bytes);
            text += bytes;
            after_return &= bytes == 0;
            if ((*text && !after_return) || line->len > MAX_LINE_BYTES)
                end_line(&splitter);
            after_return = *text == '\r' || (after_return && text == end);
        }
    }
    if (line->len > 0)
        end_line(&splitter);
}
