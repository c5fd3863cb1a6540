/* pytest_progress.c - what pytest prints while it collects and runs tests. */
#include "reports/read/log/pytest.h"
#include "reports/read/log/pytest_id.h"
#include "reports/read/results/names.h"
#include "reports/read/text/pattern.h"

#include <string.h>

static char *suite_of(const StreamResults *stream, const PytestId *id)
{
    /* PyTorch's suites are named from its test folder, wherever pytest was started. */
    size_t skipped = stream->results->pytorch && after_prefix(id->file, "test/") ? 5 : 0;
    g_autofree char *file = g_strndup(id->file + skipped, id->file_length - skipped);
    return names_suite_of_file(file);
}

static LoggedTest find_test(StreamResults *stream, const PytestId *id)
{
    g_autofree char *suite = suite_of(stream, id);
    g_autofree char *name = g_strndup(id->name, id->name_length);
    return process_log_test(stream_results_ensure_process(stream, FRAMEWORK_PYTEST), suite,
                            *name ? name : LOAD_TEST_NAME);
}

LoggedTest pytest_find(StreamResults *stream, const char *text, const char **rest)
{
    PytestId id;
    if (!pytest_id_parse(text, &id))
        return (LoggedTest){0};
    *rest = id.rest;
    return find_test(stream, &id);
}

static void report(ProcessLog *process, LoggedTest test, const PytestWord *word)
{
    static Pattern reason = PATTERN("^(", "^\\((.*)\\)(?: +\\[[ \\d%/]+\\])?$");
    bool is_bare =
        *after_blanks(word->rest) != '[' && !word->is_timed && !word->is_rerun && !word->is_subtest;
    if (is_bare && outcome_fails(word->outcome, false)) {
        process_log_suspect(process, test, word->outcome);
        return;
    }
    Tf__Attempt *attempt = process_log_report(process, test, word->outcome);
    test.test->retrying = word->is_rerun;
    if (!attempt)
        return;
    attempt->duration_us += word->duration_us;
    g_auto(GStrv) groups = pattern_match(&reason, after_blanks(word->rest));
    if (groups)
        attempt_set_message(attempt, groups[1]);
}

/* Reads an outcome on a line of its own. If several tests are running, a pass or a skip goes to
 * the latest. A failure goes to none, because the summary will name its test. */
static bool read_outcome(StreamResults *stream, ProcessLog *process, const char *text)
{
    PytestWord word;
    const LoggedTest *running = process_log_latest(process);
    if (!running || !pytest_word_find(text, &word))
        return false;
    if (process->running->len > 1)
        results_add_notice(stream->results,
                           "The output of several suites is interleaved, so it is ambiguous which "
                           "test some passes and skips belong to. Failures are read by name.");
    if (process->running->len > 1 && outcome_fails(word.outcome, false))
        g_array_set_size(process->running, process->running->len - 1);
    else
        report(process, *running, &word);
    return true;
}

static bool read_test(StreamResults *stream, const char *text, const char **rest)
{
    PytestId id;
    /* An id with a comma is from a list of them that was wrapped. */
    if (!pytest_id_parse(text, &id) || id.name_length == 0 || id.rest[-1] == ',' ||
        (memcmp(id.rest - 2, "']", 2) == 0 && !memchr(id.name, '[', id.name_length)))
        return false;
    const char *after = after_blanks(id.rest);
    if (after_prefix(after, "<- ")) /* Where an inherited test was defined. */
        after = after_blanks(after + 3 + strcspn(after + 3, " "));
    PytestWord word;
    bool has_word = pytest_word_parse(after, &word);
    if (!has_word && !stream_results_running(stream) && !stream->in_run_test)
        return false;

    stream->results->pytorch |= has_word && word.is_timed;
    LoggedTest test = find_test(stream, &id);
    process_log_start(stream->process, test);
    if (has_word && stream->process->running->len == 1)
        report(stream->process, test, &word);
    else if (*after)
        *rest = after;
    return true;
}

/* "[gw0] [ 12%] PASSED test_a.py::test_b" */
static bool read_distributed(StreamResults *stream, const char *text)
{
    if (!after_prefix(text, "[gw"))
        return false;
    while (*text == '[' && strchr(text, ']'))
        text = after_blanks(strchr(text, ']') + 1);
    PytestWord word;
    if (!pytest_word_parse(text, &word))
        return false;
    stream->results->pytorch |= word.is_timed;
    LoggedTest test = pytest_find(stream, after_blanks(word.rest), &word.rest);
    if (test.test) {
        stream->process->verbose = true;
        stream->process->starts++;
        report(stream->process, test, &word);
    }
    return test.test != NULL;
}

/* "test_a.py ..F.s   [ 40%]", with or without the file. */
static bool read_marks(StreamResults *stream, const char *text)
{
    static const char marks[] = ".FEsxX";
    static const Tf__Outcome outcomes[] = {TF__OUTCOME__PASSED,  TF__OUTCOME__FAILED,
                                           TF__OUTCOME__ERROR,   TF__OUTCOME__SKIPPED,
                                           TF__OUTCOME__XFAILED, TF__OUTCOME__XPASSED};
    static Pattern percent = PATTERN("^[", "^\\[[ \\d%/]+\\]$");
    PytestId id;
    bool has_file = pytest_id_parse(text, &id) && id.name_length == 0;
    const char *first = has_file ? after_blanks(id.rest) : text;
    const char *end = first + strspn(first, ".FEsxXR,u");
    const ProcessLog *current = stream_results_running(stream);
    bool in_session =
        current && current->framework == FRAMEWORK_PYTEST && current->started && !current->verbose;
    if (end == first || !(*end ? pattern_test(&percent, after_blanks(end)) : in_session))
        return false;

    ProcessLog *process = stream_results_ensure_process(stream, FRAMEWORK_PYTEST);
    if (has_file) {
        g_autofree char *suite = suite_of(stream, &id);
        process->marked = results_suite(process->results, suite);
    }
    Counts counts = {0};
    for (const char *c = first; c < end; c++)
        if (strchr(marks, *c))
            counts.of[outcomes[strchr(marks, *c) - marks]]++;
    counts_add(&process->marks, &counts);
    if (process->marked)
        counts_add(&process->marked->unnamed, &counts);
    return true;
}

static bool read_collected(StreamResults *stream, const char *text)
{
    static Pattern collected = PATTERN(
        "collected ", "^(?:collecting .*)?collected (\\d+) items?(?:.* (\\d+) deselected)?");
    static Pattern workers =
        PATTERN("[", "^(?:gw0 \\[(\\d+)\\]|\\d+ workers? \\[(\\d+) items?\\])");
    g_auto(GStrv) local = pattern_match(&collected, text);
    g_auto(GStrv) remote =
        *text == 'g' || g_ascii_isdigit(*text) ? pattern_match(&workers, text) : NULL;
    if (!local && !remote)
        return false;
    ProcessLog *process = stream_results_ensure_process(stream, FRAMEWORK_PYTEST);
    uint32_t count =
        local ? parse_count(local[1]) : parse_count(remote[1]) + parse_count(remote[2]);
    process->size = count - (local ? MIN(count, parse_count(local[2])) : 0);
    process->started = true;
    return true;
}

/* PyTorch's plugins say which tests a process has, and whether it takes up another's. */
static bool read_selection(StreamResults *stream, const char *text)
{
    static Pattern shard = PATTERN("^Running ", "^Running (\\d+) items in this shard(:?)");
    g_auto(GStrv) groups = pattern_match(&shard, text);
    const char *skipped = after_prefix(text, "stepcurrent: skipping ");
    if (!groups && !skipped)
        return false;
    stream->results->pytorch = true;

    /* For a suite that passed, run_test.py prints only these lines, one for each process. */
    const ProcessLog *current = stream_results_running(stream);
    bool follows_list = current && !current->started && current->size > 0;
    if (follows_list && groups && *groups[2])
        stream_results_end_process(stream);
    else if (follows_list)
        return true;
    ProcessLog *process = stream_results_ensure_process(stream, FRAMEWORK_PYTEST);
    if (skipped) {
        process->resumed = true;
        return true;
    }
    process->size = parse_count(groups[1]);
    uint32_t left = process->size;
    for (const char *item = after_blanks(text + strlen(groups[0])); *item; left--) {
        const char *next = strstr(item, ", test/");
        g_autofree char *own = g_strndup(item, next ? (size_t)(next - item) : strlen(item));
        PytestId id;
        if (!pytest_id_parse(own, &id) || strstr(id.rest, ".py::") || (!next && left != 1))
            break;
        id.name_length = strlen(id.name);
        find_test(stream, &id);
        item = next ? next + 2 : "";
    }
    return true;
}

bool pytest_read_progress(StreamResults *stream, const char *text, const char **rest)
{
    if (read_test(stream, text, rest) || read_distributed(stream, text))
        return true;
    ProcessLog *process = stream_results_running(stream);
    if (process && process->framework == FRAMEWORK_PYTEST && read_outcome(stream, process, text))
        return true;
    return read_collected(stream, text) || read_selection(stream, text) || read_marks(stream, text);
}
