#include "worker/adapters/gtest/console.h"

#include "proto/util/limits.h"

#include <string.h>

/* Where the line with the mark ends, in the held text before `limit`; 0 if there is none. */
static size_t find_mark(const GtestConsole *console, size_t limit, const char *mark,
                        const char *test)
{
    const char *start = console->text->str, *end = start + limit;
    size_t mark_length = strlen(mark), test_length = strlen(test);
    for (const char *at = start + console->passed_bytes;
         (at = memmem(at, end - at, mark, mark_length));) {
        at += mark_length;
        if ((size_t)(end - at) > test_length && memcmp(at, test, test_length) == 0 &&
            strchr(" ,\r\n", at[test_length])) {
            const char *newline = memchr(at, '\n', end - at);
            return (newline ? newline + 1 : end) - start;
        }
    }
    return 0;
}

static void pass(GtestConsole *console, size_t limit)
{
    size_t from = console->passed_bytes;
    if (limit <= from)
        return;
    if (console->test) {
        console->said_failed |= find_mark(console, limit, MARK_FAILED, console->test) > 0;
        console->said_skipped |= find_mark(console, limit, MARK_SKIPPED, console->test) > 0;
    }
    console->passed_bytes = limit;
    task_output(console->task, console->text->str + from, limit - from);
}

void gtest_console_pass_mark(GtestConsole *console, const char *mark, const char *test)
{
    pass(console, find_mark(console, console->text->len, mark, test));
}

void gtest_console_flush(GtestConsole *console, size_t length, bool whole_lines)
{
    const char *text = console->text->str;
    size_t line = length;
    while (line > 0 && text[line - 1] != '\n' && length - line < (size_t)2 * LIMIT_NAME_BYTES)
        line--;
    pass(console, whole_lines ? line : length);
    g_string_erase(console->text, 0, (gssize)console->passed_bytes);
    console->passed_bytes = 0;
}
