/* main.c - finds the command, and prints its error. */
#include "configured.h"

#include "proto/error.h"
#include "proto/text.h"
#include "runner/command.h"
#include "worker/keeper.h"

#include <locale.h>
#include <string.h>

#pragma weak run_command
#pragma weak resume_command
#pragma weak rerun_command
#pragma weak replay_command
#pragma weak list_command
#pragma weak status_command
#pragma weak report_command
#pragma weak diff_command
#pragma weak history_command
#pragma weak known_command
#pragma weak import_command
#pragma weak doctor_command
#pragma weak keeper_main

static const Command *const commands[] = {
    &run_command,     &resume_command, &rerun_command,  &replay_command,
    &list_command,    &status_command, &report_command, &diff_command,
    &history_command, &known_command,  &import_command, &doctor_command,
};

static Status dispatch(char **argv, GError **error)
{
    for (size_t i = 0; argv[0] && i < G_N_ELEMENTS(commands); i++)
        if (commands[i] && strcmp(argv[0], commands[i]->name) == 0)
            return commands[i]->main(commands[i], argv, error);
    fail(error, "no such command");
    return STATUS_ERROR;
}

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(argv[0], KEEPER_NAME) == 0)
        return keeper_main(argc, argv);

    setlocale(LC_CTYPE, "");
    g_autoptr(GError) error = NULL;
    Status status = dispatch(argv + 1, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        fail_errno(&error, "cannot write to standard output");
    if (!error)
        return (int)status;

    g_autofree char *message = text_printable(error->message, -1);
    fprintf(stderr, "testfan: %s\n", message);
    return STATUS_ERROR;
}
