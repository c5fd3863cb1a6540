#include "reports/read/text/clean.h"

#include "reports/read/text/pattern.h"

#include <string.h>

/* Matches a shape, in which 9 is a digit, + is one or more digits, and a is a letter. These may be
 * empty: _ is blanks, ~ is a time's fraction and offset, and z is a zone's name and a blank.
 * Returns what follows, or NULL. */
static const char *after_shape(const char *text, const char *shape)
{
    for (; *shape; shape++) {
        if (strchr("_~z", *shape))
            text += strspn(text, *shape == '_'   ? " "
                                 : *shape == '~' ? G_CSET_DIGITS ".,:+-Z"
                                                 : G_CSET_A_2_Z " ");
        else if (*shape == '+' && g_ascii_isdigit(*text))
            text += strspn(text, G_CSET_DIGITS);
        else if (*shape == '9'   ? g_ascii_isdigit(*text)
                 : *shape == 'a' ? g_ascii_isalpha(*text)
                                 : *shape != '+' && *shape == *text)
            text++;
        else
            return NULL;
    }
    return text;
}

/* A prefix ends with one blank, which an empty line may have lost. */
static const char *after_separator(const char *text)
{
    if (!text || *text == '\0')
        return text;
    return *text == ' ' || *text == '\t' ? text + 1 : NULL;
}

static const char *after_month(const char *text)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    if (!g_ascii_isupper(text[0]) || !g_ascii_islower(text[1]) || !text[2] || text[3] != ' ')
        return NULL;
    return memmem(months, sizeof months, text, 3) ? after_blanks(text + 3) : NULL;
}

static const char *after_stamp(const char *text)
{
    static const char *const shapes[] = {
        "9999-99-99T99:99:99~ 99O", /* GitLab adds the stream. */
        "9999-99-99T99:99:99~ 99E",
        "9999-99-99T99:99:99~",
        "9999-99-99 99:99:99~ |",
        "9999-99-99 99:99:99~",
        "9999/99/99 99:99:99~",
        "99:99:99~",
        "[9999-99-99T99:99:99~]",
        "[9999-99-99 99:99:99~]",
        "[99:99:99~]",
        "[_+.+]",                      /* Seconds since the start. */
        "[aaa aaa _+ 99:99:99 z9999]", /* date */
        "#+ +.+",                      /* docker build */
    };
    const char *day = after_month(text);
    if (day)
        return after_separator(after_shape(day, "+ 99:99:99~"));
    if (!g_ascii_isdigit(*text) && *text != '[' && *text != '#')
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        const char *rest = after_separator(after_shape(text, shapes[i]));
        if (rest)
            return rest;
    }
    return NULL;
}

/* "gh run view --log" puts the job and the step before the time. */
static const char *after_job_and_step(const char *text)
{
    const char *step = strchr(text, '\t');
    const char *time = step ? strchr(step + 1, '\t') : NULL;
    return time && after_shape(time + 1, "9999-99-99T") ? time + 1 : NULL;
}

/* The labels of srun --label, ctest -V, Open MPI's --tag-output and MPICH's -prepend-rank. */
static const char *after_label(const char *text, int *rank)
{
    const char *digits = text + strspn(text, " ");
    const char *rest = after_separator(after_shape(digits, "+:"));
    if (!rest && text[0] == '[') {
        digits = text + 1;
        rest = after_separator(after_shape(text, "[+]"));
    }
    /* "[1,0]<stdout>:", or from version 5 on "[prterun-node-12@1,0]<stdout>: ". */
    const char *comma = text[0] == '[' ? text + strcspn(text, ", ]") : "";
    if (!rest && (rest = after_shape(comma, ",+]<stdaaa>:"))) {
        digits = comma + 1;
        rest += *rest == ' ' && !g_ascii_isdigit(text[1]);
    }
    if (rest)
        *rank = (int)parse_count(digits);
    return rest;
}

/* pytest marks the failing line with ">" and at least three spaces, which is no deeper quote. */
static const char *after_quote(const char *text, unsigned depth, unsigned depth_before)
{
    if (*text != '>' || (depth >= depth_before && after_prefix(text, ">   ")))
        return NULL;
    return after_separator(text + strspn(text, ">"));
}

static const char *after_markup(const char *text)
{
    static const char *const marks[] = {
        "##[group]", "##[error]", "##[warning]", "::group::", "```", "<pre>", "<code>"};
    if (!*text || !strchr("#:`<", *text))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (after_prefix(text, marks[i]))
            return after_prefix(text, marks[i]);
    return NULL;
}

static size_t escape_length(const char *escape, size_t available)
{
    size_t i = 1;
    if (i < available && escape[i] == ']') { /* A title or a link, up to BEL or the next ESC. */
        while (i < available && escape[i] != '\a' && escape[i] != '\x1b')
            i++;
        return i;
    }
    bool has_parameters = i < available && escape[i] == '[';
    for (i += has_parameters; i < available && escape[i] >= ' ';)
        if (escape[i++] >= (has_parameters ? '@' : '0'))
            break;
    return i;
}

/* A colour code whose ESC was lost, or spelled out, on the way: "[31m", "^[[31m". */
static size_t bare_colour_length(const char *text)
{
    const char *code = after_prefix(text, "^[") ? text + 2 : text;
    if (code[0] != '[' || !g_ascii_isdigit(code[1]))
        return 0;
    const char *end = code + 1 + strspn(code + 1, "0123456789;");
    return *end == 'm' && end[1] != ']' && end[1] != '-' ? (size_t)(end + 1 - text) : 0;
}

/* Drops escape sequences and other invisible characters. Returns the new length. */
static size_t drop_controls(char *line, size_t length)
{
    /* "[126m-1]" is a parameter, so bare codes are believed only beside a reset. */
    bool has_bare_colours = !memchr(line, '\x1b', length) && strstr(line, "[0m");
    size_t kept = 0;
    for (size_t i = 0; i < length;) {
        guchar byte = line[i];
        size_t colour = has_bare_colours ? bare_colour_length(line + i) : 0;
        if (colour > 0) {
            i += colour;
        } else if (byte >= ' ' && byte < 0x7f) {
            line[kept++] = line[i++];
        } else if (byte == '\x1b') {
            i += escape_length(line + i, length - i);
        } else if (after_prefix(line + i, "\xef\xbb\xbf")) {
            i += 3;
        } else if (after_prefix(line + i, "\xc2\xa0")) { /* A web page's no-break space. */
            line[kept++] = ' ';
            i += 2;
        } else {
            if (byte == '\t' || byte > 0x7f)
                line[kept++] = (char)byte;
            i++;
        }
    }
    line[kept] = '\0';
    return kept;
}

static CleanLine skip_prefixes(LineCleaner *cleaner, const char *line)
{
    const char *stamped = after_job_and_step(line);
    CleanLine clean = {.text = stamped ? stamped : line, .rank = -1};
    unsigned depth = 0, stamps = 0;
    for (const char *rest = clean.text; rest;) {
        clean.text = rest;
        if (stamps < 3 && (rest = after_stamp(after_blanks(clean.text))))
            stamps++;
        else if ((rest = after_quote(clean.text, depth, cleaner->quote_depth)))
            depth++;
        else if (clean.rank < 0 && (rest = after_label(clean.text, &clean.rank)))
            clean.labelled = clean.text;
        else
            rest = after_markup(clean.text);
    }
    cleaner->quote_depth = depth;
    return clean;
}

CleanLine clean_line(LineCleaner *cleaner, char *line, size_t length)
{
    length = drop_controls(line, length);
    for (;;) {
        if (length > 0 && (line[length - 1] == ' ' || line[length - 1] == '\t'))
            length--;
        else if (length >= 3 && memcmp(line + length - 3, "```", 3) == 0)
            length -= 3;
        else
            break;
    }
    line[length] = '\0';
    return skip_prefixes(cleaner, line);
}
