#include "reports/failure/signature.h"

#include <glib.h>
#include <string.h>

#define EXCEPTION "[A-Za-z_][\\w.]*(?:Error|Exception|Failed|Failure|Exit|Unsupported)\\b"

#define PLACES                                                                                     \
    "\\b0x[[:xdigit:]]++"                                       /* An address. */                  \
    "|\\b[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){4}[[:xdigit:]]{8}" /* A UUID. */                      \
    "|\\b(?=[a-f]*+\\d)[0-9a-f]{8,}+\\b"                        /* A hash. */                      \
    "|\\btmp[a-z0-9_]{8}\\b"      /* A name from Python's tempfile. */                             \
    "|\\b[a-z]++://[^\\s'\"]++"   /* A URL. */                                                     \
    "|'~?/[^']*+'|\"~?/[^\"]*+\"" /* A path, which may hold spaces. */                             \
    "|(?<![\\w.~+@-])[\\w.~+@-]*+/[\\w.][^\\s'\",:;()\\[\\]<>]*+"

#define VALUES                                                                                     \
    "|(?i:signal|errno|error code):? \\d++(*SKIP)(*FAIL)" /* These numbers name the error. */      \
    "|status 1[2-5]\\d\\b(*SKIP)(*FAIL)"                  /* A shell reports a signal so. */       \
    "|\\{[^{}]*+\\}|(?<=but not the first: |but not the second: ).++" /* Sets have no order. */    \
    "|\\[\\d++ chars\\]" /* unittest shortens long values. */                                      \
    "|\\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\\b"       \
    "|\\b(?:torch\\.|np\\.)?(?:b?float|u?int|complex)\\d++\\w*+|\\btorch\\.bool\\b"                \
    "|(?:(?<!\\w)[-+])?\\b\\d[\\d.]*+(?:[eE][-+]\\d++)?\\w*+(?: (?:[KMGT]i?B|bytes)\\b)?"          \
    "|(?<=[A-Za-z_])\\d++(?![A-Za-z])" /* buf12 is a number, and conv2d is not. */                 \
    "|-?\\b(?:nan|inf)\\b|\\[\\]|\\(\\)"                                                           \
    "|(?<=\\w)\\[[^\\[\\]]*+\\]" /* The parameters in a test's name. */                            \
    "|(?<=\\w=)(?<!error=|reason=|code=|status=|msg=|message=)"                                    \
    "(?:True|False|None|'[a-z][\\w:.]*+'|\"[a-z][\\w:.]*+\"|[a-z][a-z0-9_.]*+\\b)"

/* The line in which a compiler or linker says what is wrong, without the place in the source. */
#define DIAGNOSTIC                                                                                 \
    "(?m)(?:^|>: |:\\d++\\)?: |\\): |\\b(?:cc1\\w*+|gcc|[cg]\\+\\+|clang\\S*): )\\K(?:fatal "      \
    ")?error: "                                                                                    \
    ".++"                                                                                          \
    "|undefined reference to .++|\\bld(?:\\.\\w++)?: (?:cannot|error).++|\\b(?:nvcc|ptxas) "       \
    "++fatal.++"

/* The last group that matches names something that the build lacks. */
#define LIBRARY                                                                                    \
    "(?:requires compiling \\w++|not (?:compiled|built|linked)) with (?:support for )?([\\w-]++)"  \
    "|(?:compiled|built) without ([\\w-]++)|\\b(\\w++) library not found"                          \
    "|\\b(lib[\\w+-]++\\.so[\\d.]*+): cannot open shared|(No module named '[\\w.]++')"

#define OPERATOR                                                                                   \
    "(?:^|(?<=Error: ))[a-z_][\\w.]*+(?:\\(\\))?: (?:\\(Batch element \\d++\\): )?|"               \
    "\\b(?:aten|prims|quantized)::[\\w.]++"                                                        \
    "|\\btorch(?:\\.[a-z_]\\w*+)++(?![.\\w'])|\"\\w++\"(?= not implemented for)"

typedef enum {
    RE_PLACES,
    RE_VALUES,
    RE_EXCEPTION,
    RE_LOCATION,
    RE_VAGUE,
    RE_MODULES,
    RE_SENTENCE,
    RE_DIAGNOSTIC,
    RE_BUILD,
    RE_LIBRARY,
    RE_OPERATOR,
    RE_RELAY,
    RE_COUNT,
} RegexId;

static const GRegex *regex(RegexId pattern)
{
    static const char *const sources[RE_COUNT] = {
        [RE_PLACES] = PLACES,
        [RE_VALUES] = PLACES VALUES,
        [RE_EXCEPTION] = "^" EXCEPTION "(?::|$)",
        [RE_LOCATION] = "^\\S+:\\d+:?(?: Failure)?$",
        [RE_VAGUE] = "^(?:" EXCEPTION ":?)? ?"
                     "(?:False is not true|True is not false|assert False|None)?$",
        [RE_MODULES] = "^[\\w.<>]*\\.(?=[A-Z]\\w*+(?:[:,]|$))",
        [RE_SENTENCE] = "^(?>.*(?:Error|Exception):)?+.*?\\w\\.(?= [A-Z])",
        [RE_DIAGNOSTIC] = DIAGNOSTIC,
        [RE_BUILD] =
            "^.*(?:Error building|[Cc]ompil(?:e|er|ation) ?(?:[Ee]rror|failed)|returned non-zero)",
        [RE_LIBRARY] = LIBRARY,
        [RE_OPERATOR] = OPERATOR,
        [RE_RELAY] = "^.*(?:and exception|with error|raised): (?=\\S)",
    };
    static GRegex *compiled[RE_COUNT];
    if (!compiled[pattern])
        compiled[pattern] = g_regex_new(sources[pattern], G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    return compiled[pattern];
}

static bool is(RegexId pattern, const char *text)
{
    return g_regex_match(regex(pattern), text, 0, NULL);
}

static void append_line(GString *headline, const char *line)
{
    if (headline->len)
        g_string_append_c(headline, ' ');
    g_string_append(headline, line);
}

/* The last exception that these lines quote, as from another process or a compiler; or NULL. */
static char **find_inner_exception(char **lines)
{
    char **inner = NULL;
    for (; *lines; lines++)
        if (g_ascii_isalpha(**lines) && is(RE_EXCEPTION, *lines))
            inner = lines;
    return inner;
}

/* Appends the first line that says something, and returns the lines after it. */
static char **append_statement(GString *headline, char **lines)
{
    enum { MAX_LINES = 3 };
    for (int taken = 0; *lines && taken < MAX_LINES;) {
        const char *line = g_strstrip(*lines++);
        if (g_str_has_prefix(line, "Traceback ") && find_inner_exception(lines))
            break;
        if (!*line || (*lines && is(RE_LOCATION, line)))
            continue;
        append_line(headline, line);
        taken++;
        if (!g_str_has_suffix(line, ":"))
            break;
    }
    return lines;
}

char *signature_headline(const char *message)
{
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    GString *headline = g_string_new(NULL);
    char **inner = find_inner_exception(append_statement(headline, lines));
    if (inner && !strstr(headline->str, g_strchomp(*inner)))
        append_statement(headline, inner);
    return g_string_free(headline, false);
}

/* Replaces the test's function name where it stands as a word. */
static char *without_test_name(const char *headline, const char *test)
{
    g_autofree char *path = g_strndup(test, strcspn(test, "["));
    const char *colon = strrchr(path, ':');
    const char *name = colon ? colon + 1 : path;
    GString *out = g_string_new(NULL);
    /* Another kind of name, such as CTest's "memory", may be there by chance. */
    const char *found = g_str_has_prefix(name, "test_") ? strstr(headline, name) : NULL;
    for (; found; found = strstr(headline, name)) {
        const char *end = found + strlen(name);
        bool whole = !g_ascii_isalnum(*end) && *end != '_';
        g_string_append_len(out, headline, (whole ? found : end) - headline);
        g_string_append(out, whole ? "test" : "");
        headline = end;
    }
    return g_string_free(g_string_append(out, headline), false);
}

char *signature_of(const char *headline, const char *test, bool values)
{
    g_autofree char *nameless = without_test_name(headline, test);
    char *masked = g_regex_replace_literal(regex(values ? RE_VALUES : RE_PLACES), nameless, -1, 0,
                                           "#", 0, NULL);
    if (!masked)
        return g_steal_pointer(&nameless);
    if (!values)
        return masked;

    /* Without punctuation, lists and shapes of any length come to one mark. */
    char *to = masked;
    for (const char *from = masked; *from; from++)
        if (!strchr(" ,.()[]", *from) && !(*from == '#' && to > masked && to[-1] == '#'))
            *to++ = *from;
    *to = '\0';
    return masked;
}

/* Returns the last group of the first match, or the whole of it; or NULL. */
static char *find(RegexId pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex(pattern), text, 0, &match)
               ? g_match_info_fetch(match, g_match_info_get_match_count(match) - 1)
               : NULL;
}

char *signature_diagnostic(const char *text)
{
    return find(RE_DIAGNOSTIC, text);
}

char *signature_of_cause(const char *headline, const char *test)
{
    g_autofree char *library = find(RE_LIBRARY, headline);
    if (library)
        return g_ascii_strdown(library, -1);
    /* What relays an error of C++ may leave out this type. */
    headline += g_str_has_prefix(headline, "RuntimeError: ") ? strlen("RuntimeError: ") : 0;
    g_autofree char *general =
        g_regex_replace_literal(regex(RE_OPERATOR), headline, -1, 0, "0", 0, NULL);
    return signature_of(general ? general : headline, test, true);
}

bool signature_is_of_build(const char *message)
{
    return is(RE_BUILD, message);
}

bool signature_is_vague(const char *headline)
{
    return is(RE_VAGUE, headline);
}

bool signature_is_wrapper(const char *message)
{
    return g_str_has_prefix(message, "Exception: Caused by ");
}

/* The bytes that a pattern takes from the start of the text; 0 if it does not match. */
static size_t match_length(RegexId pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    if (g_regex_match(regex(pattern), text, 0, &match))
        g_match_info_fetch_pos(match, 0, NULL, &end);
    return (size_t)end;
}

char *signature_type(const char *headline)
{
    char *name = g_strndup(headline, strcspn(headline, ":,"));
    if (!is(RE_EXCEPTION, name))
        *name = '\0';
    return name;
}

const char *signature_unqualified(const char *headline)
{
    return headline + match_length(RE_MODULES, headline);
}

const char *signature_unrelayed(const char *headline)
{
    return headline + match_length(RE_RELAY, headline);
}

size_t signature_first_sentence(const char *headline)
{
    size_t length = match_length(RE_SENTENCE, headline);
    return length ? length : strlen(headline);
}

/* pytest marks the lines of an exception with "E", and shows whole functions around them. */
static bool is_marked(const char *line)
{
    return line[0] == 'E' && (!line[1] || g_str_has_prefix(line + 1, "   "));
}

static bool starts_exception(char **lines, guint i)
{
    if (is_marked(lines[i]))
        return i == 0 || !is_marked(lines[i - 1]);
    return i > 0 && lines[i - 1][0] == ' ' && g_ascii_isalpha(lines[i][0]) &&
           is(RE_EXCEPTION, lines[i]);
}

static int find_exception(char **lines, bool first)
{
    int found = -1;
    for (guint i = 0; lines[i] && !(first && found >= 0); i++)
        if (starts_exception(lines, i))
            found = (int)i;
    return found;
}

char *signature_exception(const char *traceback, bool first)
{
    g_auto(GStrv) lines = g_strsplit(traceback, "\n", -1);
    int start = find_exception(lines, first);
    if (start < 0)
        return NULL;
    bool marked = is_marked(lines[start]);
    GString *message = g_string_new(NULL);
    for (char **line = lines + start; *line; line++) {
        if (marked ? !is_marked(*line)
                   : g_str_has_prefix(*line, "The above exception ") ||
                         g_str_has_prefix(*line, "During handling of "))
            break;
        g_string_append_printf(message, "%s\n", marked ? g_strchug(*line + 1) : *line);
    }
    return g_string_free(message, false);
}

char *signature_statement(const char *traceback)
{
    g_auto(GStrv) lines = g_strsplit(traceback, "\n", -1);
    int start = find_exception(lines, false);
    /* pytest shows all lines of a statement, and points at the first. */
    for (int i = start - 1; i >= 0 && is_marked(lines[start]) && strchr(" >", lines[i][0]); i--) {
        if (lines[i][0] == '>') {
            start = i + 1;
            break;
        }
    }
    for (int i = start - 1; i >= 0; i--) {
        const char *line = g_strstrip(lines[i] + (lines[i][0] == '>'));
        bool underline = !line[strspn(line, "^~")];
        /* These are the insides of unittest's assertions, which pytest may show. */
        if (!underline && !g_str_has_prefix(line, "raise self.failureException"))
            return g_str_has_prefix(line, "File \"") ? NULL : g_strdup(line);
    }
    return NULL;
}
