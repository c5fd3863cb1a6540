/* resume.c - testfan resume. */
#include "proto/util/error.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/session.h"
#include "runner/cli/settings.h"

static bool prepare(Session *session, const char *folder, GError **error)
{
    g_autoptr(JournalReader) exists = journal_reader_open(folder, error);
    if (!exists || !session_open(session, folder, true, error))
        return false;
    if (!session->run)
        return fail(error, "%s was stopped before it had a plan; start it again", folder);

    const Tf__Plan *plan = session->run->plan;
    if (!session->run->knows.tree)
        return fail(error, "%s was imported from logs; use \"testfan rerun\" on it", folder);
    /* The reports of a finished run can be written again without the tests. */
    session->settings = session->run->complete
                            ? message_copy(plan->settings)
                            : settings_make(plan->settings, session->options, NULL, error);
    return session->settings != NULL;
}

static Status resume_lead(const Command *command, char **argv, Ranks *ranks, GError **error)
{
    g_auto(Options) options = {0};
    g_auto(Session) session = {.ranks = ranks, .options = &options};
    if (!options_parse(&options, command, OPTIONS_MACHINE | OPTIONS_LIMITS, NULL, argv, 1, 1,
                       error) ||
        !prepare(&session, options.words[0], error))
        return STATUS_ERROR;
    return session_finish(&session, NULL, error);
}

const Command resume_command = {
    .name = "resume",
    .arguments = "RUN",
    .summary = "Finish an interrupted run, on any number of ranks",
    .example = "srun --mpi=pmix testfan resume run1",
    .lead = resume_lead,
};
