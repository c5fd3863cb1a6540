/* run.c - testfan run. */
#include "proto/util/console.h"
#include "proto/util/error.h"
#include "reports/write/easybuild/easyblock.h"
#include "reports/write/formats.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/session.h"
#include "runner/cli/settings.h"

static bool check_same_request(const Session *session, GError **error)
{
    const char *difference =
        session->run
            ? settings_selection_difference(session->run->plan->settings, session->settings)
            : NULL;
    return !difference ||
           fail(error, "%s cannot be resumed, because it was started with another %s",
                session->folder, difference);
}

/* No reason to refuse: a requeued job may well work out a later baseline. */
static void warn_of_other_verdict(const Session *session)
{
    const char *option =
        session->run ? settings_verdict_difference(session->run->plan->settings, session->settings)
                     : NULL;
    if (option)
        console_printf("testfan: warning: the run keeps the %s that it was started with\n", option);
}

static bool clear_reports_job(void *test_dir, GError **error)
{
    return easyblock_clear_reports(test_dir, error);
}

static bool prepare(Session *session, bool resume, bool easybuild, const char *format,
                    GError **error)
{
    const Options *options = session->options;
    if (resume && !options->output)
        return fail(error, "--resume needs -o RUN, to know which run to continue");
    if (format && easybuild)
        return fail(error, "--easybuild has its own output, and does not go with --format");
    if ((format && !format_find(format, error)) ||
        !session_make_settings(session, NULL, options->words, error))
        return false;
    if (easybuild && (session->settings->n_paths != 1 ||
                      !g_file_test(session->settings->paths[0], G_FILE_TEST_IS_DIR)))
        return fail(error, "--easybuild needs one folder of tests, to put test-reports in");
    session->settings->easybuild = easybuild;
    message_set(&session->settings->format, format ? format : "");
    if (!session_open(session, options->output, resume, error) ||
        !check_same_request(session, error))
        return false;
    warn_of_other_verdict(session);
    return !easybuild ||
           ranks_offload(session->ranks, clear_reports_job, session->settings->paths[0], error);
}

static Status run_lead(const Command *command, char **argv, Ranks *ranks, GError **error)
{
    gboolean resume = false, easybuild = false;
    g_autofree char *format = NULL;
    const GOptionEntry own[] = {
        {"resume", 0, 0, G_OPTION_ARG_NONE, &resume,
         "Continue RUN if it exists, else start it: for requeued jobs", NULL},
        {"easybuild", 0, 0, G_OPTION_ARG_NONE, &easybuild,
         "Print and write what EasyBuild's PyTorch easyblock reads", NULL},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, FORMAT_NAMES, "FORMAT"},
        {0},
    };
    g_auto(Options) options = {0};
    g_auto(Session) session = {.ranks = ranks, .options = &options};
    Status status = STATUS_ERROR;
    if (options_parse(&options, command, OPTIONS_ALL, own, argv, 0, G_MAXUINT, error) &&
        prepare(&session, resume, easybuild, format, error))
        status = session_finish(&session, NULL, error);

    bool reported = !*error && session.run;
    if (!reported && g_strv_contains((const char *const *)argv, "--easybuild"))
        easyblock_write_failure(&(Sink){.out = stdout});
    return status;
}

const Command run_command = {
    .name = "run",
    .arguments = "[PATH...] [-- FRAMEWORK-OPTION...]",
    .summary = "Run tests: on this machine, or on all nodes of a job",
    .example = "testfan run --launch pytorch/test -o run1 -x test_hub --max-failed 10",
    .lead = run_lead,
    .launches = true,
};
