#include "reports/read/text/exception.h"

#include "reports/read/text/pattern.h"

#include <string.h>

/* The text behind pytest's mark of an exception, "E", or NULL. */
static const char *after_mark(const char *line)
{
    line = after_blanks(line);
    return line[0] == 'E' && (line[1] == ' ' || line[1] == '\0') ? line + 1 : NULL;
}

static char *marked_exception(char **lines)
{
    char **first = NULL;
    for (char **line = lines; *line; line++)
        if (after_mark(*line) && (line == lines || !after_mark(line[-1])))
            first = line;
    if (!first)
        return NULL;

    size_t indent = strspn(after_mark(*first), " ");
    GString *text = g_string_new(NULL);
    for (char **line = first; *line && after_mark(*line); line++) {
        const char *rest = after_mark(*line);
        g_string_append_printf(text, "%s\n", rest + MIN(indent, strspn(rest, " ")));
    }
    return g_string_free(text, FALSE);
}

/* Indentation does not tell the exception from the source lines, since pasting often loses it. */
static char *native_exception(char **lines)
{
    static Pattern start =
        PATTERN("", "^(?:[\\w<>]+\\.)*_?(?:[A-Z]\\w*|error|timeout|[a-z]+error)(?:: |:?$)");
    char **first = NULL;
    size_t indent = 0;
    bool in_frames = false;
    for (char **line = lines; *line; line++) {
        const char *text = after_blanks(*line);
        if (after_prefix(text, "During handling of the above exception") ||
            after_prefix(text, "The above exception was the direct cause")) {
            first = NULL;
            in_frames = false;
        } else if (first) {
            continue; /* A traceback from here on is a part of the exception's text. */
        } else if (!in_frames) {
            in_frames = after_prefix(text, "Traceback (most") || after_prefix(text, "File \"");
            indent = text - *line;
        } else if ((size_t)(text - *line) <= indent && pattern_test(&start, text)) {
            first = line;
            indent = text - *line;
        }
    }
    if (!first)
        return NULL;

    GString *text = g_string_new(NULL);
    for (char **line = first; *line; line++)
        g_string_append_printf(text, "%s\n", *line + MIN(indent, strspn(*line, " ")));
    return g_string_free(text, FALSE);
}

char *exception_in_traceback(const char *traceback)
{
    g_auto(GStrv) lines = g_strsplit(traceback, "\n", -1);
    char *text = marked_exception(lines);
    if (!text)
        text = native_exception(lines);
    if (!text)
        return NULL;

    /* PyTorch's advice on how to repeat the test, and what unittest's --buffer caught. */
    static const char *const appendices[] = {"To execute this test, run the following",
                                             "\n\nStdout:\n", "\n\nStderr:\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(appendices); i++) {
        char *appendix = strstr(text, appendices[i]);
        if (appendix)
            *appendix = '\0';
    }
    return g_strchomp(text);
}
