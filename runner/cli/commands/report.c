/* testfan report */
#include "runner/cli/commands/commands.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "reports/analysis/phrase.h"
#include "reports/write/formats.h"
#include "reports/write/table/table.h"

#include <string.h>

/* Among more matches than this, a test that never failed gets only a line. */
enum { FEW_MATCHES = 20 };

/* A test's whole name also is a part of others', and then means that test alone. */
static bool is_exactly(const char *pattern, const char *id, const RunTest *test)
{
    return strcmp(pattern, id) == 0 || strcmp(pattern, test->name) == 0;
}

static bool is_like(const char *pattern, const char *id, G_GNUC_UNUSED const RunTest *test)
{
    g_autofree char *anywhere = g_strconcat("*", pattern, "*", NULL);
    return text_matches(anywhere, id);
}

typedef struct {
    const RunSuite *suite;
    const RunTest *test;
} FoundTest;

static void find_matches(const Run *run, const char *pattern,
                         bool (*matches)(const char *pattern, const char *id, const RunTest *test),
                         GArray *found)
{
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        for (uint32_t j = 0; j < suite->n_tests; j++) {
            g_autofree char *id = phrase_test(suite, &suite->tests[j]);
            if (matches(pattern, id, &suite->tests[j]))
                g_array_append_vals(found, &(FoundTest){suite, &suite->tests[j]}, 1);
        }
    }
}

static bool write_tests(const Run *run, const char *pattern, const Sink *sink, GError **error)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(FoundTest));
    find_matches(run, pattern, is_exactly, found);
    if (found->len == 0)
        find_matches(run, pattern, is_like, found);
    if (found->len == 0)
        return fail(error, "no test of %s matches \"%s\"; give a part of SUITE::TEST, or a glob",
                    run->folder, pattern);

    bool after_long = false;
    for (guint i = 0; i < found->len; i++) {
        const FoundTest *match = &g_array_index(found, FoundTest, i);
        const RunTest *test = match->test;
        bool at_length =
            found->len <= FEW_MATCHES || test->fails || test->flaky || test->passed_on_rerun;
        if (i > 0 && (at_length || after_long))
            fputs("\n\n", sink->out);
        if (at_length)
            detail_write(run, match->suite, test, sink);
        else
            detail_write_title(match->suite, test, sink);
        after_long = at_length;
    }
    return true;
}

static Status report(const Command *command, char **argv, GError **error)
{
    g_autofree char *format_name = NULL;
    g_autofree char *pattern = NULL;
    gboolean merged = FALSE;
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, FORMAT_NAMES, "FORMAT"},
        {"test", 0, 0, G_OPTION_ARG_FILENAME, &pattern,
         "Show these tests at length: a part of SUITE::TEST, with * and ?", "PATTERN"},
        {"merged", 0, 0, G_OPTION_ARG_NONE, &merged, "Lay a rerun over the runs that it repeats",
         NULL},
        {0},
    };
    g_auto(GStrv) words = command_parse(command, options, argv, 1, 1, error);
    const Format *format = words ? format_find(format_name ? format_name : "table", error) : NULL;
    if (!format)
        return STATUS_ERROR;
    if (pattern && format->write != table_write) {
        fail(error, "--test writes text, and does not go with --format %s", format->name);
        return STATUS_ERROR;
    }

    g_autoptr(Run) run = run_watch(words[0], merged, error);
    if (!run)
        return STATUS_ERROR;
    if (run->damage && (pattern || format->write != table_write))
        sink_line(&(Sink){.out = stderr}, STYLE_PLAIN, "testfan: %s", run->damage);

    Sink sink = command_sink();
    if (pattern)
        return write_tests(run, pattern, &sink, error) ? STATUS_PASSED : STATUS_ERROR;
    format->write(run, &sink);
    return STATUS_PASSED;
}

const Command report_command = {
    .name = "report",
    .arguments = "RUN",
    .summary = "Write a run's report to standard output",
    .example = "testfan report runs/tonight --format junit > junit.xml\n"
               "  testfan report runs/tonight --test 'test_nn::*test_conv*'",
    .main = report,
};
