#include "reports/write/output/sink.h"

#include "proto/transport/launcher.h"
#include "proto/util/error.h"
#include "proto/util/text.h"

#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>

G_GNUC_PRINTF(3, 0)
static void put(const Sink *sink, Style style, const char *format, va_list values)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1",   [STYLE_DIM] = "2",        [STYLE_GOOD] = "1;32",
        [STYLE_BAD] = "1;31", [STYLE_WARNING] = "1;33",
    };
    g_autofree char *raw = g_strdup_vprintf(format, values);
    g_autofree char *text = text_one_line(raw);
    if (sink->colour && style != STYLE_PLAIN)
        fprintf(sink->out, "\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, sink->out);
}

void sink_span(const Sink *sink, Style style, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    put(sink, style, format, values);
    va_end(values);
}

void sink_line(const Sink *sink, Style style, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    put(sink, style, format, values);
    va_end(values);
    sink_end_line(sink);
}

void sink_end_line(const Sink *sink)
{
    fputc('\n', sink->out);
}

void sink_heading(const Sink *sink, Style style, const char *title, uint64_t count)
{
    sink_end_line(sink);
    sink_line(sink, style, "%s (%s):", title, text_count(count).text);
}

void sink_rest(const Sink *sink, uint64_t shown, uint64_t count)
{
    if (count > shown)
        sink_line(sink, STYLE_DIM, "  ... and %s more", text_count(count - shown).text);
}

void sink_block(const Sink *sink, const char *margin, const char *text, gssize length)
{
    g_autofree char *printable = text_printable(text, length);
    for (const char *line = printable; *line;) {
        int bytes = (int)strcspn(line, "\n");
        fprintf(sink->out, "%s%.*s\n", margin, bytes, line);
        line += bytes + (line[bytes] == '\n');
    }
}

FILE *sink_create_file(const char *path, GError **error)
{
    FILE *out = fopen(path, "we");
    if (!out)
        fail_errno(error, "cannot write %s", path);
    else
        __fsetlocking(out, FSETLOCKING_BYCALLER); /* One thread writes it, a few bytes at a time. */
    return out;
}

bool sink_close_file(FILE *out, const char *path, GError **error)
{
    bool written = fflush(out) == 0 && !ferror(out);
    written &= fclose(out) == 0;
    return written || fail_errno(error, "cannot write %s", path);
}

bool sink_is_terminal(FILE *stream)
{
    return isatty(fileno(stream)) && !launcher_detect().present &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool sink_has_colour(FILE *stream)
{
    const char *no_colour = g_getenv("NO_COLOR");
    return sink_is_terminal(stream) && !(no_colour && *no_colour);
}
