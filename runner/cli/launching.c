#include "runner/cli/launching.h"

#include "proto/transport/launcher.h"
#include "proto/util/console.h"
#include "proto/util/error.h"
#include "reports/write/easybuild/easyblock.h"
#include "runner/cli/session.h"
#include "runner/launch/launch.h"

#include <string.h>

#define ARGS_OPTION "--launch-args"

static bool is_ours(const char *word)
{
    return g_str_equal(word, "--launch") || g_str_equal(word, ARGS_OPTION) ||
           g_str_has_prefix(word, ARGS_OPTION "=");
}

bool launching_is_asked_for(char **argv)
{
    for (; *argv && !g_str_equal(*argv, "--"); argv++)
        if (is_ours(*argv))
            return true;
    return false;
}

static bool add_words(GPtrArray *options, const char *text, GError **error)
{
    g_autofree char **words = NULL;
    if (!text)
        return fail(error, ARGS_OPTION " needs a value after it");
    if (text[strspn(text, " ")] && !g_shell_parse_argv(text, NULL, &words, error)) {
        g_prefix_error(error, ARGS_OPTION ": ");
        return false;
    }
    for (char **word = words; word && *word; word++)
        g_ptr_array_add(options, *word);
    return true;
}

/* Sorts the words into those for the ranks, which are borrowed, and those for their launcher. */
static bool sort_words(char **argv, GPtrArray *command, GPtrArray *options, GError **error)
{
    bool after_dashes = false;
    for (; *argv; argv++) {
        after_dashes |= g_str_equal(*argv, "--");
        const char *joined = strchr(*argv, '=');
        if (after_dashes || !is_ours(*argv))
            g_ptr_array_add(command, *argv);
        else if (!g_str_equal(*argv, "--launch") &&
                 !add_words(options, joined ? joined + 1 : *++argv, error))
            return false;
    }
    g_ptr_array_add(command, NULL);
    g_ptr_array_add(options, NULL);
    return true;
}

static bool launch(char **argv, LaunchResult *result, GError **error)
{
    if (launcher_detect().size != 1)
        return fail(error,
                    "--launch starts the ranks itself; leave out the srun or mpirun before it");
    g_autoptr(GPtrArray) command = g_ptr_array_new();
    g_autoptr(GPtrArray) options = g_ptr_array_new_with_free_func(g_free);
    return sort_words(argv, command, options, error) &&
           launch_run((char **)command->pdata, (char **)options->pdata, result, error);
}

Status launching_run(char **argv, GError **error)
{
    g_auto(LaunchResult) result = {0};
    bool launched = launch(argv, &result, error);
    console_flush();
    if (launched && result.output) {
        fwrite(result.output->str, 1, result.output->len, stdout);
        return (Status)result.status;
    }
    if (launched && result.folder && journal_exists(result.folder)) {
        g_autoptr(Run) run = run_load(result.folder, error);
        if (run && session_report(run, run->plan->settings, error))
            return command_status(run);
    }
    if (g_strv_contains((const char *const *)argv, "--easybuild"))
        easyblock_write_failure(&(Sink){.out = stdout});
    if (*error)
        return STATUS_ERROR;
    console_printf("testfan: stopped before any test ran, because %s\n", result.interruption);
    return STATUS_INCOMPLETE;
}
