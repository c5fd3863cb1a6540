/* main.c - finds the command, and prints its error. */
#include "configured.h"

#include "proto/transport/libraries.h"
#include "proto/transport/uplink.h"
#include "proto/transport/wire.h"
#include "proto/util/console.h"
#include "proto/util/error.h"
#include "proto/util/text.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/launching.h"
#include "runner/coordinator/ranks.h"
#include "worker/mpi/door.h"
#include "worker/process/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const Command *const commands[] = {
    &run_command,    &resume_command, &rerun_command,    &replay_command, &list_command,
    &doctor_command, &status_command, &report_command,   &diff_command,   &history_command,
    &known_command,  &import_command, &forecast_command,
};

static const Command *find_command(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (text_is_close(name, commands[i]->name)) {
            fail(error, "\"%s\" is not a command; did you mean %s?", name, commands[i]->name);
            return NULL;
        }
    }
    fail(error, "\"%s\" is not a command; see \"testfan --help\"", name);
    return NULL;
}

static void print_help(FILE *out)
{
    fputs("Usage: testfan COMMAND [OPTION...]\n\n"
          "Fans tests out over a Slurm or MPI allocation, and accounts for every one.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExit status: 0 passed, 1 failed, 2 testfan could not do its job, 3 incomplete.\n"
          "See \"testfan COMMAND --help\", \"testfan --version\" and \"man testfan\".\n",
          out);
}

static void print_version(void)
{
    g_autofree char *mpi = wire_library();
    printf("testfan %s\nMPI: %s\nJournal format: %d\n", PACKAGE_VERSION, mpi, JOURNAL_FORMAT);
}

/* As after "| head", which is no fault. */
static bool reader_has_left(void)
{
    struct pollfd out = {.fd = STDOUT_FILENO};
    return poll(&out, 1, 0) == 1;
}

static bool flush_output(void *unused G_GNUC_UNUSED, GError **error)
{
    /* The cause of an earlier failure is not kept. */
    const char *cause = fflush(stdout) == 0 ? NULL : g_strerror(errno);
    return !ferror(stdout) || reader_has_left() ||
           fail(error, "cannot write to standard output%s%s", cause ? ": " : "",
                cause ? cause : "");
}

/* Prints the error, if there is one, and frees it. */
static Status report(Status status, GError *error)
{
    flush_output(NULL, error ? NULL : &error);
    if (!error)
        return status;
    g_autofree char *message = text_printable(error->message, -1);
    console_printf("testfan: %s\n", message);
    g_error_free(error);
    return STATUS_ERROR;
}

/* For an error that every rank runs into. One message is enough, and if another rank failed first,
 * the launcher might kill rank 0 before it has spoken. */
static Status report_once(GError *error)
{
    if (launcher_detect().rank == 0)
        return report(STATUS_ERROR, error);
    g_error_free(error);
    return STATUS_PASSED;
}

static bool asks_for_help(char **argv)
{
    for (; *argv && strcmp(*argv, "--") != 0; argv++)
        if (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0)
            return true;
    return false;
}

static Status lead(const Command *command, char **argv)
{
    GError *error = NULL;
    Launcher launcher = launcher_detect();
    if (asks_for_help(argv)) { /* That exits on the spot, which MPI would take amiss. */
        if (launcher.rank > 0)
            return STATUS_PASSED;
        launcher.size = 1;
    }
    if (command->launches && !asks_for_help(argv) && launching_is_asked_for(argv)) {
        Status status = launching_run(argv, &error);
        return error ? report_once(error) : report(status, NULL);
    }
    Ranks *ranks = ranks_join(&launcher, &error);
    if (!ranks && !error)
        return STATUS_PASSED;
    if (!ranks) {
        Status status = report_once(error);
        if (status != STATUS_PASSED)
            uplink_say(UPLINK_END, status, "");
        uplink_close();
        return status;
    }
    Status status = command->lead(command, argv, ranks, &error);
    ranks_offload(ranks, flush_output, NULL, error ? NULL : &error); /* That may block. */
    status = report(status, error);
    if (uplink_step()) { /* The launcher would take any other status for a death. */
        uplink_say(UPLINK_END, status, "");
        status = STATUS_PASSED;
    }
    ranks_close(ranks, (int)status);
    return status;
}

static Status dispatch(char **argv)
{
    GError *error = NULL;
    if (!argv[0]) {
        print_help(stderr);
        return STATUS_ERROR;
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[0])) {
        if (argv[1] && strcmp(argv[0], "help") == 0 && strcmp(argv[1], "help") != 0)
            return dispatch((char *[]){argv[1], "--help", NULL});
        print_help(stdout);
        return report(STATUS_PASSED, NULL);
    }
    if (strcmp(argv[0], "--version") == 0) {
        print_version();
        return report(STATUS_PASSED, NULL);
    }

    const Command *command = find_command(argv[0], &error);
    if (!command)
        return report_once(error);
    if (command->lead)
        return lead(command, argv);
    Status status = command->main(command, argv, &error);
    return report(status, error);
}

/* A daemon may start us without a standard stream, whose number the journal or libuv would then
 * get, or with signals blocked, so that we would never hear of a child's end. */
static void undo_inheritance(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(argv[0], KEEPER_NAME) == 0)
        return keeper_main(argc, argv);
    if (argc == 3 && strcmp(argv[1], ENVOY_OPTION) == 0)
        return envoy_main(argv[2]);
    libraries_prefer_own(argv);
    undo_inheritance();
    setlocale(LC_CTYPE, "");
    Status status = dispatch(argv + 1);
    console_flush();
    return (int)status;
}
