#include "reports/read/text/wrap.h"

#include "reports/read/text/pattern.h"

#include <string.h>

enum { MIN_WIDTH = 60, MAX_MAIL_WIDTH = 100, MAX_WIDTH = 250 };

/* pytest fills its rules, its progress and its summaries out to the terminal's width. */
static bool fills_by_design(const char *row, size_t length)
{
    const char *end = row + length;
    return (strchr("=_-!|+", row[0]) && end[-1] == row[0] && memchr(row, ' ', length)) ||
           memcmp(end - 2, "%]", 2) == 0 || memcmp(end - 3, "_ _", 3) == 0 ||
           memcmp(end - 3, " _ ", 3) == 0 || (memcmp(end - 3, "...", 3) == 0 && end[-4] != ' ');
}

/* A line that just happens to fill its row is followed by the start of another. */
static bool starts_line(const char *row)
{
    static Pattern start =
        PATTERN("", "^(?:$|(?:FAILED|ERROR|FAIL|XFAIL|XPASS|SKIPPED)(?:$|:? \\S{4})|Traceback|"
                    "  File \"|E   |={20}|-{20}|== \\d|\\d{4}-\\d\\d-\\d\\dT|\\* |"
                    "\\s*test\\w+ \\(|\\S+\\.py::\\S+ [A-Z]{5,7}$|Ran \\d|\\S+ failed!$)");
    return pattern_test(&start, row);
}

/* The rows of tables, and rules, have one length without having been wrapped. */
static bool is_drawn(const char *row, size_t length)
{
    return strstr(after_blanks(row), "   ") || memcmp(row + length - 5, row + length - 4, 4) == 0 ||
           strstr(row, "==========") || strstr(row, "----------");
}

static bool is_usual(size_t width)
{
    return width % 10 == 0 || width == 132 || (width >= 72 && width <= 79);
}

/* Whether the next row's first word would not have fitted. */
static bool is_full(size_t row_bytes, const char *next, size_t width)
{
    return row_bytes > 0 && *next && !g_ascii_isspace(*next) &&
           row_bytes + 1 + strcspn(next, " ") > width;
}

/* One such pair of rows, or of the next kind, is enough to show a width. */
static bool is_torn_parameters(const char *row, const char *next)
{
    const char *id = strstr(row, ".py::");
    const char *open = id ? strrchr(id, '[') : NULL;
    return open && !strpbrk(open, "] ") && next[strcspn(next, "[] ")] == ']';
}

static bool is_torn_closing(const char *line, const char *next)
{
    static Pattern start = PATTERN("^=", "^=+ \\d+ \\w+.*[^=]$");
    return pattern_test(&start, line) && g_str_has_suffix(next, "=");
}

/* Whether the two are the start and the rest of a line that names a test, or counts them. */
static bool is_torn_name(const char *line, const char *next)
{
    static Pattern function = PATTERN("test", "^(?:FAIL: |ERROR: )?test\\w+$|^(?:FAIL|ERROR):$");
    static Pattern summary = PATTERN("", "^(?:FAILED|ERROR)(?:$| \\S+(?:\\.py|s\\]))");
    if ((*next == '(' && pattern_test(&function, line)) || is_torn_closing(line, next))
        return true;
    return strchr("FE", *line) && pattern_test(&summary, line) && !starts_line(next) &&
           !g_str_has_suffix(line, "...");
}

/* Likewise for any line. Most rows are nearly full, so less is left to chance than in starts_line.
 */
static bool is_torn_text(const char *row, size_t length, const char *next)
{
    static Pattern start = PATTERN(
        "", "^(?:[\\w.]+(?:Error|Exception): |[=_!]{3}|E$|[+>] |\\S+\\.py[: ]|File \"|\\[\\w+\\] |"
            "[A-Z][a-z]+(?:ing|ed) |(?:FINISHED|PRINTING) |(?:collect\\w+|rootdir:|Got|The|Name:) |"
            "\\S+(?: \\d+/\\d+)? (?:failed!|was )|[A-Z][\\w ]{0,30}: )");
    static Pattern end = PATTERN("", "\\.\\.\\. (?:ok|FAIL|ERROR)$|^(?:FAILED \\(|OK \\().*\\)$|"
                                     "^(?:-{20,}|={20,})$|^(?:E   |\\s*File \")");
    if (length < 4 || fills_by_design(row, length) || starts_line(next) || pattern_test(&end, row))
        return false;
    return row[length - 1] == ',' || !pattern_test(&start, next);
}

/* A way in which the rows may have been wrapped, and how many of them speak for it. */
typedef struct {
    size_t width;
    bool drops_blanks;
    unsigned evidence;
} Guess;

/* A row with a time stamp or a label of its own is no part of another. */
static bool may_continue(const char *row)
{
    return !starts_line(row) && clean_prefixes(&(Cleaner){0}, row).text == row;
}

/* Several rows that end at one width for no other reason, and hardly any that go beyond it. */
static Guess guess_exact_width(char **rows)
{
    enum { ODD_WIDTH_EVIDENCE = 6, ENDING_BYTES = 16 };
    unsigned all[MAX_WIDTH + 2] = {0}, full[MAX_WIDTH + 2] = {0}, broken[MAX_WIDTH + 2] = {0};
    g_autoptr(GHashTable) endings = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **row = rows; row[0] && row[1]; row++) {
        size_t length = strnlen(*row, MAX_WIDTH + 1);
        all[length]++;
        /* Two blanks are Markdown's line end. A row that repeats, as in tracebacks, counts once. */
        if (length < MIN_WIDTH || is_drawn(*row, length) || fills_by_design(*row, length) ||
            !may_continue(row[1]) || g_str_has_suffix(*row, "  ") ||
            !g_hash_table_add(endings, *row + length - ENDING_BYTES))
            continue;
        full[length] += is_torn_parameters(row[0], row[1]) ? ODD_WIDTH_EVIDENCE : 1;
        broken[length] += (*row)[length - 1] == ' ';
    }
    unsigned longer = all[MAX_WIDTH + 1];
    for (size_t width = MAX_WIDTH; width >= MIN_WIDTH; longer += all[width--]) {
        unsigned evidence = full[width];
        for (size_t shorter = MIN_WIDTH; all[width] > 0 && shorter < width; shorter++)
            evidence += broken[shorter];
        bool stands_out =
            longer == 0 && full[width] >= MAX(ODD_WIDTH_EVIDENCE, all[width - 1] + all[width - 2]);
        if (stands_out || (is_usual(width) && evidence >= 2 + 4 * longer))
            return (Guess){width, false, evidence};
    }
    return (Guess){0};
}

/* No row with a blank goes beyond the width, and several break off at it. */
static Guess guess_mail_width(char **rows)
{
    enum { NAME_EVIDENCE = 2, TEXT_EVIDENCE = 8 };
    size_t width = 0;
    for (char **row = rows; *row; row++)
        if (strchr(*row, ' '))
            width = MAX(width, strlen(*row));
    unsigned names = 0, texts = 0, exact = 0;
    for (char **row = rows; width <= MAX_MAIL_WIDTH && row[0] && row[1]; row++) {
        size_t length = strlen(*row);
        if (!is_full(length, row[1], width) || g_str_has_suffix(*row, " "))
            continue;
        bool is_name = is_torn_name(row[0], row[1]);
        bool is_text = is_name || (may_continue(row[1]) && is_torn_text(row[0], length, row[1]));
        if (length < width)
            names += is_torn_closing(row[0], row[1]) || is_torn_parameters(row[0], row[1])
                         ? NAME_EVIDENCE
                         : is_name;
        *(length == width ? &exact : &texts) += is_text;
    }
    bool is_wrapped =
        names >= NAME_EVIDENCE || (texts >= MAX(TEXT_EVIDENCE, exact) && is_usual(width));
    return is_wrapped && width >= MIN_WIDTH ? (Guess){width, true, MAX(names, texts + exact)}
                                            : (Guess){0};
}

/* Leaves one byte for each character. */
static void drop_continuation_bytes(char *row)
{
    char *to = row;
    for (; *row; row++)
        if ((*row & 0xc0) != 0x80)
            *to++ = *row;
    *to = '\0';
}

Wrap wrap_detect(const GString *start)
{
    g_auto(GStrv) rows = g_strsplit(start->str, strstr(start->str, "\r\n") ? "\r\n" : "\n", -1);
    Wrap wrap = {0};
    unsigned most = 0;
    for (WrapMeasure measure = WRAP_BYTES; measure <= WRAP_WITHOUT_PREFIXES; measure++) {
        Cleaner cleaner = {0};
        for (char **row = rows; *row && measure == WRAP_LETTERS; row++) {
            clean_controls(*row, strlen(*row));
            drop_continuation_bytes(*row);
        }
        for (char **row = rows; *row && measure == WRAP_WITHOUT_PREFIXES; row++) {
            const char *text = clean_prefixes(&cleaner, *row).text;
            text = text == *row ? "" : text; /* Without a prefix it is not of the log. */
            memmove(*row, text, strlen(text) + 1);
        }
        Guess guess = guess_mail_width(rows);
        if (!guess.width)
            guess = guess_exact_width(rows);
        if (guess.evidence > most)
            wrap = (Wrap){guess.width, guess.drops_blanks, .measure = measure};
        most = MAX(most, guess.evidence);
    }
    return wrap;
}

static size_t count_columns(const Wrap *wrap, const char *row)
{
    size_t columns = 0;
    for (; *row; row++)
        columns += wrap->measure == WRAP_BYTES || (*row & 0xc0) != 0x80;
    return columns;
}

/* Each of these returns what goes between the row and the next, or NULL if that starts a line. */

static const char *find_mail_joint(const Wrap *wrap, const char *line, const char *row,
                                   const char *next)
{
    size_t length = wrap->row_bytes, columns = count_columns(wrap, row);
    if (!is_full(columns, next, wrap->width) ||
        !(is_torn_name(line, next) || is_torn_text(row, length, next)))
        return NULL;
    /* A word is broken after a hyphen, or anywhere if it is longer than a row. */
    const char *blank = strrchr(row, ' ');
    bool is_long = columns == wrap->width && !strchr(",]", row[length - 1]) &&
                   strlen(blank ? blank + 1 : row) + strcspn(next, " ") > wrap->width;
    return is_long || (length > 1 && row[length - 1] == '-' && g_ascii_isalnum(row[length - 2]))
               ? ""
               : " ";
}

/* A terminal breaks a row at the width; "fold -s" and flowed mail do so after a blank. */
static const char *find_exact_joint(const Wrap *wrap, const char *row, const char *next)
{
    size_t length = wrap->row_bytes, columns = count_columns(wrap, row);
    if (columns == 0 || columns > wrap->width ||
        (length >= MIN_WIDTH && fills_by_design(row, length)))
        return NULL;
    char last = row[length - 1];
    bool rule_goes_on = (last == '=' || last == '-') && *next == last;
    if (last != ' ')
        return columns == wrap->width && (rule_goes_on || !starts_line(next)) ? "" : NULL;
    return *next && columns + strcspn(next, " ") >= wrap->width ? "" : NULL;
}

bool wrap_join(Wrap *wrap, GString *line, GString *row)
{
    if (wrap->measure > WRAP_BYTES)
        g_string_truncate(row, clean_controls(row->str, row->len));
    bool has_prefixes = wrap->measure == WRAP_WITHOUT_PREFIXES;
    CleanLine next =
        has_prefixes ? clean_prefixes(&wrap->cleaner, row->str) : (CleanLine){.text = row->str};

    const char *joint = NULL;
    if (line->len > 0 && next.rank == wrap->rank) {
        const char *last = line->str + line->len - wrap->row_bytes;
        joint = wrap->drops_blanks
                    ? find_mail_joint(wrap, line->str + wrap->prefix_bytes, last, next.text)
                    : find_exact_joint(wrap, last, next.text);
    }
    wrap->row_bytes = row->len - (size_t)(next.text - row->str);
    wrap->rank = next.rank;
    if (!joint || line->len >= MAX_LINE_BYTES) {
        wrap->prefix_bytes = row->len - wrap->row_bytes;
        return false;
    }
    g_string_append_len(g_string_append(line, joint), next.text, (gssize)wrap->row_bytes);
    return true;
}
