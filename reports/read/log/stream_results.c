#include "reports/read/log/stream_results.h"

StreamResults *stream_results_new(void)
{
    StreamResults *stream = g_new0(StreamResults, 1);
    stream->results = results_new();
    return stream;
}

void stream_results_free(StreamResults *stream)
{
    results_free(stream->results);
    g_clear_pointer(&stream->process, process_log_free);
    g_free(stream->script);
    g_free(stream->suite);
    g_free(stream->variant);
    g_free(stream);
}

ProcessLog *stream_results_running(const StreamResults *stream)
{
    return stream->process && stream->process->writers > 0 ? stream->process : NULL;
}

ProcessLog *stream_results_ensure_process(StreamResults *stream, LoggedFramework framework)
{
    ProcessLog *process = stream_results_running(stream);
    if (process && process->framework == framework)
        return process;
    stream_results_end_process(stream);
    return stream->process = process_log_new(framework);
}

bool stream_results_is_concurrent(const StreamResults *stream)
{
    return stream->in_run_test && !stream->piped;
}

ResultSuite *stream_results_suite(StreamResults *stream, const char *name)
{
    if (!stream->variant || g_strcmp0(name, stream->suite) != 0)
        return results_suite(stream->results, name);
    g_autofree char *whole = g_strconcat(stream->variant, "/", name, NULL);
    return results_suite(stream->results, whole);
}

/* Returns the suite for tests that the process filed under `own`. run_test.py's name for it
 * comes first, because a suite may import its tests from other modules. */
static const char *choose_name(const StreamResults *stream, const ProcessLog *process,
                               const char *own)
{
    bool own_is_suite = process->framework == FRAMEWORK_PYTEST && *own &&
                        (process->interleaved || results_find(stream->results, own));
    if (stream->suite && (stream->suite_is_sure || !own_is_suite))
        return stream->suite;
    if (*own)
        return own;
    if (process->framework == FRAMEWORK_UNITTEST && (process->script || stream->script))
        return process->script ? process->script : stream->script;
    return "";
}

/* Whether the process only repeats known results, as when someone quotes a log's failures below
 * it. */
static bool only_repeats(const StreamResults *stream, const ProcessLog *process)
{
    if (process->started || process->closed || process->verbose || process->size > 0)
        return false;
    for (guint i = 0; i < process->results->suites->len; i++) {
        const ResultSuite *suite = process->results->suites->pdata[i];
        const ResultSuite *known =
            results_find(stream->results, choose_name(stream, process, suite->name));
        if (counts_total(&suite->unnamed) > 0)
            return false;
        for (guint j = 0; j < suite->tests->len; j++) {
            const ResultTest *test = suite->tests->pdata[j];
            const ResultTest *same = known ? result_suite_find(known, test->name) : NULL;
            if (!same || result_test_attempt(same)->outcome != result_test_attempt(test)->outcome)
                return false;
        }
    }
    return true;
}

static bool shows_its_start(const ProcessLog *process)
{
    if (process->started)
        return true;
    uint32_t shown = process_log_count_shown(process);
    return shown >= MAX(process->size, 1) &&
           (process->framework == FRAMEWORK_UNITTEST || shown >= counts_total(&process->stated));
}

/* Marks the results as partial if a part of the process's output is missing. Closing counts with
 * a failure decide the verdict, so that a missing start is then only noted. */
static void check_whole(Results *results, const ProcessLog *process, bool has_start)
{
    bool is_pytest = process->framework == FRAMEWORK_PYTEST;
    const char *framework = is_pytest ? "pytest" : "unittest";
    uint32_t counted = counts_total(&process->stated);
    bool has_failure = counts_failing(&process->stated) > 0;
    if (process->stopped && process->closed)
        results_set_partial(results, "%s was interrupted", framework);
    else if (is_pytest && !has_failure && counted < process->size && (process->closed || counted))
        results_set_partial(results, "pytest collected %u tests, but its closing counts have %u",
                            process->size, counted);
    else if (!process->closed)
        results_set_partial(results, "%s's closing counts are missing", framework);
    else if (!has_start && !has_failure)
        results_set_partial(results, "the start of %s's output is missing", framework);
    else if (is_pytest && !has_failure && process->verbose && process->starts < process->size)
        results_set_partial(results, "pytest ran %u tests, but the log names only %u",
                            process->size, process->starts);
    else if (!has_start && (process->verbose || is_pytest))
        results_add_notice(results,
                           "The log is partial: the start of %s's output is missing, so some "
                           "tests are known only from its closing counts.",
                           framework);
}

static bool overlaps(const StreamResults *stream, const ResultSuite *known,
                     const ResultSuite *suite)
{
    if (result_suite_shares_test(known, suite))
        return true;
    /* Equal counts mean the same tests again, unless they may be of another shard or script. */
    bool may_differ = stream->in_run_test || !*known->name;
    return result_suite_size(known) == result_suite_size(suite) && result_suite_size(suite) > 1 &&
           counts_total(&suite->unnamed) > 0 &&
           (!may_differ || (suite->duration_us > 0 && known->duration_us == suite->duration_us));
}

/* Gives the process's suites their final names. Those that get the same name are added up. */
static Results *name_suites(const StreamResults *stream, const ProcessLog *process)
{
    Results *named = results_new();
    for (guint i = 0; i < process->results->suites->len; i++) {
        ResultSuite *suite = process->results->suites->pdata[i];
        if (result_suite_size(suite) > 0)
            result_suite_merge(results_suite(named, choose_name(stream, process, suite->name)),
                               suite, MERGE_RETRY, false);
    }
    return named;
}

void stream_results_end_process(StreamResults *stream)
{
    g_autoptr(ProcessLog) process = g_steal_pointer(&stream->process);
    if (!process)
        return;
    bool has_start = shows_its_start(process);
    process_log_finish(process, stream->in_run_test);
    if (only_repeats(stream, process))
        return;
    if (!stream->in_run_test)
        check_whole(stream->results, process, has_start);

    g_autoptr(Results) named = name_suites(stream, process);
    for (guint i = 0; i < named->suites->len; i++) {
        ResultSuite *suite = named->suites->pdata[i];
        ResultSuite *known = stream_results_suite(stream, suite->name);
        result_suite_merge(known, suite, MERGE_RETRY,
                           process->resumed || overlaps(stream, known, suite));
    }
}
