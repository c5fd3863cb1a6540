/* testfan status */
#include "reports/write/table/table.h"
#include "runner/cli/commands/commands.h"

static Status status(const Command *command, char **argv, GError **error)
{
    gboolean merged = FALSE;
    const GOptionEntry options[] = {
        {"merged", 0, 0, G_OPTION_ARG_NONE, &merged, "Lay a rerun over the runs that it repeats",
         NULL},
        {0},
    };
    g_auto(GStrv) words = command_parse(command, options, argv, 1, 1, error);
    g_autoptr(Run) run = words ? run_watch(words[0], merged, error) : NULL;
    if (!run)
        return STATUS_ERROR;
    Sink sink = command_sink();
    status_write(run, &sink);
    return command_status(run);
}

const Command status_command = {
    .name = "status",
    .arguments = "RUN",
    .summary = "Show a run's progress and verdict, and exit as the run does",
    .example = "testfan status runs/tonight",
    .main = status,
};
