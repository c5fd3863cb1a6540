/* resume.c - testfan resume. */
#include "proto/util/console.h"
#include "proto/util/error.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/session.h"
#include "runner/cli/settings.h"
#include "runner/plan/sources.h"

static bool prepare(Session *session, const char *folder, GError **error)
{
    g_autoptr(JournalReader) exists = journal_reader_open(folder, error);
    if (!exists || !session_open(session, folder, true, error))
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
    if (session.run->complete && sources_are_gone(session.run->plan))
        return conclude_without_tree(&session, error);
    session.settings = settings_make(session.run->plan->settings, &options, NULL, error);
    return session.settings ? session_finish(&session, NULL, error) : STATUS_ERROR;
}

const Command resume_command = {
    .name = "resume",
    .arguments = "RUN",
    .summary = "Finish an interrupted run, on any number of ranks",
    .example = "testfan resume --launch run1",
    .lead = resume_lead,
    .launches = true,
};
