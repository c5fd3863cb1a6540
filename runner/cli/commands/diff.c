/* testfan diff */
#include "runner/cli/commands/commands.h"

#include "proto/util/error.h"
#include "reports/model/align.h"
#include "reports/write/diff/diff.h"
#include "reports/write/markdown/markdown.h"

#include <string.h>

/* A rerun stands for the whole that it completes, unless its parents are gone. */
static Run *load(const char *folder, GError **error)
{
    g_autoptr(GError) problem = NULL;
    Run *run = run_load_merged(folder, &problem);
    if (!run)
        run = run_load(folder, error);
    if (run && (problem || run->damage))
        sink_line(&(Sink){.out = stderr}, STYLE_PLAIN, "testfan: %s",
                  problem ? problem->message : run->damage);
    return run;
}

static void write_json(const Tf__Comparison *comparison, G_GNUC_UNUSED const char *new_path,
                       const Sink *sink)
{
    diff_write_json(comparison, &(JsonStream){.out = sink->out}, NULL);
}

static Status diff(const Command *command, char **argv, GError **error)
{
    static const struct {
        const char *name;
        void (*write)(const Tf__Comparison *comparison, const char *new_path, const Sink *sink);
    } formats[] = {
        {"table", diff_write_table}, {"json", write_json}, {"markdown", markdown_write_diff}};
    g_autofree char *name = NULL;
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &name, "table (default), json or markdown",
         "FORMAT"},
        {0},
    };
    g_auto(GStrv) words = command_parse(command, options, argv, 2, 2, error);
    if (!words)
        return STATUS_ERROR;
    size_t format = 0;
    while (name && strcmp(name, formats[format].name) != 0) {
        if (++format == G_N_ELEMENTS(formats)) {
            fail(error, "diff has no format \"%s\"; it has table, json and markdown", name);
            return STATUS_ERROR;
        }
    }

    g_autoptr(Run) old = load(words[0], error);
    g_autoptr(Run) new = old ? load(words[1], error) : NULL;
    if (!new)
        return STATUS_ERROR;
    align_suites(old, new->plan);
    align_suites(new, old->plan);
    g_autoptr(Tf__Comparison) comparison = compare_runs(old, new);
    Sink sink = command_sink();
    formats[format].write(comparison, words[1], &sink);
    if (changes_regressions(comparison))
        return STATUS_FAILED;
    return new->complete ? STATUS_PASSED : STATUS_INCOMPLETE;
}

const Command diff_command = {
    .name = "diff",
    .arguments = "OLD NEW",
    .summary = "Say what changed between two runs; exit 1 on a regression",
    .example = "testfan diff runs/monday runs/tuesday",
    .main = diff,
};
