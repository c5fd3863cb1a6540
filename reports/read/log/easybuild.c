#include "reports/read/log/easybuild.h"

#include "reports/read/log/easybuild_summary.h"
#include "reports/read/text/pattern.h"

#include <string.h>

enum { MAX_SUMMARY_BYTES = 256 << 10, HEAD_BYTES = 100, CLIPPED_BYTES = 200 };

/* What the first line says. Until September 2022 it counted failed suites, not tests. */
typedef struct {
    bool seen;
    uint32_t failures, errors, suites, tests;
} Head;

/* A log has the summary several times, and one copy is clipped to 300 characters. */
typedef struct {
    Head head;
    EasybuildSummary summary;
    bool is_whole;
} Copy;

struct EasybuildReader {
    Results *results;
    char before[HEAD_BYTES + 1]; /* The end of the previous line. */
    bool in_clipped, in_error;   /* What kind of entry of EasyBuild's log this is. */

    GString *text; /* From the start of a summary on; NULL outside one. */
    Head head;
    bool has_start;   /* It has no first line, but what precedes it shows that none is missing. */
    bool is_doubtful; /* It began with a bullet, as any list does. */
    Copy best;
    bool conflicting;
};

EasybuildReader *easybuild_reader_new(Results *results)
{
    EasybuildReader *reader = g_new0(EasybuildReader, 1);
    reader->results = results;
    return reader;
}

void easybuild_reader_free(EasybuildReader *reader)
{
    if (reader->text)
        g_string_free(reader->text, TRUE);
    g_clear_pointer(&reader->best.summary.suites, results_free);
    g_free(reader);
}

static bool is_whole(const EasybuildReader *reader, const EasybuildSummary *summary, bool has_end)
{
    const Head *head = &reader->head;
    if (summary->is_torn || (reader->in_clipped && summary->bytes > CLIPPED_BYTES))
        return false;
    if (!head->seen)
        return has_end && summary->suites->suites->len > 0 &&
               (summary->has_heading || reader->has_start);
    /* The log of an error goes on to say where it was raised; a paste need not. */
    return (has_end || !reader->in_error) && summary->suites->suites->len >= head->suites &&
           counts_failing(&summary->counted) >= head->failures + head->errors;
}

static guint64 merit(const Copy *copy)
{
    const Results *suites = copy->summary.suites;
    if (!suites)
        return 0;
    return (guint64)copy->is_whole << 40 | (guint64)copy->head.seen << 32 | suites->suites->len;
}

static void end_summary(EasybuildReader *reader, bool at_end_of_log)
{
    g_autoptr(GString) text = g_steal_pointer(&reader->text);
    if (!text)
        return;
    Copy copy = {reader->head, easybuild_summary_parse(text->str, reader->in_clipped), false};
    copy.is_whole = is_whole(reader, &copy.summary, copy.summary.is_followed || !at_end_of_log);
    const Head *old = &reader->best.head, *new = &copy.head;
    reader->conflicting |=
        old->seen && new->seen &&
        (old->tests != new->tests || old->failures != new->failures || old->errors != new->errors);

    bool is_believed = !reader->is_doubtful || counts_total(&copy.summary.counted) > 0;
    if (is_believed && merit(&copy) > 0 && merit(&copy) >= merit(&reader->best)) {
        Copy worse = reader->best;
        reader->best = copy;
        copy = worse;
    }
    g_clear_pointer(&copy.summary.suites, results_free);
}

static void begin_summary(EasybuildReader *reader, Head head)
{
    end_summary(reader, false);
    reader->text = g_string_new(NULL);
    reader->head = head;
    reader->has_start =
        strstr(reader->before, "Exit code: ") || strstr(reader->before, "step pass.");
    reader->is_doubtful = false;
}

static bool parse_head(const char *before, const char *line, const char *end, Head *head)
{
    static Pattern first = PATTERN("outof", "(?:(\\d+)testfailures?,(\\d+)testerrors?|(\\d+)tests?)"
                                            "\\(outof(\\d+)(?:tests)?\\)(?:failed)?:$");
    g_autoptr(GString) squeezed = g_string_new(NULL);
    const char *start = end - line > HEAD_BYTES ? end - HEAD_BYTES : line;
    g_autofree char *text = g_strdup_printf("%s%.*s", before, (int)(end - start), start);
    for (const char *c = text; *c; c++)
        if (*c != ' ' || (c > text && g_ascii_isdigit(c[-1]) && g_ascii_isdigit(c[1])))
            g_string_append_c(squeezed, *c);
    g_auto(GStrv) groups = pattern_match(&first, squeezed->str);
    if (groups)
        *head = (Head){true, parse_count(groups[1]), parse_count(groups[2]), parse_count(groups[3]),
                       parse_count(groups[4])};
    return groups != NULL;
}

/* Finds "34 test failures, 19 test errors (out of 130104):", which may have begun on the line
 * before. Returns what follows it, or NULL. */
static const char *find_head(const EasybuildReader *reader, const char *line, Head *head)
{
    for (const char *colon = line; (colon = strchr(colon, ':')); colon++) {
        size_t at = colon - line;
        bool may_end_head = at < 2 || (colon[-1] == ')' && g_ascii_isdigit(colon[-2])) ||
                            (at >= 6 && after_prefix(colon - 6, "failed"));
        if (may_end_head &&
            (parse_head("", line, colon + 1, head) ||
             (at < HEAD_BYTES && parse_head(reader->before, line, colon + 1, head))))
            return colon + 1;
    }
    return NULL;
}

/* Where a summary starts on a line that is not its first, or NULL. */
static const char *find_list(EasybuildReader *reader, const char *text)
{
    static Pattern row =
        PATTERN(" (", "^\\S*test\\S*(?: \\d+/\\d+)? \\((?:\\d+ (?:total tests|failed)"
                      "[,)]|Terminated with SIG|Undetected or did not)");
    static Pattern missing = PATTERN("^Missing (", "^Missing \\(\\d+\\): ");
    const char *heading = strstr(text, "Failed tests (suites/files):");
    if (!heading && after_prefix(text, "Could not count failed tests for"))
        heading = text;
    bool is_bullet = (*text == '*' || *text == '+') && text[1] == ' ' && strstr(text, "test");
    bool is_missing = pattern_test(&missing, text);
    bool follows_list = reader->text && !reader->head.seen && heading &&
                        (reader->is_doubtful || strstr(reader->before, "step pass."));
    if ((reader->text && !follows_list) || !(heading || is_bullet || is_missing ||
                                             (strchr(text, '(') && strstr(text, "test") &&
                                              !strstr(text, " ... ") && pattern_test(&row, text))))
        return NULL;
    begin_summary(reader, (Head){0});
    reader->is_doubtful = is_bullet && !heading;
    return heading ? heading : is_missing ? strchr(text, ':') + 1 : text;
}

static void read_remarks(Results *results, const char *text)
{
    static Pattern found = PATTERN(" individual tests ",
                                   "Found \\d+ individual tests (?:that exited|with failed)[^=]*");
    static Pattern closing =
        PATTERN("^== ", "Closing log for application name PyTorch version ([\\w.+-]+)");
    g_auto(GStrv) names = pattern_match(&found, text);
    if (names)
        results_add_notice(results, "EasyBuild: %s", names[0]);
    g_auto(GStrv) version = pattern_match(&closing, text);
    if (version)
        results_add_fact(results, "torch.version", version[1]);
}

void easybuild_read(EasybuildReader *reader, const char *line)
{
    const char *text = after_blanks(line);
    if (after_prefix(text, "== ")) {
        end_summary(reader, false);
        reader->in_clipped = false;
        reader->in_error = strstr(text, " ERROR EasyBuild ");
    }
    read_remarks(reader->results, text);

    Head head;
    const char *rest = find_head(reader, text, &head);
    if (rest)
        begin_summary(reader, head);
    else
        rest = find_list(reader, text);
    const char *clip = strstr(text, "(first 300 chars)");
    reader->in_clipped |= clip && (rest ? clip < rest : !reader->text);

    if (reader->text) {
        g_string_append_c(g_string_append(reader->text, rest ? rest : text), '\n');
        if (reader->text->len > MAX_SUMMARY_BYTES)
            end_summary(reader, false);
    }
    size_t length = strlen(text);
    if (length > 0)
        g_strlcpy(reader->before, text + length - MIN(length, HEAD_BYTES), sizeof reader->before);
}

/* EasyBuild's counts are no ground truth: they give way to a log that shows the suite in full. */
static void add_suite(Results *results, ResultSuite *row)
{
    ResultSuite *suite = results_suite(results, row->name);
    if (result_suite_size(suite) == 0)
        results_move_to_end(results, suite);
    bool is_known = result_suite_has_failure(suite);
    if (is_known && result_suite_size(suite) >= result_suite_size(row))
        suite->failed = true;
    else
        result_suite_merge(suite, row, MERGE_RETRY, true);
    suite->unstarted = false;
}

void easybuild_finish(EasybuildReader *reader)
{
    end_summary(reader, true);
    Results *results = reader->results;
    const Copy *best = &reader->best;
    if (!best->summary.suites)
        return;
    bool shows_everything = results->pytorch && !results->partial && results_has_tests(results);
    for (guint i = 0; i < best->summary.suites->suites->len; i++)
        add_suite(results, best->summary.suites->suites->pdata[i]);
    results->pytorch = true;
    if (shows_everything && !reader->conflicting)
        return;

    results->stated.of[TF__OUTCOME__FAILED] = best->head.failures;
    results->stated.of[TF__OUTCOME__ERROR] = best->head.errors;
    results->stated.of[TF__OUTCOME__UNKNOWN] =
        best->head.tests - MIN(best->head.tests, counts_total(&results->stated));
    g_autofree char *gap = g_steal_pointer(&results->partial);
    if (reader->conflicting)
        results_set_partial(results, "it has EasyBuild's summaries of several builds, so it is "
                                     "ambiguous which is meant; the last whole one was read");
    else if (!best->is_whole)
        results_set_partial(results, "a part of EasyBuild's summary is missing");
    else if (gap)
        results_add_notice(results,
                           "The log is partial: %s. But EasyBuild's summary is whole, "
                           "and names every suite that failed.",
                           gap);
}
