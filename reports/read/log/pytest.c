#include "reports/read/log/pytest.h"

#include "proto/util/limits.h"
#include "reports/read/log/pytest_id.h"
#include "reports/read/text/exception.h"
#include "reports/read/text/pattern.h"

#include <string.h>

static ProcessLog *current_session(const StreamResults *stream)
{
    ProcessLog *process = stream_results_current(stream);
    return process && process->framework == FRAMEWORK_PYTEST ? process : NULL;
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
static void end_summary_entry(ProcessLog *process)
{
    Tf__Attempt *attempt = g_steal_pointer(&process->summed);
    if (attempt && process->continuation->len > 0) {
        g_autofree char *text =
            g_strconcat("E ", attempt->message, "\n", process->continuation->str, NULL);
        g_autofree char *message = exception_in_traceback(text);
        attempt_set_message(attempt, message);
    }
    g_string_truncate(process->continuation, 0);
}

static void enter(ProcessLog *process, PytestSection section)
{
    end_summary_entry(process);
    process_log_end_detail(process);
    process->section = section;
}

static void read_session_start(StreamResults *stream)
{
    ProcessLog *process = current_session(stream);
    if (process && stream_results_is_concurrent(stream)) {
        process->sessions++;
        process->mixed = true;
        enter(process, SECTION_PROGRESS);
    } else if (process && process->detail && process->detail->in_output) {
        process->nested++;
    } else {
        stream_results_settle(stream);
        stream_results_process(stream, FRAMEWORK_PYTEST)->started = true;
    }
}

/* Tests print closing lines too. pytest's own counts all that it has run, or says why it stopped.
 */
static bool is_closing_quoted(const StreamResults *stream, const ProcessLog *process,
                              const Counts *counts)
{
    if (stream->in_runner || !process->started || process->cut_off ||
        process->section == SECTION_SUMMARY)
        return false;
    return counts_total(counts) <
           (process->ran_all ? process_log_count_shown(process) : process->size);
}

static bool read_closing(StreamResults *stream, const char *text)
{
    static Pattern closing = PATTERN(" in ", "^(no tests ran|\\d+ [a-z][\\w ,]*?) in ([\\d.]+) ?s"
                                             "(?:econds)?(?: \\(.*\\))?( =)?");
    g_auto(GStrv) groups = pattern_match(&closing, text);
    Counts counts = {0};
    uint32_t no_total = 0;
    /* Prose may be stuck to it, but only a session makes that likely. */
    const ProcessLog *session = current_session(stream);
    bool is_ended = groups && (*groups[3] || !text[strlen(groups[0])] ||
                               (session && session->section == SECTION_SUMMARY));
    if (!is_ended || (*text != 'n' && !counts_parse(groups[1], &counts, &no_total)))
        return false;
    ProcessLog *process = stream_results_process(stream, FRAMEWORK_PYTEST);
    if (process->nested > 0) {
        process->nested--;
        return true;
    }
    if (is_closing_quoted(stream, process, &counts))
        return false;
    /* A conftest.py may drop tests after they were counted as collected. */
    if (process->ran_all && !process->cut_off && !stream->in_runner)
        process->size = MIN(process->size, counts_total(&counts));
    enter(process, SECTION_PROGRESS);
    process->stated = counts;
    process->duration_us = parse_seconds_as_us(groups[2]);
    process->closed = true;
    process->sessions--;
    process_log_attach_details(process);
    return true;
}

static bool read_title(StreamResults *stream, const char *text)
{
    static const struct {
        const char *title;
        PytestSection section;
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
        read_session_start(stream);
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++) {
        if (after_prefix(title, titles[i].title)) {
            ProcessLog *process = stream_results_process(stream, FRAMEWORK_PYTEST);
            process->has_long_summaries = true;
            if (process->nested == 0)
                enter(process, titles[i].section);
            return true;
        }
    }
    return read_closing(stream, title);
}

/* "____ ERROR at setup of TestConv.test_pad[0.5] ____" */
static bool read_heading(StreamResults *stream, const char *text)
{
    static Pattern heading = PATTERN("", "^(?:ERROR at (setup|teardown) of |(ERROR collecting ))?"
                                         "([^\\s\\[]+)(\\[.*\\])?(?: [(\\[].*)?$");
    ProcessLog *process = current_session(stream);
    PytestSection section = process ? process->section : SECTION_PROGRESS;
    g_autofree char *title = parse_title(text, '_');
    g_auto(GStrv) groups = title ? pattern_match(&heading, title) : NULL;
    bool is_expected = section >= SECTION_FAILURES && section <= SECTION_RERUNS;
    bool starts_excerpt = !stream->process && after_prefix(text, "___") && strstr(text, "test");
    if (!groups || g_str_equal(title, "_") || !(is_expected || starts_excerpt))
        return false;

    process = stream_results_process(stream, FRAMEWORK_PYTEST);
    if (starts_excerpt)
        process->section = SECTION_FAILURES;
    const char *rest = NULL;
    LoggedTest module = *groups[2] ? pytest_find(stream, groups[3], &rest) : (LoggedTest){0};
    if (module.test) {
        process_log_report(process, module, TF__OUTCOME__ERROR);
        process_log_begin_detail(process, module.suite->name, LOAD_TEST_NAME, TF__OUTCOME__ERROR);
        process->fixtures++;
        return true;
    }
    g_auto(GStrv) parts = g_strsplit(groups[3], ".", -1);
    g_autofree char *path = g_strjoinv("::", parts);
    g_autofree char *name = g_strconcat(path, groups[4], NULL);
    process_log_begin_detail(process, NULL, name,
                             *groups[1] ? TF__OUTCOME__ERROR : TF__OUTCOME__FAILED);
    process->detail->is_rerun = section == SECTION_RERUNS;
    process->detail->in_teardown = groups[1][0] == 't';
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
static bool read_summary_entry(StreamResults *stream, const char *text)
{
    PytestWord word;
    NodeId id;
    if (!pytest_word_parse(text, &word) || word.is_rerun || *word.rest != ' ')
        return false;
    const char *rest = after_blanks(word.rest);
    ProcessLog *process = current_session(stream);
    const Tf__Attempt *before = process ? process->summed : NULL;
    if (process && process->section == SECTION_SUMMARY)
        end_summary_entry(process);
    if (!node_id_parse(rest, &id))
        return false;
    bool is_module =
        word.outcome == TF__OUTCOME__ERROR && (!*id.rest || after_prefix(id.rest, " - "));
    if (id.name_length == 0 && !is_module)
        return false;

    stream->results->pytorch |= word.is_timed;
    LoggedTest test = pytest_find(stream, rest, &rest);
    process = stream->process;
    if (process->section != SECTION_SUMMARY)
        enter(process, SECTION_SUMMARY);
    process->has_long_summaries |= word.is_timed;
    Tf__Attempt *attempt = process_log_list(process, test, word.outcome);
    if (attempt && attempt->duration_us == 0)
        attempt->duration_us = word.duration_us;
    if (attempt && !*attempt->message && after_prefix(rest, " - ")) {
        attempt_set_message(attempt, without_prose(rest + 3, before));
        process->summed = attempt_fails(attempt) ? attempt : NULL;
    }
    return true;
}

/* "!!! KeyboardInterrupt !!!", "--- Captured stdout call ---", "- generated xml file: ... -" */
static bool read_divider(ProcessLog *process, const char *text)
{
    g_autofree char *title = *text == '!' || *text == '-' ? parse_title(text, *text) : NULL;
    if (!title)
        return false;
    if (process->detail && after_prefix(title, "Captured ")) {
        process->detail->in_output = true;
        return false;
    }
    if (*text == '-' && !after_prefix(title, "generated ") && !after_prefix(title, "coverage:"))
        return false;
    process->cut_off |= *text == '!';
    process->stopped |= strstr(title, "KeyboardInterrupt") || strstr(title, "Exit:");
    enter(process, SECTION_OTHER);
    return true;
}

static void read_other(ProcessLog *process, const char *line)
{
    Detail *detail = process->detail;
    if (detail && !detail->traceback.text && after_prefix(line, "[gw"))
        return; /* xdist says which worker it was. */
    if (detail)
        excerpt_add_line(detail->in_output ? &detail->output : &detail->traceback, line);
    else if (process->summed && process->has_long_summaries &&
             process->continuation->len < LIMIT_MESSAGE_BYTES)
        g_string_append_printf(process->continuation, "E %.*s\n", LIMIT_MESSAGE_BYTES, line);
    else if (process_log_latest(process))
        excerpt_add_line(&process->noise, line);
}

bool pytest_read(StreamResults *stream, const char *line, const char **rest)
{
    const char *text = after_blanks(line);
    if (*text == '=' && read_title(stream, text))
        return true;
    ProcessLog *process = current_session(stream);
    if (process && process->nested > 0) {
        read_other(process, line);
        return true;
    }
    /* What a test printed is not pytest's, and neither is unittest's traceback. */
    const ProcessLog *any = stream_results_current(stream);
    bool is_quoted = any && any->detail && (any != process || any->detail->in_output);
    bool may_sum_up =
        !process || !process->started || process->mixed || process->section == SECTION_SUMMARY;
    bool may_progress = !process || process->section == SECTION_PROGRESS;
    if (process && may_progress && strstr(text, "[100%]"))
        process->ran_all = true;
    if ((*text == '_' && read_heading(stream, text)) || (process && read_divider(process, text)) ||
        (!is_quoted && may_sum_up && read_summary_entry(stream, text)) ||
        (!is_quoted && (g_ascii_isdigit(*text) || *text == 'n') && read_closing(stream, text)) ||
        (((may_progress && !is_quoted) || (process && process->mixed)) &&
         pytest_read_progress(stream, text, rest)))
        return true;

    process = current_session(stream);
    if (process)
        read_other(process, line);
    return process && (process->started || process->detail);
}
