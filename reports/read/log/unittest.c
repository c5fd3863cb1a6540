#include "reports/read/log/unittest.h"

#include "proto/util/limits.h"
#include "reports/read/results/names.h"
#include "reports/read/text/pattern.h"

#include <string.h>

typedef struct {
    char *suite, *name;
    bool is_fixture;
    const char *rest; /* What follows it on its line. */
} UnittestId;

static void id_clear(UnittestId *id)
{
    g_free(id->suite);
    g_free(id->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UnittestId, id_clear)

/* Reads "test_pad (nn.test_conv.TestConv)", to which Python 3.11 adds the function again. */
static bool parse_id(const char *text, UnittestId *id)
{
    static Pattern dotted_name = PATTERN("", "^(?!\\d)[" WORD_BYTES ".<>-]+\\)");
    size_t length = strcspn(text, " ");
    const char *place = after_prefix(text + length, " (");
    const char *end = place ? strchr(place, ')') : NULL;
    if (!end || length == 0 || end - text > LIMIT_NAME_BYTES)
        return false;
    id->rest = end + 1;
    if ((size_t)(end - place) > length && *(end - length - 1) == '.' &&
        memcmp(end - length, text, length) == 0)
        end -= length + 1;
    id->is_fixture = after_prefix(text, "setUp") || after_prefix(text, "tearDown");
    if (!pattern_test(&dotted_name, place) || (!id->is_fixture && !memchr(place, '.', end - place)))
        return false;

    g_autofree char *function = g_strndup(text, length);
    g_autofree char *dotted = g_strndup(place, end - place);
    g_autofree char *classes = NULL;
    if (after_prefix(dotted, "unittest.loader.")) {
        id->suite = g_strdelimit(g_steal_pointer(&function), ".", '/');
        id->name = g_strdup(LOAD_TEST_NAME);
        return true;
    }
    names_split_dotted(dotted, &id->suite, &classes);
    id->name = names_test(classes, function);
    /* A build prints such lines too: "ERROR: undefined (solver.o)". */
    return *classes || id->is_fixture || after_prefix(function, "test");
}

typedef struct {
    Tf__Outcome outcome;
    const char *rest; /* A skip's reason, or xmlrunner's time. */
} UnittestWord;

static bool parse_word(const char *text, UnittestWord *word)
{
    static const struct {
        const char *text;
        Tf__Outcome outcome;
    } words[] = {
        {"ok", TF__OUTCOME__PASSED},
        {"FAIL", TF__OUTCOME__FAILED},
        {"ERROR", TF__OUTCOME__ERROR},
        {"skipped", TF__OUTCOME__SKIPPED},
        {"skip", TF__OUTCOME__SKIPPED},
        {"expected failure", TF__OUTCOME__XFAILED},
        {"unexpected success", TF__OUTCOME__XPASSED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        const char *rest = after_prefix(text, words[i].text);
        if (!rest)
            continue;
        *word = (UnittestWord){words[i].outcome, rest};
        bool is_timed = after_prefix(rest, " (") && g_ascii_isdigit(rest[2]);
        bool has_reason = word->outcome == TF__OUTCOME__SKIPPED &&
                          (after_prefix(rest, " '") || after_prefix(rest, " \"") || *rest == ':');
        if (*rest == '\0' || is_timed || has_reason)
            return true;
    }
    return false;
}

/* A word stands alone, or behind the dots that end the test's description. */
static bool find_word(const char *text, UnittestWord *word)
{
    const char *dots = strstr(text, "... ");
    return parse_word(text, word) || (dots && parse_word(dots + 4, word));
}

static void report(ProcessLog *process, LoggedTest test, UnittestWord word)
{
    /* PyTorch 1.x retried within unittest, and passed a success off as an unexpected one. */
    if (test.test->retrying && word.outcome == TF__OUTCOME__XPASSED)
        word.outcome = TF__OUTCOME__PASSED;
    Tf__Attempt *attempt = process_log_report(process, test, word.outcome);
    if (attempt && after_prefix(word.rest, " (")) {
        attempt->duration_us = parse_seconds_as_us(word.rest + 2);
    } else if (attempt && strlen(word.rest) > 2) {
        g_autofree char *reason = g_strdup(word.rest + 2);
        size_t length = strlen(reason);
        if (length > 0 && reason[length - 1] == word.rest[1])
            reason[length - 1] = '\0';
        attempt_set_message(attempt, reason);
    }
}

/* Passes the running test if its output ends in "ok". When a test prints no line end, unittest's
 * word is stuck to that output, and can be recognised only once the next thing starts. */
static void end_running(ProcessLog *process)
{
    const LoggedTest *running = process_log_latest(process);
    const GString *test_output = process->test_output.text;
    if (running && test_output && g_str_has_suffix(g_strchomp(test_output->str), "ok"))
        report(process, *running, (UnittestWord){TF__OUTCOME__PASSED, ""});
    excerpt_clear(&process->test_output);
}

static bool read_start(StreamResults *stream, const char *text, const char **rest)
{
    g_auto(UnittestId) id = {0};
    if (!parse_id(text, &id))
        return false;
    const char *dots = strstr(id.rest, " ...");
    bool is_subtest = dots && (after_prefix(id.rest, " (") || after_prefix(id.rest, " ["));
    bool has_docstring = (*id.rest == '\0' || dots) && after_prefix(text, "test");
    if (dots != id.rest && !is_subtest && !has_docstring)
        return false;

    ProcessLog *process = stream_results_ensure_process(stream, FRAMEWORK_UNITTEST);
    if (process->detail)
        return false;
    end_running(process);
    process->repeats.of[TF__OUTCOME__SKIPPED] +=
        (id.is_fixture || is_subtest) && strstr(id.rest, "... skipped");
    if (id.is_fixture)
        return true; /* The fixture's error is read from its heading, later. */
    LoggedTest test = process_log_test(process, id.suite, id.name);
    process_log_start(process, test);
    stream->marks = 0;
    stream->has_loose_marks = false;

    UnittestWord word;
    const char *after = dots ? after_blanks(dots + 4) : "";
    if (!parse_word(after, &word))
        *rest = *after ? after : NULL;
    else if (!is_subtest && outcome_fails(word.outcome, false) && !*word.rest)
        process_log_suspect(process, test, word.outcome);
    else if (!is_subtest || outcome_fails(word.outcome, false))
        report(process, test, word);
    return true;
}

static bool read_heading(StreamResults *stream, const char *text)
{
    static Pattern heading =
        PATTERN(": ", "^(FAIL|ERROR|UNEXPECTED SUCCESS)(?: \\[([\\d.]+)s\\])?: (?=\\S+ \\()");
    g_auto(GStrv) groups = strchr("FEU", *text) ? pattern_match(&heading, text) : NULL;
    g_auto(UnittestId) id = {0};
    if (!groups || !parse_id(text + strlen(groups[0]), &id))
        return false;
    Tf__Outcome outcome = *text == 'F'   ? TF__OUTCOME__FAILED
                          : *text == 'E' ? TF__OUTCOME__ERROR
                                         : TF__OUTCOME__XPASSED;

    ProcessLog *process = stream_results_ensure_process(stream, FRAMEWORK_UNITTEST);
    end_running(process);
    LoggedTest test = process_log_test(process, id.suite, id.name);
    process->fixtures += id.is_fixture && !test.test->reported;
    Tf__Attempt *attempt = process_log_list(process, test, outcome);
    if (attempt && *groups[2])
        attempt->duration_us = parse_seconds_as_us(groups[2]);
    process_log_begin_detail(process, id.suite, id.name, outcome);
    return true;
}

static bool read_ran(StreamResults *stream, const char *text)
{
    static Pattern ran = PATTERN("^Ran ", "^Ran (\\d+) tests? in ([\\d.]+)s");
    g_auto(GStrv) groups = pattern_match(&ran, text);
    if (!groups)
        return false;
    uint32_t count = parse_count(groups[1]);
    ProcessLog *process = stream_results_ensure_process(stream, FRAMEWORK_UNITTEST);
    const LoggedTest *running = process_log_latest(process);
    if (running && !process->detail && count < running->suite->tests->len)
        return true; /* A test ran unittest itself. */

    end_running(process);
    process_log_end_detail(process);
    process->size = count - MIN(count, process->retries);
    process->duration_us = parse_seconds_as_us(groups[2]);
    process->started |= !process->verbose && stream->marks >= count;
    process->awaits_verdict = true;
    stream->marks = 0;
    stream->has_loose_marks = false;
    return true;
}

/* Reads "OK" or "FAILED (failures=1)". Prose may follow it in a paste, and it may be wrapped. */
static void read_verdict(ProcessLog *process, const char *text)
{
    static Pattern verdict = PATTERN("", "^(?:OK(?! ?\\()|NO TESTS RAN(?! \\()|FAILED$|"
                                         "(?:OK|FAILED|NO TESTS RAN) ?\\(([^)]*)\\))");
    enum { LONGEST = 200 };
    GString *joined = g_string_append(process->continuation, text);
    g_auto(GStrv) groups = pattern_match(&verdict, joined->str);
    if (!groups) {
        if (joined->len > LONGEST || !(after_prefix(joined->str, "OK") || joined->str[0] == 'F'))
            g_string_truncate(joined, 0);
        return;
    }
    counts_parse(groups[1], &process->stated, NULL);
    if (joined->str[0] == 'F' && counts_total(&process->stated) == 0)
        return;
    process->closed = true;
    process->writers = 0;
    process->awaits_verdict = false;
}

static bool is_rule(const char *text)
{
    size_t length = strspn(text, *text == '-' ? "-" : "=");
    return length >= 60 && text[length] == '\0';
}

static void read_progress(ProcessLog *process, const char *line, const char *text)
{
    static Pattern retry =
        PATTERN(" - num_retries_left: ", " (failed|errored) - num_retries_left: [1-9]");
    const LoggedTest *running = process_log_latest(process);
    if (!running)
        return;
    LoggedTest test = *running;
    UnittestWord word;
    if (pattern_test(&retry, text)) {
        process_log_report(process, test, TF__OUTCOME__FAILED);
        test.test->retrying = true;
        process->retries++;
    } else if (find_word(text, &word) && !outcome_fails(word.outcome, false)) {
        report(process, test, word);
    } else if (find_word(text, &word)) {
        process_log_suspect(process, test, word.outcome);
    } else if (!is_rule(text)) {
        excerpt_add_line(&process->test_output, line);
    }
}

/* Counts the progress marks of a run without -v, and notes which script a command line runs. */
static void count_marks(StreamResults *stream, const char *text)
{
    static Pattern command =
        PATTERN("python", "^(?:\\S*[$+#%] )?\\S*python[\\d.]* (?:-[a-ln-zA-Z]+ )*"
                          "(?:\\S*?([" WORD_BYTES "/]*test[" WORD_BYTES "/+-]*)\\.py"
                          "|-m ([" WORD_BYTES ".]+\\.test_[" WORD_BYTES "]+))(?: |$)");
    size_t count = strspn(text, ".sFExu");
    if (count > 0 && (text[count] == '\0' || memchr(text, '.', count))) {
        stream->marks += count;
        stream->has_loose_marks |= text[count] == '\0' && count > 1 && memchr(text, '.', count);
    }
    /* Amid pytest's output, a command is PyTorch's advice on how to repeat a test. */
    g_auto(GStrv) groups = stream->in_run_test || stream_results_running(stream)
                               ? NULL
                               : pattern_match(&command, text);
    if (groups && !strstr(groups[1], "run_test")) {
        stream_results_end_process(stream);
        g_free(stream->script);
        stream->script = groups[1][0] == '/'
                             ? g_path_get_basename(groups[1])
                             : g_strdelimit(g_strconcat(groups[1], groups[2], NULL), ".", '/');
    }
}

const char *unittest_read(StreamResults *stream, const char *line)
{
    const char *text = after_blanks(line), *rest = NULL;
    if (read_start(stream, text, &rest) || read_heading(stream, text) || read_ran(stream, text))
        return rest;

    ProcessLog *process = stream_results_running(stream);
    if (!process || process->framework != FRAMEWORK_UNITTEST)
        count_marks(stream, text);
    else if (process->awaits_verdict)
        read_verdict(process, text);
    else if (!process->detail)
        read_progress(process, line, text);
    else if (!is_rule(text))
        excerpt_add_line(&process->detail->traceback, line);
    return NULL;
}
