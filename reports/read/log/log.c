#include "reports/read/log/log.h"

#include "proto/util/text.h"
#include "reports/read/log/dump.h"
#include "reports/read/log/easybuild.h"
#include "reports/read/log/pytest.h"
#include "reports/read/log/run_test.h"
#include "reports/read/log/unittest.h"
#include "reports/read/text/line_ends.h"
#include "reports/read/text/lines.h"
#include "reports/read/text/pattern.h"

#include <string.h>

/* MAX_PARTS bounds how many processes' beginnings of a line are looked for in one. */
enum { MAX_RANKS = 16384, MAX_PARTS = 8 };

/* The readers of one stream. */
typedef struct {
    StreamResults *stream;
    RunTestReader *run_test;
    EasybuildReader *easybuild;
    DumpReader *dump;
} StreamReaders;

typedef struct {
    StreamReaders *unlabelled;
    GPtrArray *ranks; /* Of StreamReaders or NULL, by rank. */
    bool has_too_many_ranks, lost_line_ends;
    uint32_t ctest_failures; /* As the closing line of CTest counts them. */
    JunitXml *xml;
    int xml_rank;
} LogReader;

static StreamReaders *readers_new(void)
{
    StreamReaders *readers = g_new0(StreamReaders, 1);
    readers->stream = stream_results_new();
    readers->run_test = run_test_reader_new(readers->stream);
    readers->easybuild = easybuild_reader_new(readers->stream->results);
    readers->dump = dump_reader_new(readers->stream->results);
    return readers;
}

/* Merges the stream's results into `results`, and frees the readers. */
static void readers_finish(StreamReaders *readers, Results *results)
{
    StreamResults *stream = readers->stream;
    run_test_finish(readers->run_test);
    if (stream->has_loose_marks && !stream->in_run_test)
        results_set_partial(stream->results, "it ends among the dots of tests that are running");
    easybuild_finish(readers->easybuild);
    dump_finish(readers->dump);
    if (!results_has_tests(stream->results) && !stream->in_run_test)
        g_clear_pointer(&stream->results->partial, g_free);
    results_merge(results, stream->results, MERGE_ANY_FAILURE);

    stream_results_free(stream);
    g_free(readers);
}

/* Marks the running test as crashed if Python or the shell says that the interpreter died. */
static void read_death(StreamResults *stream, const char *line)
{
    static Pattern shell = PATTERN("", "^(?:\\S+: (?:line \\d+: +)?\\d+ +)?((?:Segmentation fault|"
                                       "Aborted|Bus error|Illegal instruction|Floating point "
                                       "exception|Killed))(?:$| +\\(core dumped|  )");
    ProcessLog *process = stream_results_running(stream);
    const LoggedTest *running = process ? process_log_latest(process) : NULL;
    if (!running || process->running->len > 1 || running->test->retrying ||
        running->test->suspected)
        return;
    const char *text = after_blanks(line);
    const char *cause = after_prefix(text, "Fatal Python error: ");
    bool may_be_shell = strchr("SABIFK", *text) || strstr(text, ": line ");
    g_auto(GStrv) groups = !cause && may_be_shell ? pattern_match(&shell, text) : NULL;
    if (cause || groups)
        attempt_set_message(result_suite_judge(running->suite, running->test, TF__OUTCOME__CRASHED),
                            cause ? cause : groups[1]);
}

static void readers_read(const char *line, void *data)
{
    StreamReaders *readers = data;
    easybuild_read(readers->easybuild, line);
    dump_read(readers->dump, line);
    for (int i = 0; line && i < MAX_PARTS; i++) {
        const char *rest = NULL;
        read_death(readers->stream, line);
        if (!run_test_read(readers->run_test, line) && !pytest_read(readers->stream, line, &rest))
            rest = unittest_read(readers->stream, line);
        line = rest;
    }
}

/* Where a document starts on the line, perhaps behind prose or a comment; or NULL. */
static const char *find_xml(const char *line)
{
    const char *tag = strchr(line, '<');
    if (!tag || after_prefix(tag, "<?xml "))
        return tag;
    bool has_room =
        tag == after_blanks(line) && (after_prefix(tag, "<testsuite") || after_prefix(tag, "<!--"));
    return has_room ? strstr(tag, "<testsuite") : NULL;
}

/* Returns whether the line is a part of a document. */
static bool read_xml(LogReader *log, const char *line, int rank)
{
    if (!log->xml || !junit_xml_is_open(log->xml)) {
        if (!(line = find_xml(line)))
            return false;
        if (!log->xml)
            log->xml = junit_xml_new(false);
        log->xml_rank = rank;
    }
    return rank == log->xml_rank && junit_xml_feed(log->xml, line, strlen(line)) &&
           junit_xml_feed(log->xml, "\n", 1) && junit_xml_cases(log->xml)->len > 0;
}

static void on_line(const CleanLine *line, void *data)
{
    static Pattern ctest =
        PATTERN("% tests passed, ", "^\\s*\\d+% tests passed, (\\d+) tests? failed out of");
    LogReader *log = data;
    if (read_xml(log, line->text, line->rank))
        return;
    g_auto(GStrv) closing = pattern_match(&ctest, line->text);
    if (closing)
        log->ctest_failures = MAX(log->ctest_failures, parse_count(closing[1]));
    if (line->rank < 0 || line->rank >= MAX_RANKS) {
        log->has_too_many_ranks |= line->rank >= MAX_RANKS && log->ranks->len == MAX_RANKS;
        log->lost_line_ends |= line_ends_restore(line->rank < 0 ? line->text : line->labelled,
                                                 readers_read, log->unlabelled);
        return;
    }
    if ((guint)line->rank >= log->ranks->len)
        g_ptr_array_set_size(log->ranks, line->rank + 1);
    StreamReaders **readers = (StreamReaders **)&log->ranks->pdata[line->rank];
    if (!*readers)
        *readers = readers_new();
    log->lost_line_ends |= line_ends_restore(line->text, readers_read, *readers);

    /* Until a rank has shown results, its "label" may be part of a message, such as "1: one", so
     * the unlabelled stream reads the line too. */
    const StreamResults *stream = (*readers)->stream;
    if (!stream->process && stream->results->suites->len == 0 &&
        stream_results_running(log->unlabelled->stream))
        readers_read(line->labelled, log->unlabelled);
}

static uint32_t count_failed_suites(const Results *results)
{
    uint32_t count = 0;
    for (guint i = 0; i < results->suites->len; i++) {
        const ResultSuite *suite = results->suites->pdata[i];
        count += suite->failed || result_suite_has_failure(suite);
    }
    return count;
}

Results *log_read(Input *input, JunitXml **xml)
{
    g_autoptr(GPtrArray) ranks = g_ptr_array_new();
    LogReader log = {.unlabelled = readers_new(), .ranks = ranks};
    lines_read(input, on_line, &log);

    Results *results = results_new();
    for (guint i = 0; i < ranks->len; i++)
        if (ranks->pdata[i])
            readers_finish(ranks->pdata[i], results);
    readers_finish(log.unlabelled, results);
    if (log.ctest_failures > 0 && count_failed_suites(results) == 0)
        results_set_partial(results, "CTest counts %u failed test%s, whose output has no results",
                            log.ctest_failures, text_plural(log.ctest_failures));
    if (log.has_too_many_ranks)
        results_set_partial(results, "only its first %d ranks were read", MAX_RANKS);
    if (log.lost_line_ends)
        results_add_notice(results, "The log has lost line ends. Where they were is ambiguous, so "
                                    "some names and messages may be missing or run together.");
    *xml = log.xml;
    return results;
}
