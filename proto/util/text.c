#include "proto/util/text.h"

#include "proto/util/error.h"

#include <inttypes.h>
#include <string.h>

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS, HOUR_MS = 60 * MINUTE_MS };

/* Reads a unit at *cursor, and returns its length in ms; 0 if there is none. */
static double take_unit(const char **cursor)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {
        {"ms", 1}, {"s", SECOND_MS}, {"m", MINUTE_MS}, {"h", HOUR_MS}, {"d", 24.0 * HOUR_MS}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        size_t length = strlen(units[i].name);
        if (g_ascii_strncasecmp(*cursor, units[i].name, length) == 0) {
            *cursor += length;
            return units[i].ms;
        }
    }
    return 0;
}

bool text_parse_duration(const char *text, uint64_t *ms, GError **error)
{
    const double ten_years_ms = 3650.0 * 24 * HOUR_MS;
    const char *cursor = text;
    double total = 0;
    while (g_ascii_isdigit(*cursor)) {
        size_t length = strspn(cursor, "0123456789.");
        char *end;
        double number = g_ascii_strtod(cursor, &end);
        if (end != cursor + length)
            break;
        bool bare = cursor == text && !*end;
        const char *next = end + strspn(end, " ");
        double unit = bare ? SECOND_MS : take_unit(&next);
        if (unit == 0)
            break;
        total += number * unit;
        cursor = next + strspn(next, " ");
    }
    if (*cursor || cursor == text)
        return fail(error, "\"%s\" is not a duration; try \"90s\", \"5m\" or \"1h30m\"", text);
    if (total < 1 || total > ten_years_ms)
        return fail(error, "\"%s\" is not a duration between 1 ms and ten years", text);
    *ms = (uint64_t)total;
    return true;
}

bool text_parse_memory(const char *text, uint64_t *mb, GError **error)
{
    static const char units[] = "kmgt";
    char *unit;
    double number = g_ascii_strtod(text, &unit);
    bool decimal = unit == text + strspn(text, G_CSET_DIGITS ".");
    unit += strspn(unit, " ");
    bool known =
        g_regex_match_simple("^([kmgt](i?b)?)?\\z", unit, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    if (known && *unit)
        number *= (double)(1 << 10 * (strchr(units, g_ascii_tolower(*unit)) - units)) / 1024;
    if (!decimal || !known || number < 1 || number > UINT32_MAX)
        return fail(error, "\"%s\" is not an amount of memory; try \"500M\" or \"16G\"", text);
    *mb = (uint64_t)number;
    return true;
}

ShortText text_memory(uint64_t mb)
{
    ShortText out;
    bool is_small = mb < 1024;
    g_snprintf(out.text, sizeof out.text, is_small ? "%.0f MiB" : "%.1f GiB",
               (double)mb / (is_small ? 1 : 1024));
    return out;
}

ShortText text_duration(int64_t us)
{
    ShortText out;
    int64_t ms = (us + 500) / 1000;
    int64_t seconds = (ms + 500) / SECOND_MS;
    if (ms < SECOND_MS)
        g_snprintf(out.text, sizeof out.text, "%" PRId64 "ms", ms);
    else if (ms + 50 < MINUTE_MS)
        g_snprintf(out.text, sizeof out.text, "%" PRId64 ".%" PRId64 "s", (ms + 50) / SECOND_MS,
                   (ms + 50) / 100 % 10);
    else if (seconds < 3600)
        g_snprintf(out.text, sizeof out.text, "%" PRId64 "m%02" PRId64 "s", seconds / 60,
                   seconds % 60);
    else
        g_snprintf(out.text, sizeof out.text, "%" PRId64 "h%02" PRId64 "m", seconds / 3600,
                   seconds / 60 % 60);
    return out;
}

ShortText text_count(uint64_t count)
{
    char digits[24];
    int length = g_snprintf(digits, sizeof digits, "%" PRIu64, count);
    ShortText out = {{0}};
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            out.text[to++] = ',';
        out.text[to++] = digits[from];
    }
    return out;
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

bool text_matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 ||
           (strpbrk(pattern, "*?") && g_pattern_match_simple(pattern, name));
}

static bool within_edits(const char *a, const char *b, int edits)
{
    while (*a && g_ascii_tolower(*a) == g_ascii_tolower(*b))
        a++, b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= (size_t)edits;
    if (edits == 0)
        return false;
    bool swapped = a[0] == b[1] && a[1] == b[0];
    return within_edits(a + 1, b, edits - 1) || within_edits(a, b + 1, edits - 1) ||
           within_edits(a + 1 + swapped, b + 1 + swapped, edits - 1);
}

bool text_is_close(const char *a, const char *b)
{
    return within_edits(a, b, MIN(strlen(a), strlen(b)) > 5 ? 2 : 1);
}

/* The length of the colour code at `text`, or 0. */
static size_t colour_code_length(const char *text, const char *end)
{
    if (end - text < 3 || text[0] != '\033' || text[1] != '[')
        return 0;
    const char *cursor = text + 2;
    while (cursor < end && (g_ascii_isdigit(*cursor) || *cursor == ';'))
        cursor++;
    return cursor < end && *cursor == 'm' ? (size_t)(cursor + 1 - text) : 0;
}

/* Controls, the marks that reorder text on a screen, and the two that XML forbids. */
static bool is_hidden(gunichar c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

static char *spell_out(const char *text, size_t length, bool keep_lines)
{
    GString *out = g_string_sized_new(length);
    for (const char *end = text + length; text < end;) {
        size_t colour = colour_code_length(text, end);
        if (colour || (keep_lines && end - text > 1 && text[0] == '\r' && text[1] == '\n')) {
            text += MAX(colour, 1);
            continue;
        }
        guchar byte = (guchar)*text;
        gunichar c = byte < 0x80 ? byte : g_utf8_get_char_validated(text, end - text);
        if (!g_unichar_validate(c)) {
            g_string_append_printf(out, "\\x%02x", byte);
            text++;
            continue;
        }
        if (!is_hidden(c) || (keep_lines && (c == '\n' || c == '\t')))
            g_string_append_unichar(out, c);
        else if (c == '\n' || c == '\t')
            g_string_append(out, c == '\n' ? "\\n" : "\\t");
        else
            g_string_append_printf(out, c < 0x100 ? "\\x%02x" : "\\u%04x", c);
        text = g_utf8_next_char(text);
    }
    return g_string_free(out, false);
}

char *text_printable(const char *text, gssize length)
{
    return spell_out(text, length < 0 ? strlen(text) : (size_t)length, true);
}

char *text_one_line(const char *text)
{
    return spell_out(text, strlen(text), false);
}

char *text_cap(const char *text, size_t max_bytes)
{
    enum { NOTE_BYTES = 48 };
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    size_t length = strlen(valid);
    if (length <= max_bytes)
        return g_steal_pointer(&valid);

    size_t half = (max_bytes - NOTE_BYTES) / 2;
    const char *head_end = g_utf8_find_prev_char(valid, valid + half + 1);
    const char *tail = g_utf8_find_next_char(valid + length - half - 1, NULL);
    return g_strdup_printf("%.*s [... %td bytes cut ...] %s", (int)(head_end - valid), valid,
                           tail - head_end, tail);
}

char *text_shell_word(const char *word)
{
    size_t plain = strspn(word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+./:,@%=");
    return plain > 0 && !word[plain] ? g_strdup(word) : g_shell_quote(word);
}

char *text_shell_command(const char *const *words)
{
    GString *line = g_string_new(NULL);
    for (; *words; words++) {
        g_autofree char *word = text_shell_word(*words);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
    }
    return g_string_free(line, false);
}

size_t text_class_length(const char *name)
{
    gssize length = (gssize)strcspn(name, "[");
    const char *end = g_strrstr_len(name, length, "::");
    end = end ? end : g_strrstr_len(name, length, ".");
    return end ? (size_t)(end - name) : 0;
}
