/* replay.c - testfan replay. */
#include "proto/util/error.h"
#include "reports/write/table/table.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/session.h"
#include "runner/plan/plan.h"

/* Of a flaky test, it is the failure that someone wants to see again. */
static const RunAttempt *attempt_to_replay(const RunTest *test)
{
    for (const RunAttempt *attempt = test->last; attempt; attempt = attempt->previous)
        if (outcome_fails(attempt->outcome, attempt->strict))
            return attempt;
    return test->decisive;
}

/* The suite, cut down to what ran in the process of that attempt. */
static Tf__Suite *cut_down(const RunSuite *suite, const RunTest *test)
{
    Tf__Suite whole = *suite->spec;
    whole.n_only = whole.n_after = whole.n_prerequisites = 0;
    whole.no_split = true;
    whole.retries_choice_case = TF__SUITE__RETRIES_CHOICE_RETRIES;
    whole.retries = 0;
    Tf__Suite *part = message_copy(&whole);
    if (test >= suite->tests + suite->n_listed) /* "(load)" or "(exit)" */
        return part;

    const RunAttempt *attempt = attempt_to_replay(test);
    g_autoptr(GPtrArray) before = attempt ? run_predecessors(suite, attempt) : NULL;
    for (guint i = 0; before && i < before->len; i++)
        MESSAGE_APPEND(part, only, g_strdup(((const RunTest *)before->pdata[i])->name));
    MESSAGE_APPEND(part, only, g_strdup(test->name));
    return part;
}

static bool prepare(Session *session, GError **error)
{
    char *const *words = session->options->words;
    g_autoptr(Run) run = session_load(session->ranks, words[0], error);
    if (!run)
        return false;
    const RunSuite *suite = run_find_suite(run, words[1]);
    const RunTest *test = suite ? run_find_test(run, suite, words[2]) : NULL;
    if (!test)
        return fail(error, "%s has no test %s in a suite %s", words[0], words[2], words[1]);
    if (!run->knows.tests)
        return fail(error, "%s was imported from logs; use \"testfan rerun\" on it", words[0]);
    if (!session_make_settings(session, run->plan->settings, NULL, error))
        return false;
    session->settings->easybuild = false;
    message_set(&session->settings->format, "");
    session->settings->no_trials = true;
    message_set(&session->settings->baseline, "");
    session->plan = plan_new(session->settings);
    MESSAGE_APPEND(session->plan, suites, cut_down(suite, test));
    return true;
}

static Status show(const Run *run, const char *name)
{
    const RunSuite *suite = &run->suites[0];
    const RunTest *test = run_find_test(run, suite, name);
    Sink sink = command_sink();
    if (test && suite->state != SUITE_UNLOADED)
        detail_write(run, suite, test, &sink);
    else
        table_write(run, &sink);
    if (!run->complete)
        return STATUS_INCOMPLETE;
    /* A known failure that is replayed still fails. */
    Evidence evidence = test ? evidence_of_outcome(test->outcome, test->fails) : run->evidence;
    evidence.known = evidence.tolerance = 0;
    evidence.is_whole_run = evidence.gate_closed = false;
    return verdict_of(&evidence).verdict == VERDICT_PASSED ? STATUS_PASSED : STATUS_FAILED;
}

static Status replay_lead(const Command *command, char **argv, Ranks *ranks, GError **error)
{
    g_auto(Options) options = {0};
    g_auto(Session) session = {.ranks = ranks, .options = &options};
    if (!options_parse(&options, command, OPTIONS_MACHINE | OPTIONS_LIMITS, NULL, argv, 3, 3,
                       error) ||
        !prepare(&session, error))
        return STATUS_ERROR;

    /* The folder is kept, for a look at what else happened in the process. */
    g_autofree char *folder = g_dir_make_tmp("testfan-replay-XXXXXX", error);
    session.made_folder = folder != NULL;
    if (!folder || !session_open(&session, folder, false, error) ||
        !session_gather(&session, error) || !session_work(&session, error))
        return session_failure(&session, error);
    return show(session.run, options.words[2]);
}

const Command replay_command = {
    .name = "replay",
    .arguments = "RUN SUITE TEST",
    .summary = "Run one test again, after the tests that came before it in its process",
    .example = "testfan replay run1 test_nn TestNN::test_conv",
    .lead = replay_lead,
};
