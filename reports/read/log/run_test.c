#include "reports/read/log/run_test.h"

#include "proto/util/text.h"
#include "reports/read/log/pytest_id.h"
#include "reports/read/results/names.h"
#include "reports/read/text/pattern.h"

#include <signal.h>
#include <string.h>

/* The groups are the suite, and its shard with the blank before it. */
#define SUITE "([" SUITE_BYTES "]+)( \\d+/\\d+)?"

typedef enum { LIST_NONE, LIST_SELECTED, LIST_EXCLUDED, LIST_FAILED_TESTS } RunTestList;

struct RunTestReader {
    StreamResults *stream;
    RunTestList list;      /* The list that the indented lines belong to. */
    GHashTable *unstarted; /* Selected suites, each with its shard. */
    GHashTable *announced; /* The suites, with shards, that it said have failed. */
    char *latest;          /* The suite, with its shard, that started last. */
    bool has_selection;    /* It listed the suites that it would run. */
    bool starts_late;      /* It mentions a suite whose start is not in the log. */
    uint64_t processes, printed;
    bool is_idle;         /* Nothing has begun since a process or the whole run ended. */
    bool ends_in_failure; /* The last thing that it said is that a suite failed. */

    /* What is known of the process that is being read. */
    Excerpt traceback; /* From before any test: why the suite did not load. */
    bool in_traceback;
    char *fault; /* How it ended, if not by itself. */
    bool timed_out;
    unsigned signal;
};

RunTestReader *run_test_reader_new(StreamResults *stream)
{
    RunTestReader *reader = g_new0(RunTestReader, 1);
    reader->stream = stream;
    reader->unstarted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader->announced = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return reader;
}

static void replace(char **field, char *value)
{
    g_free(*field);
    *field = value;
}

static void note_own_line(RunTestReader *reader)
{
    reader->stream->in_run_test = reader->stream->results->pytorch = true;
    reader->ends_in_failure = false;
    reader->in_traceback = false;
}

static void set_current_suite(RunTestReader *reader, const char *suite, bool is_sure)
{
    StreamResults *stream = reader->stream;
    if (suite && g_strcmp0(suite, stream->suite) != 0)
        replace(&stream->variant, NULL);
    replace(&stream->suite, g_strdup(suite));
    stream->suite_is_sure = is_sure;
}

static void forget_process(RunTestReader *reader)
{
    excerpt_clear(&reader->traceback);
    replace(&reader->fault, NULL);
    reader->timed_out = false;
    reader->signal = 0;
}

/* Ends the latest process, unless it is a pytest that may go on while another suite starts. */
static void end_process_unless_running(StreamResults *stream)
{
    const ProcessLog *process = stream_results_running(stream);
    if (!process || !process->started || process->framework != FRAMEWORK_PYTEST ||
        !stream_results_is_concurrent(stream))
        stream_results_end_process(stream);
}

static void end_suite_process(RunTestReader *reader, const char *name)
{
    stream_results_end_process(reader->stream);
    ResultSuite *suite = stream_results_suite(reader->stream, name);
    suite->unstarted = false;
    if (reader->fault)
        replace(&suite->reason, g_steal_pointer(&reader->fault));
    if (reader->traceback.text && !reader->timed_out)
        replace(&suite->load_error, excerpt_take(&reader->traceback));
    forget_process(reader);
    reader->is_idle = true;
}

static void on_selection(RunTestReader *reader, char **groups)
{
    reader->list = g_str_equal(groups[1], "excluded") ? LIST_EXCLUDED : LIST_SELECTED;
    reader->starts_late |= reader->list == LIST_EXCLUDED && !reader->has_selection;
    reader->has_selection |= reader->list == LIST_SELECTED;
}

static void on_running(RunTestReader *reader, char **groups)
{
    StreamResults *stream = reader->stream;
    end_process_unless_running(stream);
    reader->starts_late |= !reader->latest && results_has_tests(stream->results);
    replace(&stream->variant, NULL);
    set_current_suite(reader, groups[1], false);
    results_suite(stream->results, groups[1])->unstarted = false;
    replace(&reader->latest, g_strconcat(groups[1], groups[2], NULL));
    g_hash_table_remove(reader->unstarted, reader->latest);
    g_hash_table_remove(reader->unstarted, groups[1]);
    forget_process(reader);
    reader->is_idle = false;
}

static void on_executing(RunTestReader *reader, char **groups)
{
    /* From 2.3 on a parallel suite runs twice, first only for the tests that must be alone. */
    if (*groups[1] && reader->latest)
        g_hash_table_add(reader->unstarted, g_strdup(reader->latest));
    if (!strchr(groups[2], ']'))
        results_add_notice(reader->stream->results,
                           "The log's lines were wrapped, so a name may be torn, and a test may "
                           "count twice or lack its outcome.");
    reader->processes++;
    reader->is_idle = false;
}

static void on_backend(RunTestReader *reader, char **groups)
{
    stream_results_end_process(reader->stream);
    const char *method = *groups[2] ? groups[2] : "env";
    replace(&reader->stream->variant, g_str_equal(groups[1], "test")
                                          ? NULL
                                          : g_strdup_printf("dist-%s-init-%s", groups[1], method));
}

static void on_printing(RunTestReader *reader, char **groups)
{
    stream_results_end_process(reader->stream);
    reader->starts_late |= !reader->latest;
    reader->stream->piped = true;
    set_current_suite(reader, groups[1], true);
    forget_process(reader);
    reader->is_idle = false;
}

/* A tail may begin in the middle of the suite, and 2.1 prints a short log without a heading. */
static void on_printed(RunTestReader *reader, char **groups)
{
    StreamResults *stream = reader->stream;
    reader->starts_late |= !reader->latest;
    stream->piped = true;
    set_current_suite(reader, groups[1], true);
    ResultSuite *unnamed = results_find(stream->results, "");
    if (unnamed)
        result_suite_merge(stream_results_suite(stream, groups[1]), unnamed, MERGE_RETRY, false);
    end_suite_process(reader, groups[1]);
    stream->suite_is_sure = false;
    reader->printed++;
}

static void on_successful(RunTestReader *reader, char **groups)
{
    on_printing(reader, groups);
    stream_results_suite(reader->stream, groups[1])->unstarted = false;
    reader->printed++;
    reader->is_idle = true;
}

static void on_finished(RunTestReader *reader, G_GNUC_UNUSED char **groups)
{
    reader->starts_late |= !reader->latest;
}

static void on_end(RunTestReader *reader, G_GNUC_UNUSED char **groups)
{
    stream_results_end_process(reader->stream);
    reader->is_idle = true;
}

static void fault(RunTestReader *reader, Tf__Outcome outcome, char *message)
{
    replace(&reader->fault, message);
    ProcessLog *process = reader->stream->process;
    if (process)
        process_log_fault(process, outcome, message, reader->signal);
}

static unsigned signal_number(const char *name)
{
    static const struct {
        const char *name;
        unsigned number;
    } signals[] = {{"SIGSEGV", SIGSEGV}, {"SIGABRT", SIGABRT}, {"SIGIOT", SIGABRT},
                   {"SIGBUS", SIGBUS},   {"SIGFPE", SIGFPE},   {"SIGILL", SIGILL},
                   {"SIGKILL", SIGKILL}, {"SIGTERM", SIGTERM}};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        if (g_str_equal(name, signals[i].name))
            return signals[i].number;
    return 0;
}

static void on_exit_code(RunTestReader *reader, char **groups)
{
    const StreamResults *stream = reader->stream;
    uint32_t code = parse_count(groups[2]);
    bool is_ours = stream_results_running(stream) && !stream_results_is_concurrent(stream);
    reader->is_idle &= code == 0;
    if (*groups[1]) {
        reader->signal = code;
        fault(reader, TF__OUTCOME__CRASHED,
              *groups[3] ? g_strdup_printf("Terminated with %s", groups[3])
                         : g_strdup_printf("Terminated with signal %u", code));
    } else if (is_ours && code != 0 && !reader->timed_out) {
        fault(reader, TF__OUTCOME__CRASHED, g_strdup_printf("Exited with status %u", code));
    }
}

static void on_timeout(RunTestReader *reader, char **groups)
{
    reader->timed_out = true;
    reader->signal = 0;
    fault(reader, TF__OUTCOME__TIMED_OUT, g_strdup_printf("Timed out after %s", groups[1]));
}

static bool is_named_anywhere(const Results *results, const char *test)
{
    for (guint i = 0; i < results->suites->len; i++)
        if (result_suite_find(results->suites->pdata[i], test))
            return true;
    return false;
}

/* The list of consistent failures names a crashed test even where interleaved output hid it, and
 * those that failed before a tail begins. */
static void on_consistent_failures(RunTestReader *reader, char **groups)
{
    end_process_unless_running(reader->stream);
    g_auto(GStrv) items = g_strsplit(groups[1], "', '", -1);
    for (char **item = items; *item; item++) {
        PytestId id;
        const char *text = after_prefix(*item, "test/") ? *item + strlen("test/") : *item;
        if (!pytest_id_parse(text, &id) || id.name_length == 0)
            continue;
        g_autofree char *file = g_strndup(id.file, id.file_length);
        g_autofree char *name = names_suite_of_file(file);
        ProcessLog *process = reader->stream->process;
        ResultSuite *suite = process ? results_find(process->results, name) : NULL;
        suite = suite ? suite : results_find(reader->stream->results, name);
        ResultTest *test = suite ? result_suite_find(suite, id.name) : NULL;
        if (test && !attempt_fails(result_test_attempt(test)))
            attempt_set_message(result_suite_judge(suite, test, TF__OUTCOME__CRASHED),
                                "Its process ended without a result, in every try");
        if (test || process || is_named_anywhere(reader->stream->results, id.name))
            continue;
        suite = stream_results_suite(reader->stream, name);
        result_suite_judge(suite, result_suite_test(suite, id.name), TF__OUTCOME__FAILED);
    }
}

static void on_failed_tests(RunTestReader *reader, G_GNUC_UNUSED char **groups)
{
    stream_results_end_process(reader->stream);
    excerpt_clear(&reader->traceback);
    reader->list = LIST_FAILED_TESTS;
}

static void blame_signal(ResultSuite *suite, const char *signal)
{
    replace(&suite->reason, g_strdup_printf("Terminated with %s", signal));
    ResultTest *test = suite->interrupted ? result_suite_find(suite, suite->interrupted) : NULL;
    if (!test || result_test_attempt(test)->outcome != TF__OUTCOME__UNKNOWN)
        return;
    Tf__Attempt *attempt = result_suite_judge(suite, test, TF__OUTCOME__CRASHED);
    attempt_set_message(attempt, suite->reason);
    attempt->signal = signal_number(signal);
}

/* Whether "SUITE failed!" is about the latest process. Where no heading has named the suite, it
 * is taken to be if that process did not end well. */
static bool is_about_process(const StreamResults *stream)
{
    const ProcessLog *process = stream->process;
    return process && process->framework == FRAMEWORK_UNITTEST &&
           (!process->closed ||
            counts_failing(&process->stated) + process->stated.of[TF__OUTCOME__XPASSED] > 0);
}

/* Reads "test_nn failed! Received signal: SIGSEGV", whose end a wrapped log has on the next line.
 */
static bool read_failed(RunTestReader *reader, const char *text)
{
    static Pattern failed = PATTERN(
        " failed!", "^(?:RuntimeError: )?" SUITE " failed!"
                    "(?:$| Received signal: (SIG[A-Z0-9]+)| (\\[Errno.*)| R[a-z :]*(?:SI?G?)?$)");
    StreamResults *stream = reader->stream;
    g_auto(GStrv) groups = pattern_match(&failed, text);
    if (!groups)
        return false;
    /* Tests print such lines too. */
    const ProcessLog *process = stream_results_running(stream);
    bool is_plausible = strstr(groups[1], "test") && !reader->has_selection && *text != 'R' &&
                        !stream->suite_is_sure && (!process || *groups[3]);
    if (!(stream->in_run_test && results_find(stream->results, groups[1])) && !is_plausible)
        return false;

    bool has_heading = reader->latest || stream->piped;
    bool is_latest = !stream->piped && g_strcmp0(groups[1], stream->suite) == 0;
    note_own_line(reader);
    reader->starts_late |= !reader->latest;
    if (!has_heading && is_about_process(stream))
        set_current_suite(reader, groups[1], true);
    if (*groups[3] && is_latest && stream->process && !stream->process->interleaved)
        stream->process->writers = 0;
    end_process_unless_running(stream);
    if (is_latest && !stream->process)
        end_suite_process(reader, groups[1]);
    if (!has_heading)
        set_current_suite(reader, NULL, false);

    if (g_hash_table_add(reader->announced, g_strconcat(groups[1], groups[2], NULL))) {
        ResultSuite *suite = stream_results_suite(stream, groups[1]);
        suite->failed = true;
        if (*groups[3])
            blame_signal(suite, groups[3]);
        else if (*groups[4])
            replace(&suite->reason, g_strdup(groups[4]));
    }
    reader->is_idle = true;
    reader->ends_in_failure = *text != 'R'; /* run_test.py raises RuntimeError when it gives up. */
    return true;
}

static void add_selected(RunTestReader *reader, char **groups)
{
    Results *results = reader->stream->results;
    if (results_find(results, groups[1]) && !results_find(results, groups[1])->unstarted)
        return; /* EasyBuild logs the output twice. */
    results_suite(results, groups[1])->unstarted = true;
    g_hash_table_add(reader->unstarted, g_strconcat(groups[1], groups[2], NULL));
}

static void add_failed_test(StreamResults *stream, const char *dotted)
{
    g_autofree char *module = NULL;
    g_autofree char *classes = NULL;
    const char *dot = strrchr(dotted, '.');
    g_autofree char *owner = g_strndup(dotted, dot - dotted);
    names_split_dotted(owner, &module, &classes);
    g_autofree char *name = names_test(classes, dot + 1);
    ResultSuite *suite = stream_results_suite(stream, stream->suite ? stream->suite : "");
    if (*classes && !attempt_fails(result_test_attempt(result_suite_test(suite, name))))
        result_suite_judge(suite, result_suite_test(suite, name), TF__OUTCOME__FAILED);
}

/* Reads a line of the open list, which has several entries if line ends were lost. */
static bool read_list(RunTestReader *reader, const char *text)
{
    static Pattern heading = PATTERN("", "^(?:(?:Serial|Parallel) tests \\(\\d+\\):)?$");
    static Pattern entry = PATTERN("", "^(?=\\S*(?:[_/.]|test))" SUITE "(?: +|$)");
    if (reader->list == LIST_NONE || pattern_test(&heading, text))
        return reader->list != LIST_NONE;
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (char **groups; *text && (groups = pattern_match(&entry, text)); text += strlen(groups[0]))
        g_ptr_array_add(entries, groups);
    if (*text)
        reader->list = LIST_NONE;
    for (guint i = 0; i < entries->len; i++) {
        char **groups = entries->pdata[i];
        if (reader->list == LIST_SELECTED)
            add_selected(reader, groups);
        else if (reader->list == LIST_FAILED_TESTS && strchr(groups[1], '.'))
            add_failed_test(reader->stream, groups[1]);
    }
    return reader->list != LIST_NONE;
}

/* The first traceback is the suite's. A second one, unless it is chained, is run_test.py's. */
static void read_traceback(RunTestReader *reader, const char *line, const char *text)
{
    if (stream_results_running(reader->stream) ||
        (reader->in_traceback && strstr(text, "run_test.py\", line"))) {
        excerpt_clear(&reader->traceback);
        reader->in_traceback = false;
    } else if (after_prefix(text, "Traceback (most recent")) {
        const GString *so_far = reader->traceback.text;
        reader->in_traceback = so_far ? g_str_has_suffix(so_far->str, "exception occurred:\n\n") ||
                                            g_str_has_suffix(so_far->str, "exception:\n\n")
                                      : !reader->stream->process && !reader->is_idle;
    }
    if (reader->in_traceback)
        excerpt_add_line(&reader->traceback, line);
}

bool run_test_read(RunTestReader *reader, const char *line)
{
    static struct {
        Pattern pattern;
        void (*handle)(RunTestReader *reader, char **groups);
    } lines[] = {
        {PATTERN("^Selected tests:", "^Selected tests:()$"), on_selection},
        {PATTERN("^Name: ", "^Name: ([\\w ]+?)(?: \\(est\\. time.*)$"), on_selection},
        {PATTERN("^Running ", "^Running " SUITE " \\.\\.\\. \\[\\d{4}-"), on_running},
        {PATTERN("^Running dist", "^Running distributed tests for the (\\w+) backend"
                                  "(?: with (env|file))?"),
         on_backend},
        {PATTERN("^Running test batch", "^Running test batch .* cost"), on_end},
        {PATTERN("^Executing [", "^Executing \\['(?:.*('-m', '\\(?serial))?(.*)"), on_executing},
        {PATTERN("^PRINTING ", "^PRINTING (?:BEGINNING OF )?LOG FILE of " SUITE), on_printing},
        {PATTERN("^FINISHED ", "^FINISHED PRINTING LOG FILE of " SUITE), on_printed},
        {PATTERN(" was successful, full", "^" SUITE " was successful"), on_successful},
        {PATTERN("^Finished ", "^Finished " SUITE " \\.\\.\\. \\[\\d{4}-"), on_finished},
        {PATTERN("^Got exit code", "^Got exit code (-?)(\\d+)(?: \\((\\w+)\\))?"), on_exit_code},
        {PATTERN("^Command took >", "^Command took >(\\d+min)"), on_timeout},
        {PATTERN("^The following tests failed c", ": \\['(.*?)(?:'\\]|$)"), on_consistent_failures},
        {PATTERN("^AssertionError: ", "^\\S+ \\d+ unit test\\(s\\) failed:"), on_failed_tests},
    };
    const char *text = after_blanks(line);
    if (read_list(reader, text) || read_failed(reader, text))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_auto(GStrv) groups = pattern_match(&lines[i].pattern, text);
        /* "Got exit code" is believed only in PyTorch's output, since any program might print
         * it. */
        if (groups && (lines[i].handle != on_exit_code || reader->stream->results->pytorch)) {
            note_own_line(reader);
            lines[i].handle(reader, groups);
            return true;
        }
    }
    if (reader->stream->in_run_test)
        read_traceback(reader, line, text);
    return false;
}

/* Returns a suite whose output breaks off, though nothing says that it failed; or NULL. */
static const ResultSuite *find_broken_off(const Results *results)
{
    for (guint i = 0; i < results->suites->len; i++) {
        const ResultSuite *suite = results->suites->pdata[i];
        if (suite->broken_off && !suite->failed && !result_suite_has_failure(suite))
            return suite;
    }
    return NULL;
}

static void end_output(const RunTestReader *reader)
{
    StreamResults *stream = reader->stream;
    const ProcessLog *process = stream->process;
    bool ends_well = process && process->closed && process->writers == 0 &&
                     counts_failing(&process->stated) == 0 && !stream->piped;
    stream_results_end_process(stream);
    if (!stream->in_run_test)
        return;

    guint unstarted = g_hash_table_size(reader->unstarted);
    const ResultSuite *broken_off = find_broken_off(stream->results);
    if (reader->starts_late || !reader->latest)
        results_set_partial(stream->results, "the start of run_test.py's output is missing");
    else if (!(reader->is_idle || ends_well) ||
             (stream->piped && reader->printed < reader->processes))
        results_set_partial(stream->results, "it ends while run_test.py is running a suite");
    else if (unstarted > 0)
        results_set_partial(stream->results, "%u selected suite%s or shard%s never ran", unstarted,
                            text_plural(unstarted), text_plural(unstarted));
    else if (!reader->has_selection && !reader->ends_in_failure)
        results_set_partial(stream->results,
                            "this run_test.py does not list its suites, so more may have followed");
    else if (broken_off)
        results_set_partial(stream->results, "the closing counts of %s are missing",
                            broken_off->name);
}

void run_test_finish(RunTestReader *reader)
{
    end_output(reader);
    g_hash_table_unref(reader->unstarted);
    g_hash_table_unref(reader->announced);
    g_free(reader->latest);
    g_free(reader->fault);
    excerpt_clear(&reader->traceback);
    g_free(reader);
}
