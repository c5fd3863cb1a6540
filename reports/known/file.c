/* file.c - the lines of a known-failures file:
 *
 *     SUITE::TEST  [if] [outcome=OUTCOME [failures=N] [message=TEXT]] [gpu=MODEL] [arch=ARCH]
 *                  [# REASON]
 */
#include "reports/known/known.h"

#include "proto/util/error.h"
#include "proto/util/file.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "proto/util/utf16.h"

#include <string.h>

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define CONDITIONS "outcome=OUTCOME, failures=N, message=\"TEXT\", gpu=MODEL and arch=ARCH"

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static const char *skip_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    bool found = g_ascii_strncasecmp(text, word, length) == 0 && g_ascii_isspace(text[length]);
    return found ? skip_blanks(text + length) : text;
}

/* If `text` starts a condition, returns its value's start, and gives its key. Else NULL. */
static const char *find_value(const char *text, const char **key, size_t *key_bytes)
{
    *key = skip_word(skip_word(text, "if"), "and");
    *key_bytes = strspn(*key, G_CSET_a_2_z G_CSET_A_2_Z "_.!");
    const char *sign = skip_blanks(*key + *key_bytes);
    return *key_bytes && *sign == '=' ? skip_blanks(sign + strspn(sign, "=")) : NULL;
}

/* Bare text goes on until a blank that a reason or a condition follows, outside brackets. */
static char *take_bare(const char **cursor)
{
    const char *at = *cursor, *key;
    size_t key_bytes;
    const char *last_bracket = strrchr(at, ']');
    for (int depth = 0; *at; at++) {
        depth += (*at == '[') - (*at == ']' && depth > 0);
        if ((*at != ' ' && *at != '\t') || (depth > 0 && last_bracket && at < last_bracket))
            continue;
        const char *next = skip_blanks(at);
        if (*next == '#' || find_value(next, &key, &key_bytes))
            break;
        at = next - 1;
    }
    char *text = g_strndup(*cursor, (size_t)(at - *cursor));
    *cursor = skip_blanks(at);
    return text;
}

static char *take_quoted(const char **cursor, GError **error)
{
    const char *start = *cursor + 1, *at = start;
    for (; *at != '"'; at += *at == '\\' && at[1] ? 2 : 1) {
        if (!*at) {
            fail(error, "the closing quote is missing");
            return NULL;
        }
    }
    g_autofree char *escaped = g_strndup(start, (size_t)(at - start));
    g_autofree char *text = g_strcompress(escaped);
    *cursor = skip_blanks(at + 1);
    return g_utf8_make_valid(text, -1);
}

static char *take_text(const char **cursor, GError **error)
{
    return **cursor == '"' ? take_quoted(cursor, error) : take_bare(cursor);
}

static bool take_name(const char **cursor, Tf__KnownFailure *entry, GError **error)
{
    entry->exact = **cursor == '"';
    g_autofree char *name = take_text(cursor, error);
    if (!name)
        return false;
    char *separator = strstr(name, "::");
    if (!separator && (entry->exact || !strpbrk(name, "*?")))
        return fail(error, "\"%s\" is not SUITE::TEST; for a whole suite, write %s::*", name, name);
    if (separator == name || (separator && !separator[2]))
        return fail(error, "\"%s\" lacks its %s; * stands for any", name,
                    separator == name ? "suite" : "test");
    const char *bracket = strrchr(name, ']');
    if (!entry->exact && strstr(bracket ? bracket : name, " if "))
        return fail(error, "a condition is one of " CONDITIONS
                           "; if the name itself holds \" if \", put it in double quotes");
    if (separator) {
        message_set(&entry->test, separator + 2);
        *separator = '\0';
        /* So that a node id can be pasted from pytest. */
        if (!entry->exact && g_str_has_suffix(name, ".py"))
            separator[-3] = '\0';
    }
    message_set(&entry->suite, name);
    return true;
}

static bool set_outcome(Tf__KnownFailure *entry, const char *typed, GError **error)
{
    /* Each outcome, and the other words for it. Only their letters count. */
    static const char *const outcomes[][2] = {
        {"failed", " failed fail fails failure "},
        {"error", " error errors errored "},
        {"crashed", " crashed crash crashes "},
        {"timed_out", " timedout timeout timesout "},
        {"xpassed", " xpassed xpass "},
        {"skipped", " skipped skip newlyskipped "},
        {FAILURE_MISSING, " missing "},
    };
    g_autoptr(GString) word = g_string_new(" ");
    for (const char *at = typed; *at; at++)
        if (g_ascii_isalnum(*at))
            g_string_append_c(word, g_ascii_tolower(*at));
    g_string_append_c(word, ' ');

    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        if (strstr(outcomes[i][1], word->str)) {
            message_set(&entry->outcome, outcomes[i][0]);
            return true;
        }
        g_string_append_printf(all, "%s%s", i ? ", " : "", outcomes[i][0]);
    }
    return fail(error, "outcome=%s is not one of %s; write a line for each", typed, all->str);
}

static bool set_failures(Tf__KnownFailure *entry, const char *typed, GError **error)
{
    guint64 count;
    if (!g_ascii_string_to_unsigned(typed, 10, 1, UINT32_MAX, &count, NULL))
        return fail(error, "failures=%s is not a whole number from 1 up", typed);
    entry->failures = (uint32_t)count;
    return true;
}

/* The entry's field for a condition whose value is text, or NULL. */
static char **text_field(Tf__KnownFailure *entry, const char *key)
{
    return strcmp(key, "outcome") == 0   ? &entry->outcome
           : strcmp(key, "message") == 0 ? &entry->message
           : strcmp(key, "gpu") == 0     ? &entry->gpu
           : strcmp(key, "arch") == 0    ? &entry->arch
                                         : NULL;
}

static bool starts_with_other_quote(const char *text)
{
    return *text == '\'' || g_unichar_type(g_utf8_get_char(text)) == G_UNICODE_INITIAL_PUNCTUATION;
}

static bool take_condition(const char **cursor, Tf__KnownFailure *entry, GError **error)
{
    const char *start;
    size_t key_bytes;
    const char *value_start = find_value(*cursor, &start, &key_bytes);
    if (!value_start)
        return fail(error, "unexpected \"%s\"; a reason follows a #", *cursor);
    g_autofree char *key = g_ascii_strdown(start, (gssize)key_bytes);
    char **field = text_field(entry, key);
    if (!field && strcmp(key, "failures") != 0)
        return fail(error, "\"%s=\" is not a condition; there are " CONDITIONS, key);
    if (field ? **field != '\0' : entry->failures > 0)
        return fail(error, "%s= is given twice; write a line for each", key);
    if (field == &entry->message && starts_with_other_quote(value_start))
        return fail(error, "message= takes straight double quotes, as in message=\"TEXT\"");

    *cursor = value_start;
    g_autofree char *value = **cursor == '#' ? g_strdup("") : take_text(cursor, error);
    if (!value)
        return false;
    if (!*value)
        return fail(error, "%s= has no value", key);
    if (!field)
        return set_failures(entry, value, error);
    if (field == &entry->outcome)
        return set_outcome(entry, value, error);
    message_set(field, value);
    return true;
}

static Tf__KnownFailure *parse_entry(const char *line, GError **error)
{
    Tf__KnownFailure *entry = message_new(&tf__known_failure__descriptor);
    bool ok = take_name(&line, entry, error);
    while (ok && *line && *line != '#')
        ok = take_condition(&line, entry, error);
    if (ok && !*entry->outcome && (entry->failures || *entry->message))
        ok = fail(error, "failures= and message= need an outcome, such as outcome=failed");
    if (!ok) {
        message_free(entry);
        return NULL;
    }
    const char *reason = skip_blanks(line + (*line == '#'));
    message_set(&entry->reason, *reason ? reason : entry->message);
    return entry;
}

/* Without the colour codes and no-break spaces that come with pasted text. */
static char *tidy(const char *text, size_t bytes)
{
    g_autofree char *printable = text_printable(text, (gssize)bytes);
    g_auto(GStrv) parts = g_strsplit(printable, NO_BREAK_SPACE, -1);
    return g_strjoinv(" ", parts);
}

static bool parse_line(const char *start, size_t bytes, Tf__Settings *settings, GError **error)
{
    if (memchr(start, '\0', bytes))
        return fail(error, "this is not UTF-8 text; was it saved as UTF-16?");
    g_autofree char *copy = tidy(start, bytes);
    /* Files that were joined with cat may have a mark on any line. */
    const char *line = g_strstrip(copy + (g_str_has_prefix(copy, BOM) ? strlen(BOM) : 0));
    if (!*line || *line == '#')
        return true;
    Tf__KnownFailure *entry = parse_entry(line, error);
    if (entry)
        MESSAGE_APPEND(settings, known_failures, entry);
    return entry != NULL;
}

bool known_parse(const char *text, size_t bytes, const char *path, Tf__Settings *settings,
                 GError **error)
{
    const char *encoding = utf16_encoding(text, bytes);
    g_autofree char *decoded = NULL;
    if (encoding &&
        !(text = decoded = g_convert(text, bytes, "UTF-8", encoding, NULL, &bytes, NULL)))
        return fail(error, "%s: its UTF-16 text is damaged; save it as UTF-8", path);
    for (size_t start = 0, number = 1; start < bytes; number++) {
        size_t end = start;
        while (end < bytes && text[end] != '\n' && text[end] != '\r')
            end++;
        if (!parse_line(text + start, end - start, settings, error)) {
            g_prefix_error(error, "%s:%zu: ", path, number);
            return false;
        }
        start = end + (end + 1 < bytes && text[end] == '\r' && text[end + 1] == '\n' ? 2 : 1);
    }
    return true;
}

bool known_load(const char *path, Tf__Settings *settings, GError **error)
{
    size_t bytes;
    g_autofree char *text = file_read(path, LIMIT_KNOWN_FAILURES_BYTES, &bytes, error);
    if (text)
        return known_parse(text, bytes, path, settings, error);
    g_prefix_error(error, "known failures: ");
    return false;
}

/* Letters beyond ASCII stay readable, unless the text has one that the reader would change. */
static void append_quoted(GString *line, const char *text)
{
    char beyond_ascii[0x80 + 1] = {0};
    for (int i = 0; i < 0x80; i++)
        beyond_ascii[i] = (char)(0x80 + i);
    g_autofree char *visible = tidy(text, strlen(text));
    g_autofree char *escaped = g_strescape(text, strcmp(visible, text) ? NULL : beyond_ascii);
    g_string_append_printf(line, "\"%s\"", escaped);
}

/* Whether the name means itself without quotes, whatever follows it on the line. */
static bool can_stand_bare(const char *name)
{
    g_autofree char *visible = tidy(name, strlen(name));
    if (strcmp(visible, name) != 0 || strpbrk(name, "*?\n\t") || strchr("# ", *name) ||
        g_str_has_prefix(name, BOM))
        return false;
    g_autofree char *line = g_strconcat(name, "  if gpu=]", NULL);
    Tf__KnownFailure *entry = parse_entry(line, NULL);
    g_autofree char *read = entry ? g_strconcat(entry->suite, "::", entry->test, NULL) : NULL;
    message_free(entry);
    return g_strcmp0(read, name) == 0;
}

static void append_condition(GString *line, const char *key, const char *value)
{
    if (!*value)
        return;
    g_string_append_printf(line, " %s=", key);
    if (value[strspn(value, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-*?")])
        append_quoted(line, value);
    else
        g_string_append(line, value);
}

char *known_line(const Tf__KnownFailure *entry)
{
    g_autofree char *name = g_strconcat(entry->suite, *entry->test ? "::" : "", entry->test, NULL);
    GString *line = g_string_new(NULL);
    if ((!entry->exact && strpbrk(name, "*?")) || can_stand_bare(name))
        g_string_append(line, name);
    else
        append_quoted(line, name);
    if (*entry->outcome || *entry->gpu || *entry->arch)
        g_string_append(line, "  if");
    append_condition(line, "outcome", entry->outcome);
    if (entry->failures)
        g_string_append_printf(line, " failures=%u", entry->failures);
    if (*entry->message)
        append_quoted(g_string_append(line, " message="), entry->message);
    append_condition(line, "gpu", entry->gpu);
    append_condition(line, "arch", entry->arch);
    if (*entry->reason && strcmp(entry->reason, entry->message) != 0) {
        g_autofree char *reason = text_one_line(entry->reason);
        g_string_append_printf(line, "  # %s", reason);
    }
    return g_string_free(line, false);
}
