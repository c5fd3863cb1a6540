#include "reports/read/text/clean.h"

#include "reports/read/text/pattern.h"

#include <string.h>

#define TIME "\\d\\d:\\d\\d:\\d\\d"
#define PRECISE_TIME TIME "[\\d.,:+Z-]*+"
#define DATE "\\d{4}-\\d\\d-\\d\\d"
#define PREFIX_END "(?:[ \t]|$)" /* One blank, which an empty line may have lost. */

static const char *after_stamp(const char *text)
{
    static Pattern stamp =
        PATTERN("", "^(?:" DATE "T" PRECISE_TIME "(?: \\d\\d[OE])?" /* GitLab adds the stream. */
                    "|" DATE " " PRECISE_TIME "(?: \\|)?|(?:\\d{4}/\\d\\d/\\d\\d )?" PRECISE_TIME
                    "|\\[(?:" DATE "[T ])?" PRECISE_TIME "\\]"
                    "|\\[ *\\d+\\.\\d+\\]" /* Seconds since the start. */
                    "|\\[[A-Za-z]{3} [A-Za-z]{3} +\\d+ " TIME " [A-Z ]*\\d{4}\\]" /* date */
                    "|#\\d+ \\d+\\.\\d+"                                          /* docker build */
                    "|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\\d+ " PRECISE_TIME
                    ")" PREFIX_END);
    bool may_be_month = g_ascii_isupper(*text) && strcspn(text, " ") == 3;
    bool may_be_stamp = g_ascii_isdigit(*text) || *text == '[' || *text == '#' || may_be_month;
    return may_be_stamp ? pattern_skip(&stamp, text) : NULL;
}

/* The labels of srun --label and ctest -V, of MPICH's -prepend-rank, and of Open MPI's
 * --tag-output: "[1,0]<stdout>:", or from version 5 on "[prterun-node-12@1,0]<stdout>: ". */
static const char *after_label(const char *text, int *rank)
{
    static Pattern label = PATTERN("", "^(?| *(\\d+):" PREFIX_END "|\\[(\\d+)\\]" PREFIX_END
                                       "|\\[\\d[^], ]*,(\\d+)\\]<std[a-z]{3}>:"
                                       "|\\[[^], ]*,(\\d+)\\]<std[a-z]{3}>: ?)");
    g_auto(GStrv) groups =
        *text == '[' || g_ascii_isdigit(*after_blanks(text)) ? pattern_match(&label, text) : NULL;
    if (groups)
        *rank = (int)parse_count(groups[1]);
    return groups ? text + strlen(groups[0]) : NULL;
}

/* pytest marks the failing line with ">" and at least three spaces, which is no deeper quote. */
static const char *after_quote(const char *text, unsigned depth, unsigned depth_before)
{
    static Pattern quote = PATTERN("^>", "^>+" PREFIX_END);
    return depth >= depth_before && after_prefix(text, ">   ") ? NULL : pattern_skip(&quote, text);
}

static const char *after_markup(const char *text)
{
    static Pattern markup =
        PATTERN("", "^(?:##\\[(?:group|error|warning)\\]|::group::|```|<pre>|<code>)");
    return *text && strchr("#:`<", *text) ? pattern_skip(&markup, text) : NULL;
}

/* Drops escape sequences and other invisible characters. Returns the new length. */
static size_t drop_controls(char *line, size_t length)
{
    /* A title or a link, a colour or a movement, or any other escape sequence. */
    static Pattern escape = PATTERN("", "^\\e(?:\\][^\\a\\e]*|\\[[ -?]*[@-~]?|[ -/]*[0-~]?)");
    /* A colour code whose ESC was lost, or spelled out, on the way: "[31m", "^[[31m". */
    static Pattern bare = PATTERN("", "^(?:\\^\\[)?\\[\\d[\\d;]*m(?![]-])");
    /* "[126m-1]" is a parameter, so bare codes are believed only beside a reset. */
    bool has_bare_colours = !memchr(line, '\x1b', length) && strstr(line, "[0m");
    size_t kept = 0;
    for (size_t i = 0; i < length;) {
        guchar byte = line[i];
        const char *rest = byte == '\x1b' ? pattern_skip(&escape, line + i) : NULL;
        if (has_bare_colours && (byte == '[' || byte == '^'))
            rest = pattern_skip(&bare, line + i);
        if (rest) {
            i = rest - line;
        } else if (byte >= ' ' && byte < 0x7f) {
            line[kept++] = line[i++];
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
    /* "gh run view --log" puts the job and the step before the time. */
    static Pattern job_and_step = PATTERN("\t", "^[^\t]*\t[^\t]*\t(?=" DATE "T)");
    const char *stamped = pattern_skip(&job_and_step, line);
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
