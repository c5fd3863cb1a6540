#include "runner/config/file.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "proto/util/utf16.h"

#include <string.h>

#define BOM "\xef\xbb\xbf"
#define REPLACEMENT "\xef\xbf\xbd"
#define BLANKS " \t"

static const struct {
    const char *word, *form;
    SectionKind kind;
} kinds[] = {{"suite", "[suite GLOB]", SECTION_SUITE},
             {"command", "[command NAME]", SECTION_COMMAND},
             {"run", "[run]", SECTION_RUN}};

typedef struct {
    char **lines;
    unsigned line; /* The number of the line last taken, and so the index of the next. */
    GPtrArray *sections;
} Parser;

char *config_file_decode(const char *bytes, size_t length, GError **error)
{
    const char *encoding = utf16_encoding(bytes, length);
    g_autofree char *converted = NULL;
    if (encoding)
        bytes = converted = g_convert(bytes, length, "UTF-8", encoding, NULL, &length, NULL);
    if (!bytes || memchr(bytes, '\0', length)) {
        fail(error, "this is not a text file; save it as UTF-8");
        return NULL;
    }
    /* A BOM turns up inside files that were joined, and a no-break space in what was pasted. */
    static const char *const changes[][2] = {
        {BOM, ""}, {"\xc2\xa0", " "}, {"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}};
    char *text = g_utf8_make_valid(bytes, length);
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_auto(GStrv) parts = g_strsplit(text, changes[i][0], -1);
        g_free(text);
        text = g_strjoinv(changes[i][1], parts);
    }
    return text;
}

static void entry_clear(void *data)
{
    ConfigEntry *entry = data;
    g_free(entry->label);
    g_free(entry->value);
}

static void section_free(void *data)
{
    ConfigSection *section = data;
    g_free(section->name);
    g_free(section->title);
    g_array_unref(section->entries);
    g_free(section);
}

const ConfigEntry *section_find(const ConfigSection *section, const char *key, const char *label)
{
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = &g_array_index(section->entries, ConfigEntry, i);
        if (strcmp(entry->key->name, key) == 0 && g_strcmp0(entry->label, label) == 0)
            return entry;
    }
    return NULL;
}

static bool is_blank_or_comment(const char *text)
{
    return strchr("#;", text[strspn(text, BLANKS)]) != NULL;
}

static char *unquote(char *text)
{
    size_t length = strlen(g_strstrip(text));
    if (length >= 2 && strchr("\"'", *text) && strchr(text + 1, *text) == text + length - 1) {
        memmove(text, text + 1, length - 2);
        text[length - 2] = '\0';
    }
    return text;
}

static size_t value_length(const char *text, Syntax syntax)
{
    if (syntax == SYNTAX_SHELL)
        return strlen(text);
    if (syntax == SYNTAX_PLAIN)
        return strcspn(text, "#;");
    const char *at = text;
    for (; *at; at++) {
        const char *closing = strchr("\"'", *at) ? strchr(at + 1, *at) : NULL;
        bool begins_word = at == text || g_ascii_isspace(at[-1]);
        bool ends_word = strchr(BLANKS "#", at[1]) || syntax == SYNTAX_WORDS;
        if (closing)
            at = closing;
        else if (*at == '\\' && at[1])
            at++;
        else if (strchr("#;", *at) && begins_word && ends_word)
            break;
    }
    return at - text;
}

/* The key that `name` is, or begins with before a dot or a blank. *label gets the rest. */
static const Key *find_key(const char *name, char **label)
{
    const Key *key = config_key_find(name);
    size_t length = strcspn(name, "." BLANKS);
    if (key || !name[length])
        return key;
    g_autofree char *head = g_strndup(name, length);
    key = config_key_find(head);
    if (!key || key->label == LABEL_NEVER)
        return NULL;
    *label = g_strstrip(g_strdup(name + length + 1));
    return key;
}

/* "timeout = 5m" is a key wherever it stands. "TIMEOUT=5" may belong to the value above it. */
static bool is_spaced_entry(const char *line)
{
    const char *equals = strstr(line, " =");
    if (!equals)
        return false;
    g_autofree char *name = g_strstrip(g_strndup(line, equals - line));
    g_autofree char *label = NULL;
    return find_key(name, &label) != NULL;
}

/* The next line that goes on with a value whose key is indented so far; NULL if there is none. */
static const char *take_continuation(Parser *parser, size_t indent, bool after_backslash)
{
    for (unsigned i = parser->line; parser->lines[i]; i++) {
        const char *line = parser->lines[i];
        if (is_blank_or_comment(line))
            continue;
        bool deeper = strspn(line, BLANKS) > indent && !is_spaced_entry(line);
        if (!deeper && !(after_backslash && i == parser->line))
            break;
        parser->line = i + 1;
        return line;
    }
    return NULL;
}

static char *take_value(Parser *parser, const char *rest, Syntax syntax)
{
    GString *value = g_string_new_len(rest, value_length(rest, syntax));
    if (syntax == SYNTAX_PLAIN || syntax == SYNTAX_TEXT)
        return unquote(g_string_free(value, false));

    size_t indent = strspn(parser->lines[parser->line - 1], BLANKS);
    size_t margin = SIZE_MAX;
    for (const char *line;
         (line = take_continuation(parser, indent, g_str_has_suffix(value->str, "\\")));) {
        margin = MIN(margin, strspn(line, BLANKS));
        g_string_append_c(value, '\n');
        g_string_append_len(value, line + margin, value_length(line + margin, syntax));
    }
    return g_strstrip(g_string_free(value, false));
}

static bool fail_unknown_key(const ConfigSection *section, const char *name, GError **error)
{
    g_autofree char *head = g_strndup(name, strcspn(name, "."));
    const Key *meant = config_key_suggest(head);
    if (meant)
        return fail(error, "there is no such key; did you mean \"%s%s\"?", meant->name,
                    meant->label == LABEL_REQUIRED ? ".NAME" : "");
    g_autoptr(GString) names = g_string_new(NULL);
    for (const Key *key = config_keys; key->name; key++)
        if (key->sections & section->kind)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", key->name);
    return fail(error, "there is no such key; this section has: %s", names->str);
}

static bool check_entry(const ConfigSection *section, const ConfigEntry *entry, GError **error)
{
    const Key *key = entry->key;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds) && !(key->sections & section->kind); i++)
        if (key->sections & kinds[i].kind)
            return fail(error, "this key belongs in a %s section", kinds[i].form);
    if (entry->label ? !*entry->label || strpbrk(entry->label, "/*?" BLANKS)
                     : key->label == LABEL_REQUIRED)
        return fail(error, "write \"%s.NAME = ...\", with one word for NAME", key->name);
    if (!*entry->value && !entry->label)
        return fail(error, "the value is missing");
    if (strstr(entry->value, REPLACEMENT))
        return fail(error, "the value is not UTF-8; save the file in that encoding");

    const ConfigEntry *first = section_find(section, key->name, entry->label);
    if (first != entry && (!key->repeats || entry->label))
        return fail(error, "line %u has set this already", first->line);

    g_autoptr(Tf__Suite) suite = suite_new("", "");
    g_autoptr(Tf__Settings) settings = message_new(&tf__settings__descriptor);
    return key->set(entry, &(Target){suite, settings, "/"}, error);
}

static bool parse_entry(Parser *parser, const char *line, GError **error)
{
    size_t length = strcspn(line, "=:");
    g_autofree char *name = g_strstrip(g_strndup(line, length));
    if (parser->sections->len == 0)
        return fail(error, "\"%.60s\" is outside any section; begin with one, such as [suite *]",
                    name);
    ConfigSection *section = parser->sections->pdata[parser->sections->len - 1];
    if (!line[length] || !*name)
        return fail(error, "%s: \"%.60s\" is not of the form \"key = value\"", section->title,
                    line);

    ConfigEntry entry = {.line = parser->line};
    entry.key = find_key(name, &entry.label);
    if (entry.key) {
        entry.value = take_value(parser, line + length + 1, entry.key->syntax);
        g_array_append_val(section->entries, entry);
        if (check_entry(section,
                        &g_array_index(section->entries, ConfigEntry, section->entries->len - 1),
                        error))
            return true;
    } else {
        fail_unknown_key(section, name, error);
    }
    g_prefix_error(error, "%s: %s: ", section->title, name);
    return false;
}

static bool set_kind(ConfigSection *section, const char *word, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (!text_is_close(word, kinds[i].word))
            continue;
        bool named = *section->name;
        if (g_ascii_strcasecmp(word, kinds[i].word) != 0 || named == (kinds[i].kind == SECTION_RUN))
            return fail(error, "there is no such section; did you mean %s?", kinds[i].form);
        section->kind = kinds[i].kind;
        return true;
    }
    return fail(error, "there is no such section; try [suite GLOB], [command NAME] or [run]");
}

/* A name may hold brackets, and so may a comment after it. */
static const char *closing_bracket(const char *line)
{
    const char *at = strchr(line, ']');
    while (at && !is_blank_or_comment(at + 1))
        at = strchr(at + 1, ']');
    return at;
}

static bool parse_header(Parser *parser, const char *line, GError **error)
{
    const char *end = closing_bracket(line);
    if (!end)
        return fail(error, "\"%.60s\" does not end with \"]\"", line);
    g_autofree char *inside = g_strstrip(g_strndup(line + 1, end - line - 1));
    size_t length = strcspn(inside, ":" BLANKS);
    g_autofree char *word = g_strndup(inside, length);

    ConfigSection *section = g_new0(ConfigSection, 1);
    section->name = unquote(g_strdup(inside + length + (inside[length] == ':')));
    section->title = g_strdup_printf("[%s]", inside);
    section->line = parser->line;
    section->entries = g_array_new(false, false, sizeof(ConfigEntry));
    g_array_set_clear_func(section->entries, entry_clear);
    g_ptr_array_add(parser->sections, section);
    if (set_kind(section, word, error))
        return true;
    g_prefix_error(error, "%s: ", section->title);
    return false;
}

GPtrArray *config_file_parse(const char *text, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GPtrArray) sections = g_ptr_array_new_with_free_func(section_free);
    for (char **line = lines; *line; line++)
        g_strchomp(*line);

    Parser parser = {.lines = lines, .sections = sections};
    while (lines[parser.line]) {
        const char *line = lines[parser.line++];
        unsigned number = parser.line;
        line += strspn(line, BLANKS);
        if (is_blank_or_comment(line))
            continue;
        if (!(*line == '[' ? parse_header : parse_entry)(&parser, line, error)) {
            g_prefix_error(error, "%u: ", number);
            return NULL;
        }
    }
    return g_steal_pointer(&sections);
}
