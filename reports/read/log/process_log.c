#include "reports/read/log/process_log.h"

#include "reports/read/results/names.h"
#include "reports/read/text/pattern.h"

#include <string.h>

enum { MAX_RUNNING = 64, MAX_DETAILS = 10000, MAX_CANDIDATES = 1000 };

static void detail_free(void *data)
{
    FailureDetail *detail = data;
    g_free(detail->suite);
    g_free(detail->name);
    excerpt_clear(&detail->traceback);
    excerpt_clear(&detail->output);
    g_free(detail);
}

ProcessLog *process_log_new(LoggedFramework framework)
{
    ProcessLog *process = g_new0(ProcessLog, 1);
    process->framework = framework;
    process->results = results_new();
    process->running = g_array_new(FALSE, FALSE, sizeof(LoggedTest));
    process->details = g_ptr_array_new_with_free_func(detail_free);
    process->failing =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    process->continuation = g_string_new(NULL);
    process->writers = 1;
    return process;
}

void process_log_free(ProcessLog *process)
{
    results_free(process->results);
    g_array_unref(process->running);
    excerpt_clear(&process->test_output);
    g_clear_pointer(&process->detail, detail_free);
    g_ptr_array_unref(process->details);
    g_hash_table_unref(process->failing);
    g_string_free(process->continuation, TRUE);
    g_free(process->script);
    g_free(process);
}

LoggedTest process_log_test(ProcessLog *process, const char *suite, const char *name)
{
    ResultSuite *found = results_suite(process->results, suite);
    return (LoggedTest){found, result_suite_test(found, name)};
}

void process_log_start(ProcessLog *process, LoggedTest test)
{
    /* A process runs one test at a time, and only processes of different suites mix. */
    for (guint i = process->running->len; i-- > 0;)
        if (!process->interleaved ||
            g_array_index(process->running, LoggedTest, i).suite == test.suite ||
            (i == 0 && process->running->len == MAX_RUNNING))
            g_array_remove_index(process->running, i);
    g_array_append_val(process->running, test);
    excerpt_clear(&process->test_output);
    process->verbose = true;
    process->starts++;

    const Tf__Attempt *attempt = result_test_attempt(test.test);
    test.test->suspected = false;
    test.test->retrying |= process->interleaved && attempt_fails(attempt);
    if (attempt->outcome == TF__OUTCOME__NOT_RUN)
        result_suite_judge(test.suite, test.test, TF__OUTCOME__UNKNOWN);
}

const LoggedTest *process_log_latest(const ProcessLog *process)
{
    guint count = process->running->len;
    return count > 0 ? &g_array_index(process->running, LoggedTest, count - 1) : NULL;
}

uint32_t process_log_count_shown(const ProcessLog *process)
{
    uint32_t shown = counts_total(&process->marks);
    for (guint i = 0; process->verbose && i < process->results->suites->len; i++)
        shown += ((ResultSuite *)process->results->suites->pdata[i])->tests->len;
    return shown;
}

static void note_failing(ProcessLog *process, LoggedTest test)
{
    GPtrArray *suites = g_hash_table_lookup(process->failing, test.test->name);
    if (!suites)
        g_hash_table_insert(process->failing, test.test->name, suites = g_ptr_array_new());
    if (suites->len == 0 || suites->pdata[suites->len - 1] != test.suite)
        g_ptr_array_add(suites, test.suite);
}

static bool overrules(Tf__Outcome outcome, const Tf__Attempt *attempt)
{
    /* If a crashed test is reported after all, it was its child process that crashed. */
    return !outcome_fails(attempt->outcome, false) || attempt->outcome == TF__OUTCOME__CRASHED ||
           outcome == TF__OUTCOME__FAILED;
}

Tf__Attempt *process_log_report(ProcessLog *process, LoggedTest test, Tf__Outcome outcome)
{
    for (guint i = process->running->len; i-- > 0;)
        if (g_array_index(process->running, LoggedTest, i).test == test.test)
            g_array_remove_index(process->running, i);

    if (test.test->suspected && !outcome_fails(outcome, false)) {
        result_suite_judge(test.suite, test.test, TF__OUTCOME__UNKNOWN);
        test.test->reported = 0;
    }
    test.test->suspected = false;
    if (test.test->retrying) {
        result_suite_add(test.suite, test.test, attempt_new(outcome), MERGE_RETRY);
        test.test->reported = 0;
        test.test->retrying = false;
        process->summarised = NULL;
    } else if (overrules(outcome, result_test_attempt(test.test))) {
        if (result_test_attempt(test.test)->outcome != outcome)
            message_set(&result_suite_judge(test.suite, test.test, outcome)->message, NULL);
    }
    if (outcome_fails(outcome, false) && !(test.test->reported & 1U << outcome))
        note_failing(process, test);
    test.test->reported |= 1U << outcome;

    Tf__Attempt *attempt = result_test_attempt(test.test);
    return attempt->outcome == outcome ? attempt : NULL;
}

Tf__Attempt *process_log_list(ProcessLog *process, LoggedTest test, Tf__Outcome outcome)
{
    process->repeats.of[outcome] += (test.test->listed & 1U << outcome) != 0;
    test.test->listed |= 1U << outcome;
    test.test->retrying = false;
    return process_log_report(process, test, outcome);
}

void process_log_suspect(ProcessLog *process, LoggedTest test, Tf__Outcome outcome)
{
    bool is_first = test.test->reported == 0;
    process_log_report(process, test, outcome);
    if (is_first && !process->interleaved) {
        test.test->suspected = true;
        g_array_append_val(process->running, test);
    }
}

static const LoggedTest *find_culprit(const ProcessLog *process)
{
    for (guint i = 0; i < process->running->len; i++) {
        const LoggedTest *test = &g_array_index(process->running, LoggedTest, i);
        if (result_test_attempt(test->test)->outcome == TF__OUTCOME__CRASHED &&
            !test->test->retrying)
            return test;
    }
    return process->running->len == 1 ? process_log_latest(process) : NULL;
}

void process_log_fault(ProcessLog *process, Tf__Outcome outcome, const char *message,
                       unsigned signal)
{
    const LoggedTest *culprit = find_culprit(process);
    Tf__Attempt *attempt = culprit ? process_log_report(process, *culprit, outcome) : NULL;
    process->stopped = true;
    process->writers -= process->writers > 0;
    if (!attempt)
        return;
    g_autofree char *output = excerpt_take(&process->test_output);
    attempt_set_output(attempt, output);
    attempt_set_message(attempt, message);
    attempt->signal = signal;
}

void process_log_begin_detail(ProcessLog *process, const char *suite, const char *name,
                              Tf__Outcome outcome)
{
    process_log_end_detail(process);
    process->detail = g_new0(FailureDetail, 1);
    *process->detail =
        (FailureDetail){.suite = g_strdup(suite), .name = g_strdup(name), .outcome = outcome};
}

void process_log_end_detail(ProcessLog *process)
{
    if (process->detail)
        g_ptr_array_add(process->details, g_steal_pointer(&process->detail));
    if (process->details->len >= MAX_DETAILS)
        process_log_attach_details(process);
}

static Tf__Attempt *find_bare_attempt(const ResultTest *test, const FailureDetail *detail)
{
    for (GSList *link = test->attempts; link; link = detail->is_rerun ? link->next : NULL) {
        Tf__Attempt *attempt = link->data;
        bool is_decisive = link == test->attempts;
        if (attempt->outcome == detail->outcome && !*attempt->traceback &&
            !(detail->is_rerun && is_decisive))
            return attempt;
    }
    return NULL;
}

/* Finds the failed test that a detail is about. If several files have a test of that name, their
 * details come in the order in which they failed. */
static LoggedTest find_reported(ProcessLog *process, const FailureDetail *detail)
{
    GPtrArray *suites = g_hash_table_lookup(process->failing, detail->name);
    LoggedTest found = {0};
    for (guint i = 0; suites && i < MIN(suites->len, MAX_CANDIDATES); i++) {
        found = (LoggedTest){suites->pdata[i], result_suite_find(suites->pdata[i], detail->name)};
        if (find_bare_attempt(found.test, detail))
            break;
    }
    return found;
}

/* Guesses a test's suite from its traceback: the file of the first frame in the test's own
 * function, or of the first that pytest shows. Returns NULL if there is none. */
static char *guess_suite(const char *traceback, const char *name)
{
    static Pattern native = PATTERN("File \"", "File \"([^\"]+\\.py)\", line \\d+, in (\\w+)");
    static Pattern shown = PATTERN(".py:", "^\\s*(\\S+\\.py):\\d+:");
    static Pattern rooted = PATTERN("", "(?:-packages/|(?i:torch)[^/]*/test/|workspace/test/)(.*)"
                                        "|([^/\\\\]*)$");
    g_auto(GStrv) lines = g_strsplit(traceback, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) frame = pattern_match(&native, *line);
        g_auto(GStrv) place = pattern_match(&shown, *line);
        if (place)
            return names_suite_of_file(place[1]);
        if (!frame || !after_prefix(frame[2], "test") || !strstr(name, frame[2]))
            continue;
        g_auto(GStrv) path = pattern_match(&rooted, frame[1]);
        return path ? names_suite_of_file(*path[1] ? path[1] : path[2]) : NULL;
    }
    return NULL;
}

/* Returns the guessed suite if the progress has shown that file or no file at all, and otherwise
 * a suite that has such an outcome to spare. */
static const char *choose_suite(const ProcessLog *process, const char *guess, Tf__Outcome outcome)
{
    if (guess && (!process->marked || results_find(process->results, guess)))
        return guess;
    GPtrArray *suites = process->results->suites;
    for (guint i = 0; i < MIN(suites->len, MAX_CANDIDATES); i++) {
        const ResultSuite *suite = suites->pdata[i];
        if (suites->len == 1 || suite->unnamed.of[outcome] > suite->named.of[outcome])
            return suite->name;
    }
    return "";
}

static LoggedTest find_owner(ProcessLog *process, const FailureDetail *detail,
                             const char *traceback, bool may_be_new)
{
    if (detail->suite && !*detail->suite && !process->script)
        process->script = guess_suite(traceback, detail->name);
    if (detail->suite)
        return process_log_test(process, detail->suite, detail->name);

    LoggedTest test = find_reported(process, detail);
    if (test.test || detail->is_rerun || !may_be_new)
        return test;
    g_autofree char *guess = guess_suite(traceback, detail->name);
    test = process_log_test(process, choose_suite(process, guess, detail->outcome), detail->name);
    process_log_report(process, test, detail->outcome);
    return test;
}

void process_log_attach_details(ProcessLog *process)
{
    if (process->detail)
        g_ptr_array_add(process->details, g_steal_pointer(&process->detail));

    /* A detail that matches no known failure adds a test only if some failures have no name yet. */
    guint named = g_hash_table_size(process->failing);
    bool may_be_new =
        process->closed ? named < counts_failing(&process->stated) : !process->verbose;
    for (guint i = 0; i < process->details->len; i++) {
        FailureDetail *detail = process->details->pdata[i];
        g_autofree char *traceback = excerpt_take(&detail->traceback);
        g_autofree char *output = excerpt_take(&detail->output);
        LoggedTest test =
            find_owner(process, detail, traceback, may_be_new && !process->interleaved);
        if (!test.test)
            continue;
        if (detail->in_teardown && test.test->reported == 1U << TF__OUTCOME__ERROR)
            test.test->reported |= 1U << TF__OUTCOME__PASSED;
        Tf__Attempt *attempt = find_bare_attempt(test.test, detail);
        if (attempt) {
            attempt_set_traceback(attempt, traceback);
            attempt_set_output(attempt, output);
        }
    }
    g_ptr_array_set_size(process->details, 0);
}
