#include "worker/task/transcript.h"

#include "proto/util/limits.h"
#include "proto/util/text.h"

enum { HEAD = LIMIT_OUTPUT_HEAD_BYTES, TAIL = LIMIT_OUTPUT_TAIL_BYTES };

void transcript_init(Transcript *transcript)
{
    *transcript = (Transcript){.kept = g_string_new(NULL)};
}

void transcript_clear(Transcript *transcript)
{
    g_string_free(transcript->kept, true);
}

void transcript_add(Transcript *transcript, const char *bytes, size_t length)
{
    GString *kept = g_string_append_len(transcript->kept, bytes, (gssize)length);
    /* Cutting in large steps keeps a flood of small writes linear. */
    if (kept->len > HEAD + 3 * TAIL) {
        size_t excess = kept->len - HEAD - TAIL;
        g_string_erase(kept, HEAD, (gssize)excess);
        transcript->cut_bytes += excess;
    }
}

void transcript_reset(Transcript *transcript)
{
    g_string_truncate(transcript->kept, 0);
    transcript->cut_bytes = 0;
}

GString *transcript_text(const Transcript *transcript)
{
    const GString *kept = transcript->kept;
    if (!transcript->cut_bytes && kept->len <= HEAD + TAIL)
        return g_string_new_len(kept->str, (gssize)kept->len);
    GString *text = g_string_new_len(kept->str, HEAD);
    g_string_append_printf(text, "\n[... %s bytes cut ...]\n",
                           text_count(transcript->cut_bytes + kept->len - HEAD - TAIL).text);
    return g_string_append_len(text, kept->str + kept->len - TAIL, TAIL);
}
