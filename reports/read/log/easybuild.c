#include "reports/read/log/easybuild.h"

#include "reports/read/text/pattern.h"

#include <string.h>

enum { MAX_SUMMARY_BYTES = 256 << 10, HEAD_BYTES = 100, CLIPPED_BYTES = 200 };

/* The numbers in a summary's first line. Until September 2022 it counted failed suites, not
 * tests. */
typedef struct {
    bool seen;
    uint32_t failures, errors, suites, tests;
} SummaryHead;

/* The suites that a summary lists. */
typedef struct {
    Results *suites;  /* Each has failed, and has the counts of its rows or a reason. */
    Counts counted;   /* All rows, added up. */
    bool has_heading; /* "Failed tests (suites/files):" */
    bool is_followed; /* By other text, so that nothing is missing at its end. */
    bool is_torn;     /* It ends inside a row, or just after a heading. */
    size_t bytes;
} EasybuildSummary;

/* A log has the summary several times, and one copy is clipped to 300 characters. */
typedef struct {
    SummaryHead head;
    EasybuildSummary summary;
    bool is_whole;
} SummaryCopy;

struct EasybuildReader {
    Results *results;
    char before[HEAD_BYTES + 1]; /* The end of the previous line. */
    bool in_clipped, in_error;   /* What kind of entry of EasyBuild's log this is. */

    GString *text; /* From the start of a summary on; NULL outside one. */
    SummaryHead head;
    bool has_start;   /* The text before it shows that it is not cut at the start. */
    bool is_doubtful; /* It began with a bullet, as any list does. */
    bool is_missing;  /* It is the error message's list of suites without counts. */
    SummaryCopy best;
    bool conflicting;
};

EasybuildReader *easybuild_reader_new(Results *results)
{
    EasybuildReader *reader = g_new0(EasybuildReader, 1);
    reader->results = results;
    return reader;
}

/* Skips blanks, commas and line ends, which are spelled out in a message that went through
 * repr(). */
static const char *after_space(const char *text)
{
    for (;;) {
        if (g_ascii_isspace(*text) || *text == ',')
            text++;
        else if (after_prefix(text, "\\n") || after_prefix(text, "\\t"))
            text += 2;
        else
            return text;
    }
}

/* Returns what follows the phrase, or NULL. The phrase is given without blanks, and the text may
 * have them anywhere, or end within the phrase. */
static const char *after_phrase(const char *text, const char *phrase)
{
    for (; *phrase && *(text = after_space(text)); phrase++)
        if (*text++ != *phrase)
            return NULL;
    return text;
}

static const char *after_heading(const char *text, EasybuildSummary *summary)
{
    const char *rest = after_phrase(text, "Failedtests(suites/files):");
    summary->has_heading |= rest != NULL;
    if (!rest)
        rest = after_phrase(text, "Couldnotcountfailedtestsforthefollowingtestsuites/files:");
    if (!rest)
        rest = after_phrase(text, "Countedfailuresoftestsfromthefollowingtestsuites/filesthatare"
                                  "notcontainedinthesummaryoutputofPyTorch:");
    return rest;
}

/* Skips a bullet of any kind, since Markdown turns one into another. */
static const char *after_bullet(const char *text)
{
    const char *rest = strchr("*+?-", *text) ? text + 1 : after_prefix(text, "•");
    return rest && (*rest == '\0' || g_ascii_isspace(*rest)) ? after_space(rest) : text;
}

static const char *after_shard(const char *text)
{
    const char *shard = after_space(text);
    size_t digits = strspn(shard, "0123456789");
    if (digits == 0 || shard[digits] != '/')
        return text;
    return shard + digits + 1 + strspn(shard + digits + 1, "0123456789");
}

/* The end of the parentheses at `open`, or NULL. */
static const char *find_close(const char *open)
{
    enum { LONGEST_ROW = 400 };
    int depth = 0;
    for (const char *c = open; *c && c - open < LONGEST_ROW; c++)
        if ((depth += (*c == '(') - (*c == ')')) == 0)
            return c;
    return NULL;
}

/* Without line ends, the last name of the "*" list runs into that of the first row, which the
 * list has too. Returns the row's own name. */
static const char *split_joined_name(EasybuildSummary *summary, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 1; i < length; i++) {
        bool is_doubled = 2 * i == length && memcmp(name, name + i, i) == 0;
        g_autofree char *first = g_strndup(name, i);
        if (is_doubled || (strstr(first, "test") && results_find(summary->suites, name + i))) {
            results_suite(summary->suites, first)->failed = true;
            return name + i;
        }
    }
    return name;
}

static void add_row(EasybuildSummary *summary, const char *name, const char *remark, bool bulleted)
{
    Counts counts = {0};
    uint32_t tests = 0;
    bool has_counts =
        g_ascii_isdigit(*after_space(remark)) && counts_parse(remark, &counts, &tests);
    ResultSuite *suite = results_suite(
        summary->suites, has_counts && bulleted ? split_joined_name(summary, name) : name);
    suite->failed = true;
    if (has_counts) {
        results_move_to_end(summary->suites, suite); /* Reports keep the order of the rows. */
        counts_imply_passed(&counts, tests);
        counts_add(&suite->unnamed, &counts);
        counts_add(&summary->counted, &counts);
        suite->strict |= tests > 0;
    } else if (*remark) {
        const char *signal = strstr(remark, "SIG");
        g_free(suite->reason);
        suite->reason = signal ? g_strconcat("Terminated with ", signal, NULL) : NULL;
        suite->cut_short = true;
    } else if (bulleted && result_suite_size(suite) > 0) {
        suite->cut_short = true; /* One shard was counted, and another was not. */
    }
}

/* Reads "* NAME", "NAME 1/2 (COUNTS)" or "NAME (REASON)". Returns what follows, or NULL. */
static const char *read_item(EasybuildSummary *summary, const char *text, bool clipped)
{
    /* Without line ends, EasyBuild's next sentence is stuck to a name. */
    static Pattern word =
        PATTERN("", "^[" SUITE_BYTES "]{1,512}?(?=(?:You can|The PyTorch) |[^" SUITE_BYTES "]|$)");
    const char *start = after_bullet(text), *end = pattern_skip(&word, start);
    end = end ? end : start;
    g_autofree char *name = g_strndup(start, end - start);
    const char *rest = after_shard(end), *open = after_space(rest);
    bool has_remark = *open == '(' && !after_phrase(open, "(ateasybuild") &&
                      !after_prefix(open, "(at ") && !after_prefix(open, "(took");
    const char *close = has_remark ? find_close(open) : NULL;

    /* A word of prose may contain "test" too, so a name needs a bullet, a remark, a _ or a /. */
    bool is_name =
        strstr(name, "test") && !g_ascii_isupper(*name) &&
        (start != text || has_remark || strpbrk(name, "_/") || g_str_equal(name, "doctests"));
    summary->is_torn = (has_remark && !close) || (!*open && (!is_name || clipped)) ||
                       (clipped && !has_remark && after_prefix(open, "(took"));
    if (!is_name || (summary->is_torn && !has_remark))
        return NULL;
    g_autofree char *remark = close ? g_strndup(open + 1, close - open - 1) : g_strdup("");
    add_row(summary, name, remark, start != text);
    return close ? close + 1 : summary->is_torn ? NULL : rest;
}

/* Reads what follows the summary's first line, wherever its lines were broken or joined. If the
 * text was `clipped` to a length, a name at its end is not believed. The caller frees `suites`. */
static EasybuildSummary parse_summary(const char *text, bool clipped)
{
    EasybuildSummary summary = {.suites = results_new()};
    const char *next = after_space(text);
    while (*next) {
        const char *rest = after_heading(next, &summary);
        summary.is_torn = rest != NULL;
        rest = rest ? rest : read_item(&summary, next, clipped);
        /* Someone may have written a remark behind the first line. */
        const char *first_end = strchr(text, '\n');
        if (!rest && first_end && next < first_end && next == after_space(text))
            rest = first_end;
        if (!rest)
            break;
        next = after_space(rest);
    }
    summary.is_followed = *next && !summary.is_torn;
    summary.bytes = next - text;
    return summary;
}

static bool is_whole(const EasybuildReader *reader, const EasybuildSummary *summary, bool has_end)
{
    const SummaryHead *head = &reader->head;
    if (summary->is_torn || (reader->in_clipped && summary->bytes > CLIPPED_BYTES))
        return false;
    if (!head->seen)
        return has_end && summary->suites->suites->len > 0 &&
               (summary->has_heading || reader->has_start);
    /* In EasyBuild's log, an error ends with where it was raised, so a whole summary is followed
     * by text. */
    return (has_end || !reader->in_error) && summary->suites->suites->len >= head->suites &&
           counts_failing(&summary->counted) >= head->failures + head->errors;
}

static guint64 completeness(const SummaryCopy *copy)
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
    SummaryCopy copy = {reader->head, parse_summary(text->str, reader->in_clipped), false};
    copy.is_whole = is_whole(reader, &copy.summary, copy.summary.is_followed || !at_end_of_log);
    const SummaryHead *old = &reader->best.head, *new = &copy.head;
    reader->conflicting |=
        old->seen && new->seen &&
        (old->tests != new->tests || old->failures != new->failures || old->errors != new->errors);

    /* EasyBuild 5 may name these suites nowhere else, so they count whichever copy is best. */
    for (guint i = 0; reader->is_missing && i < copy.summary.suites->suites->len; i++) {
        const ResultSuite *suite = copy.summary.suites->suites->pdata[i];
        results_suite(reader->results, suite->name)->failed = true;
    }

    bool is_believed = !reader->is_doubtful || counts_total(&copy.summary.counted) > 0;
    if (is_believed && completeness(&copy) > 0 &&
        completeness(&copy) >= completeness(&reader->best)) {
        SummaryCopy worse = reader->best;
        reader->best = copy;
        copy = worse;
    }
    g_clear_pointer(&copy.summary.suites, results_free);
}

static void begin_summary(EasybuildReader *reader, SummaryHead head)
{
    end_summary(reader, false);
    reader->text = g_string_new(NULL);
    reader->head = head;
    reader->has_start =
        strstr(reader->before, "Exit code: ") || strstr(reader->before, "step pass.");
    reader->is_doubtful = reader->is_missing = false;
}

static bool parse_head(const char *before, const char *line, const char *end, SummaryHead *head)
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
        *head = (SummaryHead){true, parse_count(groups[1]), parse_count(groups[2]),
                              parse_count(groups[3]), parse_count(groups[4])};
    return groups != NULL;
}

/* Finds "34 test failures, 19 test errors (out of 130104):", which may have begun on the line
 * before. Returns what follows it, or NULL. */
static const char *find_head(const EasybuildReader *reader, const char *line, SummaryHead *head)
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
    const char *heading = strstr(text, "Failed tests (suites/files):");
    if (!heading && after_prefix(text, "Could not count failed tests for"))
        heading = text;
    bool is_bullet = (*text == '*' || *text == '+') && text[1] == ' ' && strstr(text, "test");
    bool follows_list = reader->text && !reader->head.seen && heading &&
                        (reader->is_doubtful || strstr(reader->before, "step pass."));
    if ((reader->text && !follows_list) || !(heading || is_bullet ||
                                             (strchr(text, '(') && strstr(text, "test") &&
                                              !strstr(text, " ... ") && pattern_test(&row, text))))
        return NULL;
    begin_summary(reader, (SummaryHead){0});
    reader->is_doubtful = is_bullet && !heading;
    return heading ? heading : text;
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
    static Pattern missing = PATTERN("Missing (", "(?:^|[.!] ?|\\\\n)Missing \\(\\d+\\): ");
    const char *text = after_blanks(line);
    if (after_prefix(text, "== ")) {
        end_summary(reader, false);
        reader->in_clipped = false;
        reader->in_error = strstr(text, " ERROR EasyBuild ");
    }
    read_remarks(reader->results, text);

    SummaryHead head;
    const char *rest = find_head(reader, text, &head);
    const char *names = pattern_skip(&missing, text);
    if (names) {
        begin_summary(reader, (SummaryHead){0});
        reader->is_missing = true;
    }
    if (rest && names && names < rest) /* The log has lost its line ends. */
        g_string_append_len(reader->text, names, rest - names);
    if (rest)
        begin_summary(reader, head);
    else
        rest = names ? names : find_list(reader, text);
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

/* Adds a row of the summary. EasyBuild miscounts at times, so the suite's own output wins if it
 * is whole. */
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

static void add_summary(const EasybuildReader *reader)
{
    Results *results = reader->results;
    const SummaryCopy *best = &reader->best;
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

void easybuild_finish(EasybuildReader *reader)
{
    end_summary(reader, true);
    if (reader->best.summary.suites) {
        add_summary(reader);
        results_free(reader->best.summary.suites);
    }
    g_free(reader);
}
