/* list.c - testfan list. */
#include "proto/util/error.h"
#include "proto/util/text.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/session.h"
#include "runner/plan/plan.h"

static void print_line(FILE *out, const char *first, const char *between, const char *second)
{
    g_autofree char *text = g_strconcat(first, between, second, NULL);
    g_autofree char *line = text_one_line(text);
    fprintf(out, "%s\n", line);
}

/* Printing blocks while a pager is open, and the ranks must not take that for rank 0's death. */
static bool print_suites(void *data, GError **error G_GNUC_UNUSED)
{
    const Tf__Plan *plan = data;
    for (size_t i = 0; i < plan->n_warnings; i++)
        print_line(stderr, "testfan: warning", ": ", plan->warnings[i]);
    for (size_t i = 0; i < plan->n_suites; i++)
        print_line(stdout, plan->suites[i]->name, "", "");
    return true;
}

/* Returns whether every suite has loaded. */
static bool print_tests(void *data, GError **error G_GNUC_UNUSED)
{
    const Run *run = data;
    bool loaded = true;
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        for (uint32_t i = 0; i < suite->n_tests; i++)
            print_line(stdout, suite->name, "::", suite->tests[i].name);
        if (suite->state == SUITE_UNLOADED) {
            g_autofree char *what = g_strconcat("testfan: ", suite->name, NULL);
            print_line(stderr, what, " did not load: ", suite->reason);
            loaded = false;
        }
    }
    return loaded;
}

static Status list_suites(Session *session, GError **error)
{
    if (!session_plan(session, NULL, error))
        return session_failure(session, error);
    ranks_offload(session->ranks, print_suites, session->plan, NULL);
    return STATUS_PASSED;
}

static Status list_tests(Session *session, GError **error)
{
    if (!session_gather(session, error) || !session_plan(session, NULL, error))
        return session_failure(session, error);
    /* No test runs, so no suite needs another, or more than a slot. */
    for (size_t i = 0; i < session->plan->n_suites; i++) {
        Tf__Suite *suite = session->plan->suites[i];
        while (suite->n_prerequisites > 0)
            g_free(suite->prerequisites[--suite->n_prerequisites]);
        suite->needs->gpus_up_to = MAX(suite->needs->gpus_up_to, suite->needs->gpus);
        suite->needs->gpus = suite->needs->cpus = 0;
        suite->needs->memory_mb = 0;
    }
    if (!session_work(session, error))
        return session_failure(session, error);

    bool loaded = ranks_offload(session->ranks, print_tests, session->run, NULL);
    return !session->run->complete ? STATUS_INCOMPLETE : loaded ? STATUS_PASSED : STATUS_FAILED;
}

static Status list_lead(const Command *command, char **argv, Ranks *ranks, GError **error)
{
    gboolean tests = false;
    const GOptionEntry own[] = {
        {"tests", 0, 0, G_OPTION_ARG_NONE, &tests, "Load the suites, and list their tests", NULL},
        {0},
    };
    g_auto(Options) options = {0};
    g_auto(Session) session = {.ranks = ranks, .options = &options, .list_only = true};
    if (!options_parse(&options, command, OPTIONS_SELECTION | OPTIONS_MACHINE | OPTIONS_LIMITS, own,
                       argv, 0, G_MAXUINT, error) ||
        !session_make_settings(&session, NULL, options.words, error))
        return STATUS_ERROR;
    return tests ? list_tests(&session, error) : list_suites(&session, error);
}

const Command list_command = {
    .name = "list",
    .arguments = "[PATH...] [-- FRAMEWORK-OPTION...]",
    .summary = "Print the suites that would run",
    .example = "testfan list pytorch/test -i 'distributed/*'",
    .lead = list_lead,
};
