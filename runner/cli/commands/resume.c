/* resume.c - testfan resume. */
#include "proto/util/console.h"
#include "proto/util/error.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/session.h"
#include "runner/plan/sources.h"

static bool check_exists_job(void *folder, GError **error)
{
    g_autoptr(JournalReader) reader = journal_reader_open(folder, error);
    return reader != NULL;
}

static bool tree_is_gone_job(void *plan, G_GNUC_UNUSED GError **error)
{
    return sources_are_gone(plan);
}

static bool prepare(Session *session, char *folder, GError **error)
{
    if (!ranks_offload(session->ranks, check_exists_job, folder, error) ||
        !session_open(session, folder, true, error))
        return false;
    if (!session->run)
        return fail(error, "%s was stopped before it had a plan; start it again", folder);

    if (!session->run->knows.tree)
        return fail(error, "%s was imported from logs; use \"testfan rerun\" on it", folder);
    return true;
}

/* The reports of a finished run can be written again without the tests. */
static Status conclude_without_tree(Session *session, GError **error)
{
    console_printf("testfan: warning: the tests of %s are gone, so neither they nor the build were "
                   "checked; this is the recorded verdict\n",
                   session->folder);
    session->settings = message_copy(session->run->plan->settings);
    session->settings->easybuild = false; /* Its reports belong in the tree. */
    return session_conclude(session, error);
}

static Status resume_lead(const Command *command, char **argv, Ranks *ranks, GError **error)
{
    g_auto(Options) options = {0};
    g_auto(Session) session = {.ranks = ranks, .options = &options};
    if (!options_parse(&options, command, OPTIONS_LAUNCH | OPTIONS_MACHINE | OPTIONS_LIMITS, NULL,
                       argv, 1, 1, error) ||
        !prepare(&session, options.words[0], error))
        return STATUS_ERROR;
    if (session.run->complete && ranks_offload(ranks, tree_is_gone_job, session.run->plan, NULL))
        return conclude_without_tree(&session, error);
    if (!session_make_settings(&session, session.run->plan->settings, NULL, error))
        return STATUS_ERROR;
    return session_finish(&session, NULL, error);
}

const Command resume_command = {
    .name = "resume",
    .arguments = "RUN",
    .summary = "Finish an interrupted run, on any number of ranks",
    .example = "testfan resume --launch run1",
    .lead = resume_lead,
    .launches = true,
};
