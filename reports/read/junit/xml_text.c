#include "reports/read/junit/xml_text.h"

#include <stdbool.h>
#include <string.h>

enum { LONGEST_CODE = 32 };

static bool is_legal(guint64 letter)
{
    return letter >= ' ' ? g_unichar_validate(MIN(letter, G_MAXUINT32)) && (letter | 1) != 0xffff
                         : letter == '\t' || letter == '\n' || letter == '\r';
}

/* Each of these takes what begins at `at`, and returns its end; or NULL if it may go on. */

static const char *take_colour(const char *at, const char *end)
{
    const char *last = at + 1 + strspn(at + 1, "[0123456789;");
    if (last == end && end - at < LONGEST_CODE)
        return NULL;
    return at[1] == '[' && g_ascii_isalpha(*last) ? last + 1 : at + 1;
}

static const char *take_reference(GString *text, const char *at, const char *end)
{
    const char *last = at + 1 + strspn(at + 1, "#x0123456789abcdefABCDEF");
    if (last == end && end - at < LONGEST_CODE)
        return NULL;
    bool is_hex = at[1] == '#' && at[2] == 'x';
    if (at[1] == '#' && *last == ';' &&
        !is_legal(g_ascii_strtoull(at + 2 + is_hex, NULL, is_hex ? 16 : 10)))
        return last + 1;
    g_string_append_c(text, '&');
    return at + 1;
}

static const char *take_letter(GString *text, const char *at, const char *end)
{
    const gunichar partial = (gunichar)-2;
    gunichar letter = g_utf8_get_char_validated(at, end - at);
    if (letter == partial && end - at < 4)
        return NULL;
    bool is_utf8 = g_unichar_validate(letter);
    letter = is_utf8 ? letter : (guchar)*at;
    if (is_legal(letter))
        g_string_append_unichar(text, letter);
    return is_utf8 ? g_utf8_next_char(at) : at + 1;
}

void xml_text_take(GString *text, GString *raw)
{
    const char *at = raw->str, *end = at + raw->len;
    for (const char *next = at; next && (at = next) < end;) {
        while (next < end && *next >= ' ' && *next <= '~' && *next != '&')
            next++;
        if (next > at)
            g_string_append_len(text, at, next - at);
        else if (*at == '&')
            next = take_reference(text, at, end);
        else
            next = *at == '\x1b' ? take_colour(at, end) : take_letter(text, at, end);
    }
    g_string_erase(raw, 0, at - raw->str);
}
