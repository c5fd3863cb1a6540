#include "reports/read/log/pytest.h"

#include "proto/util/limits.h"
#include "reports/read/log/pytest_id.h"
#include "reports/read/text/pattern.h"

#include <string.h>

static Sitting *current_session(const Ledger *ledger)
{
    Sitting *sitting = ledger_current(ledger);
    return sitting && sitting->framework == FRAMEWORK_PYTEST ? sitting : NULL;
}

/* The title of "=== title ===", which the caller frees; or NULL. Wrapping may have cost its end. */
static char *parse_title(const char *text, char rule)
{
    const char *start = text, *end = text + strlen(text);
    while (*start == rule)
        start++;
    while (end > start && end[-1] == rule)
        end--;
    if (start == text || *start != ' ' || end - start < 2 || (rule != '=' && end[-1] != ' '))
        return NULL;
    return g_strstrip(g_strndup(start, end - start));
}

/* The lines after a summary belong to its message only if more of pytest's follow them. */
static void end_summary_entry(Sitting *sitting)
{
    Tf__Attempt *attempt = g_steal_pointer(&sitting->summed);
    if (attempt && sitting->continuation->len > 0) {
        g_autofree char *text =
            g_strconcat("E ", attempt->message, "\n", sitting->continuation->str, NULL);
        g_autofree char *message = excerpt_exception(text);
        attempt_set_message(attempt, message);
    }
    g_string_truncate(sitting->continuation, 0);
}

static void enter(Sitting *sitting, Section section)
{
    end_summary_entry(sitting);
    sitting_end_detail(sitting);
    sitting->section = section;
}

static void read_session_start(Ledger *ledger)
{
    Sitting *sitting = current_session(ledger);
    if (sitting && ledger_is_concurrent(ledger)) {
        sitting->sessions++;
        sitting->mixed = true;
        enter(sitting, SECTION_PROGRESS);
    } else if (sitting && sitting->detail && sitting->detail->in_output) {
        sitting->nested++;
    } else {
        ledger_settle(ledger);
        ledger_sitting(ledger, FRAMEWORK_PYTEST)->started = true;
    }
}

/* Tests print closing lines too. pytest's own counts all that it has run, or says why it stopped.
 */
static bool is_closing_quoted(const Ledger *ledger, const Sitting *sitting, const Counts *counts)
{
    if (ledger->in_runner || !sitting->started || sitting->cut_off ||
        sitting->section == SECTION_SUMMARY)
        return false;
    return counts_total(counts) < (sitting->ran_all ? sitting_count_shown(sitting) : sitting->size);
}

static bool read_closing(Ledger *ledger, const char *text)
{
    static Pattern closing = PATTERN(" in ", "^(no tests ran|\\d+ [a-z][\\w ,]*?) in ([\\d.]+) ?s"
                                             "(?:econds)?(?: \\(.*\\))?( =)?");
    g_auto(GStrv) groups = pattern_match(&closing, text);
    Counts counts = {0};
    uint32_t no_total = 0;
    /* Prose may be stuck to it, but only a session makes that likely. */
    const Sitting *session = current_session(ledger);
    bool is_ended = groups && (*groups[3] || !text[strlen(groups[0])] ||
                               (session && session->section == SECTION_SUMMARY));
    if (!is_ended || (*text != 'n' && !counts_parse(groups[1], &counts, &no_total)))
        return false;
    Sitting *sitting = ledger_sitting(ledger, FRAMEWORK_PYTEST);
    if (sitting->nested > 0) {
        sitting->nested--;
        return true;
    }
    if (is_closing_quoted(ledger, sitting, &counts))
        return false;
    /* A conftest.py may drop tests after they were counted as collected. */
    if (sitting->ran_all && !sitting->cut_off && !ledger->in_runner)
        sitting->size = MIN(sitting->size, counts_total(&counts));
    enter(sitting, SECTION_PROGRESS);
    sitting->stated = counts;
    sitting->duration_us = parse_seconds_as_us(groups[2]);
    sitting->closed = true;
    sitting->sessions--;
    sitting_attach_details(sitting);
    return true;
}

static bool read_title(Ledger *ledger, const char *text)
{
    static const struct {
        const char *title;
        Section section;
    } titles[] = {
        {"FAILURES", SECTION_FAILURES},      {"ERRORS", SECTION_ERRORS},
        {"RERUNS", SECTION_RERUNS},          {"short test summary info", SECTION_SUMMARY},
        {"warnings summary", SECTION_OTHER}, {"PASSES", SECTION_OTHER},
        {"XFAILURES", SECTION_OTHER},        {"XPASSES", SECTION_OTHER},
        {"slowest ", SECTION_OTHER},         {"rerun test summary", SECTION_OTHER},
        {"tests coverage", SECTION_OTHER},
    };
    g_autofree char *title = parse_title(text, '=');
    if (!title)
        return false;
    if (g_str_equal(title, "test session starts")) {
        read_session_start(ledger);
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++) {
        if (after_prefix(title, titles[i].title)) {
            Sitting *sitting = ledger_sitting(ledger, FRAMEWORK_PYTEST);
            sitting->has_long_summaries = true;
            if (sitting->nested == 0)
                enter(sitting, titles[i].section);
            return true;
        }
    }
    return read_closing(ledger, title);
}

/* "____ ERROR at setup of TestConv.test_pad[0.5] ____" */
static bool read_heading(Ledger *ledger, const char *text)
{
    static Pattern heading = PATTERN("", "^(?:ERROR at (setup|teardown) of |(ERROR collecting ))?"
                                         "([^\\s\\[]+)(\\[.*\\])?(?: [(\\[].*)?$");
    Sitting *sitting = current_session(ledger);
    Section section = sitting ? sitting->section : SECTION_PROGRESS;
    g_autofree char *title = parse_title(text, '_');
    g_auto(GStrv) groups = title ? pattern_match(&heading, title) : NULL;
    bool is_expected = section >= SECTION_FAILURES && section <= SECTION_RERUNS;
    bool starts_excerpt = !ledger->sitting && after_prefix(text, "___") && strstr(text, "test");
    if (!groups || g_str_equal(title, "_") || !(is_expected || starts_excerpt))
        return false;

    sitting = ledger_sitting(ledger, FRAMEWORK_PYTEST);
    if (starts_excerpt)
        sitting->section = SECTION_FAILURES;
    const char *rest = NULL;
    SittingTest module = *groups[2] ? pytest_find(ledger, groups[3], &rest) : (SittingTest){0};
    if (module.test) {
        sitting_report(sitting, module, TF__OUTCOME__ERROR);
        sitting_begin_detail(sitting, module.suite->name, LOAD_TEST_NAME, TF__OUTCOME__ERROR);
        sitting->fixtures++;
        return true;
    }
    g_auto(GStrv) parts = g_strsplit(groups[3], ".", -1);
    g_autofree char *path = g_strjoinv("::", parts);
    g_autofree char *name = g_strconcat(path, groups[4], NULL);
    sitting_begin_detail(sitting, NULL, name,
                         *groups[1] ? TF__OUTCOME__ERROR : TF__OUTCOME__FAILED);
    sitting->detail->is_rerun = section == SECTION_RERUNS;
    sitting->detail->in_teardown = groups[1][0] == 't';
    return true;
}

/* Prose may be stuck to the last line of a paste. It shows if the line before has the message. */
static const char *without_prose(const char *message, const Tf__Attempt *before)
{
    const char *extra = before ? after_prefix(message, before->message) : NULL;
    bool is_prose = extra && g_ascii_isupper(extra[0]) &&
                    (g_ascii_islower(extra[1]) || extra[1] == ' ') && extra > message &&
                    extra[-1] != ' ' && (strchr(extra, ' ') || g_ascii_ispunct(extra[-1]));
    return is_prose ? before->message : message;
}

/* "FAILED test_a.py::test_b - AssertionError: ..." */
static bool read_summary_entry(Ledger *ledger, const char *text)
{
    PytestWord word;
    NodeId id;
    if (!pytest_word_parse(text, &word) || word.is_rerun || *word.rest != ' ')
        return false;
    const char *rest = after_blanks(word.rest);
    Sitting *sitting = current_session(ledger);
    const Tf__Attempt *before = sitting ? sitting->summed : NULL;
    if (sitting && sitting->section == SECTION_SUMMARY)
        end_summary_entry(sitting);
    if (!node_id_parse(rest, &id))
        return false;
    bool is_module =
        word.outcome == TF__OUTCOME__ERROR && (!*id.rest || after_prefix(id.rest, " - "));
    if (id.name_length == 0 && !is_module)
        return false;

    ledger->results->pytorch |= word.is_timed;
    SittingTest test = pytest_find(ledger, rest, &rest);
    sitting = ledger->sitting;
    if (sitting->section != SECTION_SUMMARY)
        enter(sitting, SECTION_SUMMARY);
    sitting->has_long_summaries |= word.is_timed;
    Tf__Attempt *attempt = sitting_list(sitting, test, word.outcome);
    if (attempt && attempt->duration_us == 0)
        attempt->duration_us = word.duration_us;
    if (attempt && !*attempt->message && after_prefix(rest, " - ")) {
        attempt_set_message(attempt, without_prose(rest + 3, before));
        sitting->summed = attempt_fails(attempt) ? attempt : NULL;
    }
    return true;
}

/* "!!! KeyboardInterrupt !!!", "--- Captured stdout call ---", "- generated xml file: ... -" */
static bool read_divider(Sitting *sitting, const char *text)
{
    g_autofree char *title = *text == '!' || *text == '-' ? parse_title(text, *text) : NULL;
    if (!title)
        return false;
    if (sitting->detail && after_prefix(title, "Captured ")) {
        sitting->detail->in_output = true;
        return false;
    }
    if (*text == '-' && !after_prefix(title, "generated ") && !after_prefix(title, "coverage:"))
        return false;
    sitting->cut_off |= *text == '!';
    sitting->stopped |= strstr(title, "KeyboardInterrupt") || strstr(title, "Exit:");
    enter(sitting, SECTION_OTHER);
    return true;
}

static void read_other(Sitting *sitting, const char *line)
{
    Detail *detail = sitting->detail;
    if (detail && !detail->traceback.text && after_prefix(line, "[gw"))
        return; /* xdist says which worker it was. */
    if (detail)
        excerpt_add_line(detail->in_output ? &detail->output : &detail->traceback, line);
    else if (sitting->summed && sitting->has_long_summaries &&
             sitting->continuation->len < LIMIT_MESSAGE_BYTES)
        g_string_append_printf(sitting->continuation, "E %.*s\n", LIMIT_MESSAGE_BYTES, line);
    else if (sitting_latest(sitting))
        excerpt_add_line(&sitting->noise, line);
}

bool pytest_read(Ledger *ledger, const char *line, const char **rest)
{
    const char *text = after_blanks(line);
    if (*text == '=' && read_title(ledger, text))
        return true;
    Sitting *sitting = current_session(ledger);
    if (sitting && sitting->nested > 0) {
        read_other(sitting, line);
        return true;
    }
    /* What a test printed is not pytest's, and neither is unittest's traceback. */
    const Sitting *any = ledger_current(ledger);
    bool is_quoted = any && any->detail && (any != sitting || any->detail->in_output);
    bool may_sum_up =
        !sitting || !sitting->started || sitting->mixed || sitting->section == SECTION_SUMMARY;
    bool may_progress = !sitting || sitting->section == SECTION_PROGRESS;
    if (sitting && may_progress && strstr(text, "[100%]"))
        sitting->ran_all = true;
    if ((*text == '_' && read_heading(ledger, text)) || (sitting && read_divider(sitting, text)) ||
        (!is_quoted && may_sum_up && read_summary_entry(ledger, text)) ||
        (!is_quoted && (g_ascii_isdigit(*text) || *text == 'n') && read_closing(ledger, text)) ||
        (((may_progress && !is_quoted) || (sitting && sitting->mixed)) &&
         pytest_read_progress(ledger, text, rest)))
        return true;

    sitting = current_session(ledger);
    if (sitting)
        read_other(sitting, line);
    return sitting && (sitting->started || sitting->detail);
}
