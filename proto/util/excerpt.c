#include "proto/util/excerpt.h"

#include "proto/util/limits.h"
#include "proto/util/text.h"

#include <string.h>

enum { NOTE_BYTES = 64 }; /* Room for the line that says how much was cut. */

Excerpt excerpt_for_output(void)
{
    return (Excerpt){.head_bytes = LIMIT_OUTPUT_HEAD_BYTES, .tail_bytes = LIMIT_OUTPUT_TAIL_BYTES};
}

Excerpt excerpt_for_tail(size_t tail_bytes)
{
    return (Excerpt){.tail_bytes = tail_bytes};
}

void excerpt_clear(Excerpt *excerpt)
{
    if (excerpt->text)
        g_string_free(excerpt->text, true);
    excerpt->text = NULL;
    excerpt->cut_bytes = 0;
}

void excerpt_add(Excerpt *excerpt, const char *bytes, size_t length)
{
    if (!excerpt->tail_bytes)
        excerpt->head_bytes = excerpt->tail_bytes = LIMIT_TRACEBACK_BYTES / 2 - NOTE_BYTES;
    if (!excerpt->text)
        excerpt->text = g_string_new(NULL);
    GString *kept = excerpt->text;
    const size_t head = excerpt->head_bytes, tail = excerpt->tail_bytes;
    for (size_t piece; length > 0; bytes += piece, length -= piece) {
        piece = MIN(length, tail);
        g_string_append_len(kept, bytes, (gssize)piece);
        /* Cutting in large steps keeps a flood of small writes linear. */
        if (kept->len > head + 2 * tail) {
            size_t excess = kept->len - head - tail;
            g_string_erase(kept, (gssize)head, (gssize)excess);
            excerpt->cut_bytes += excess;
        }
    }
}

void excerpt_add_line(Excerpt *excerpt, const char *line)
{
    excerpt_add(excerpt, line, strlen(line));
    excerpt_add(excerpt, "\n", 1);
}

GString *excerpt_text(const Excerpt *excerpt)
{
    const GString *kept = excerpt->text;
    const size_t head = excerpt->head_bytes, tail = excerpt->tail_bytes;
    if (!kept)
        return g_string_new(NULL);
    if (!excerpt->cut_bytes && kept->len <= head + tail)
        return g_string_new_len(kept->str, (gssize)kept->len);
    GString *text = g_string_new_len(kept->str, (gssize)head);
    if (head > 0)
        g_string_append_printf(text, "\n[... %s bytes cut ...]\n",
                               text_count(excerpt->cut_bytes + kept->len - head - tail).text);
    return g_string_append_len(text, kept->str + kept->len - tail, (gssize)tail);
}

char *excerpt_take(Excerpt *excerpt)
{
    g_autoptr(GString) text = excerpt_text(excerpt);
    excerpt_clear(excerpt);
    const char *start = text->str;
    while (start[strspn(start, " \t")] == '\n')
        start += strspn(start, " \t") + 1;
    return g_strchomp(g_strdup(start));
}

char *excerpt_last_line(const Excerpt *excerpt)
{
    g_autoptr(GString) text = excerpt_text(excerpt);
    g_autofree char *printable = g_strchomp(text_printable(text->str, (gssize)text->len));
    const char *line_end = strrchr(printable, '\n');
    return g_strchug(g_strdup(line_end ? line_end : printable));
}
