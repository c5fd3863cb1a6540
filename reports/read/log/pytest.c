#include "reports/read/log/pytest.h"

#include "proto/util/limits.h"
#include "reports/read/log/pytest_id.h"
#include "reports/read/text/exception.h"
#include "reports/read/text/pattern.h"

#include <string.h>

static ProcessLog *running_pytest(const StreamResults *stream)
{
    ProcessLog *process = stream_results_running(stream);
    return process && process->framework == FRAMEWORK_PYTEST ? process : NULL;
}

/* Returns the title of "=== title ===", or NULL. The caller frees it. The closing rule may be
 * missing, as in a wrapped log. */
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

/* Adds the lines that followed a summary entry to its message. This is done only when more of
 * pytest's output follows, since the lines at the end of a paste may be prose. */
static void end_summary_entry(ProcessLog *process)
{
    Tf__Attempt *attempt = g_steal_pointer(&process->summarised);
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
    ProcessLog *process = running_pytest(stream);
    if (process && stream_results_is_concurrent(stream)) {
        process->writers++;
        process->interleaved = true;
        enter(process, PYTEST_PROGRESS);
    } else if (process && process->detail && process->detail->in_output) {
        process->nested++;
    } else {
        stream_results_end_process(stream);
        stream_results_ensure_process(stream, FRAMEWORK_PYTEST)->started = true;
    }
}

/* Whether a test printed this closing line. pytest's own counts every test that has run, unless
 * pytest has said why it stopped early. */
static bool is_closing_quoted(const StreamResults *stream, const ProcessLog *process,
                              const Counts *counts)
{
    if (stream->in_run_test || !process->started || process->cut_off ||
        process->section == PYTEST_SUMMARY)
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
    /* Prose may be stuck to the line, which is believed only after a summary. */
    const ProcessLog *running = running_pytest(stream);
    bool is_ended = groups && (*groups[3] || !text[strlen(groups[0])] ||
                               (running && running->section == PYTEST_SUMMARY));
    if (!is_ended || (*text != 'n' && !counts_parse(groups[1], &counts, NULL)))
        return false;
    ProcessLog *process = stream_results_ensure_process(stream, FRAMEWORK_PYTEST);
    if (process->nested > 0) {
        process->nested--;
        return true;
    }
    process->stated = counts;
    if (is_closing_quoted(stream, process, &counts))
        return false;
    if (*groups[3] && counts_failing(&counts) == 0) /* Its first rule is gone, and perhaps more. */
        results_set_partial(stream->results, "the start of its closing counts is missing");
    uint32_t counted = counts_total(&counts);
    if (process->ran_all && !process->cut_off && !stream->in_run_test && counted < process->size) {
        results_add_notice(stream->results,
                           "pytest collected %u tests, and reached 100%% after %u. A conftest.py "
                           "or a plugin must have dropped the others.",
                           process->size, counted);
        process->size = counted;
    }
    enter(process, PYTEST_PROGRESS);
    process->duration_us = parse_seconds_as_us(groups[2]);
    process->closed = true;
    process->writers--;
    process_log_attach_details(process);
    return true;
}

static bool read_title(StreamResults *stream, const char *text)
{
    static const struct {
        const char *title;
        PytestSection section;
    } titles[] = {
        {"FAILURES", PYTEST_FAILURES},      {"ERRORS", PYTEST_ERRORS},
        {"RERUNS", PYTEST_RERUNS},          {"short test summary info", PYTEST_SUMMARY},
        {"warnings summary", PYTEST_OTHER}, {"PASSES", PYTEST_OTHER},
        {"XFAILURES", PYTEST_OTHER},        {"XPASSES", PYTEST_OTHER},
        {"slowest ", PYTEST_OTHER},         {"rerun test summary", PYTEST_OTHER},
        {"tests coverage", PYTEST_OTHER},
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
            ProcessLog *process = stream_results_ensure_process(stream, FRAMEWORK_PYTEST);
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
    ProcessLog *process = running_pytest(stream);
    PytestSection section = process ? process->section : PYTEST_PROGRESS;
    g_autofree char *title = parse_title(text, '_');
    g_auto(GStrv) groups = title ? pattern_match(&heading, title) : NULL;
    bool is_expected = section >= PYTEST_FAILURES && section <= PYTEST_RERUNS;
    bool starts_excerpt = !stream->process && after_prefix(text, "___") && strstr(text, "test");
    if (!groups || g_str_equal(title, "_") || !(is_expected || starts_excerpt))
        return false;

    process = stream_results_ensure_process(stream, FRAMEWORK_PYTEST);
    if (starts_excerpt)
        process->section = PYTEST_FAILURES;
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
                             *groups[1] || *groups[2] ? TF__OUTCOME__ERROR : TF__OUTCOME__FAILED);
    process->detail->is_rerun = section == PYTEST_RERUNS;
    process->detail->in_teardown = groups[1][0] == 't';
    return true;
}

/* Returns the message without the prose that may be stuck to the last line of a paste. The prose
 * can be told apart only if the entry before has the same message. */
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
    PytestId id;
    if (!pytest_word_parse(text, &word) || word.is_rerun || *word.rest != ' ')
        return false;
    const char *rest = after_blanks(word.rest);
    ProcessLog *process = running_pytest(stream);
    const Tf__Attempt *before = process ? process->summarised : NULL;
    if (process && process->section == PYTEST_SUMMARY)
        end_summary_entry(process);
    if (!pytest_id_parse(rest, &id))
        return false;
    bool is_module =
        word.outcome == TF__OUTCOME__ERROR && (!*id.rest || after_prefix(id.rest, " - "));
    if (id.name_length == 0 && !is_module)
        return false;

    stream->results->pytorch |= word.is_timed;
    LoggedTest test = pytest_find(stream, rest, &rest);
    process = stream->process;
    if (process->section != PYTEST_SUMMARY)
        enter(process, PYTEST_SUMMARY);
    process->has_long_summaries |= word.is_timed;
    process->subfailed += word.is_subtest && !test.test->listed;
    Tf__Attempt *attempt = process_log_list(process, test, word.outcome);
    if (attempt && attempt->duration_us == 0)
        attempt->duration_us = word.duration_us;
    if (attempt && !*attempt->message && after_prefix(rest, " - ")) {
        attempt_set_message(attempt, without_prose(rest + 3, before));
        process->summarised = attempt_fails(attempt) ? attempt : NULL;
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
    enter(process, PYTEST_OTHER);
    return true;
}

static void read_other(ProcessLog *process, const char *line)
{
    FailureDetail *detail = process->detail;
    if (detail && !detail->traceback.text && after_prefix(line, "[gw"))
        return; /* xdist says which worker it was. */
    if (detail)
        excerpt_add_line(detail->in_output ? &detail->output : &detail->traceback, line);
    else if (process->summarised && process->has_long_summaries &&
             process->continuation->len < LIMIT_MESSAGE_BYTES)
        g_string_append_printf(process->continuation, "E %.*s\n", LIMIT_MESSAGE_BYTES, line);
    else if (process_log_latest(process))
        excerpt_add_line(&process->test_output, line);
}

bool pytest_read(StreamResults *stream, const char *line, const char **rest)
{
    const char *text = after_blanks(line);
    if (*text == '=' && read_title(stream, text))
        return true;
    ProcessLog *process = running_pytest(stream);
    if (process && process->nested > 0) {
        read_other(process, line);
        return true;
    }
    /* A line in a test's captured output, or in a traceback of unittest's, is not pytest's own. */
    const ProcessLog *any = stream_results_running(stream);
    bool is_quoted = any && any->detail && (any != process || any->detail->in_output);
    bool may_sum_up =
        !process || !process->started || process->interleaved || process->section == PYTEST_SUMMARY;
    bool may_progress = !process || process->section == PYTEST_PROGRESS;
    if (process && may_progress && strstr(text, "[100%]"))
        process->ran_all = true;
    if ((*text == '_' && read_heading(stream, text)) || (process && read_divider(process, text)) ||
        (!is_quoted && may_sum_up && read_summary_entry(stream, text)) ||
        (!is_quoted && (g_ascii_isdigit(*text) || *text == 'n') && read_closing(stream, text)) ||
        (((may_progress && !is_quoted) || (process && process->interleaved)) &&
         pytest_read_progress(stream, text, rest)))
        return true;

    process = running_pytest(stream);
    if (process)
        read_other(process, line);
    return process && (process->started || process->detail);
}
