/* testfan history */
#include "runner/cli/commands/commands.h"

#include "proto/util/error.h"
#include "reports/write/history/history.h"

#include <string.h>

static Status history_main(const Command *command, char **argv, GError **error)
{
    static const struct {
        const char *name;
        void (*write)(const History *history, const Sink *sink);
    } formats[] = {{"table", history_write_table},
                   {"json", history_write_json},
                   {"markdown", history_write_markdown},
                   {"html", history_write_html}};
    g_autofree char *name = NULL;
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &name, "table (default), json, markdown or html",
         "FORMAT"},
        {0},
    };
    g_auto(GStrv) words = command_parse(command, options, argv, 1, 1, error);
    if (!words)
        return STATUS_ERROR;
    size_t format = 0;
    while (name && strcmp(name, formats[format].name) != 0) {
        if (++format == G_N_ELEMENTS(formats)) {
            fail(error, "history has no format \"%s\"; it has table, json, markdown and html",
                 name);
            return STATUS_ERROR;
        }
    }

    g_autoptr(History) history = history_load(words[0], error);
    if (!history)
        return STATUS_ERROR;
    Sink sink = command_sink();
    formats[format].write(history, &sink);
    return STATUS_PASSED;
}

const Command history_command = {
    .name = "history",
    .arguments = "DIR",
    .summary = "Show trends over a folder of runs",
    .example = "testfan history runs --format html > history.html",
    .main = history_main,
};
