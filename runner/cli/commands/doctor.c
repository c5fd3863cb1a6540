/* doctor.c - testfan doctor. */
#include "proto/transport/wire.h"
#include "proto/util/text.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/session.h"
#include "runner/cli/settings.h"
#include "runner/coordinator/fitness.h"
#include "runner/doctor/checkup.h"
#include "runner/plan/sources.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    Session *session;
    Checkup checkup;
    char *run_place, *marker;
} Visit;

static void describe(Checkup *checkup)
{
    Launcher launcher = launcher_detect();
    g_autofree char *mpi = wire_library();
    checkup_field(checkup, "Launcher",
                  !launcher.present ? "none"
                  : launcher.srun   ? "srun"
                                    : "mpirun");
    checkup_field(checkup, "MPI", mpi);
    checkup_field(checkup, "Interpreter", checkup_fact(checkup, "python.executable"));
    checkup_field(checkup, "Python", checkup_fact(checkup, "python"));
    checkup_field(checkup, "PyTorch", checkup_fact(checkup, "torch.version"));
    checkup_field(checkup, "GPU", checkup_fact(checkup, "gpu.model"));

    const Tf__Plan *plan = checkup->plan;
    g_autofree char *tests =
        plan
            ? g_strdup_printf("%zu suite%s%s%s", plan->n_suites, text_plural(plan->n_suites),
                              *plan->conventions->project ? " of " : "", plan->conventions->project)
            : NULL;
    checkup_field(checkup, "Tests", tests);
    checkup_field(checkup, "Time left",
                  checkup->left_ms < 0 ? NULL : text_duration(checkup->left_ms * 1000).text);
}

/* Returns the nearest folder that exists, of those that a run would be in. */
static char *find_run_place(const char *output)
{
    char *place = settings_absolute(output ? output : ".");
    while (!g_file_test(place, G_FILE_TEST_EXISTS)) {
        g_autofree char *missing = place;
        place = g_path_get_dirname(missing);
    }
    return place;
}

/* Makes what the ranks are to look for. */
static bool prepare_job(void *data, G_GNUC_UNUSED GError **error)
{
    Visit *visit = data;
    if (visit->session->plan)
        sources_record(visit->session->plan);
    visit->checkup.run_place = visit->run_place = find_run_place(visit->session->options->output);
    visit->marker = g_build_filename(visit->run_place, ".testfan-doctor-XXXXXX", NULL);
    int fd = g_mkstemp(visit->marker);
    visit->checkup.has_marker = fd >= 0 && write(fd, "\n", 1) == 1;
    /* Without -o, nothing says that the run will be started from here. */
    if (!visit->checkup.has_marker)
        checkup_find(&visit->checkup, visit->session->options->output != NULL,
                     "Give -o a place that you can write to.",
                     "a run folder cannot be made in %s: %s", visit->run_place, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return true;
}

static bool examine_job(void *data, G_GNUC_UNUSED GError **error)
{
    Visit *visit = data;
    Checkup *checkup = &visit->checkup;
    describe(checkup);
    examine_work(checkup);
    examine_nodes(checkup);
    examine_resources(checkup);
    printf("%s%s", checkup->report->str, checkup->findings->str);
    if (checkup->problems)
        printf("\n%u problem%s.\n", checkup->problems, text_plural(checkup->problems));
    else
        puts("\nReady to run.");
    return true;
}

static void ask_ranks(Visit *visit)
{
    Ranks *ranks = visit->session->ranks;
    ranks_offload(ranks, prepare_job, visit, NULL);
    Tf__Inspect question = TF__INSPECT__INIT;
    question.plan = visit->session->plan;
    question.marker = visit->marker;
    for (uint32_t i = 0; i < ranks_count(ranks); i++)
        ranks_order(ranks, i, ORDER(INSPECT, inspect, &question));
    visit->checkup.reference = fitness_reference(ranks, visit->session->plan, NULL);
    for (uint32_t i = 0; i < ranks_count(ranks); i++) {
        const RankReport *rank = ranks_get(ranks, i);
        while (!(rank->ready && rank->inspection) && !rank->gone && !ranks_interruption(ranks))
            ranks_turn(ranks);
    }
    unlink(visit->marker);
    visit->checkup.left_ms = deadline_left_ms(visit->session->deadline);
}

static Status doctor_lead(const Command *command, char **argv, Ranks *ranks, GError **error)
{
    g_auto(Options) options = {0};
    g_auto(Session) session = {.ranks = ranks, .options = &options};
    if (!options_parse(&options, command, OPTIONS_ALL, NULL, argv, 0, G_MAXUINT, error) ||
        !session_make_settings(&session, NULL, options.words, error) ||
        !session_gather(&session, error))
        return STATUS_ERROR;

    g_autoptr(GString) report = g_string_new(NULL), findings = g_string_new(NULL);
    Visit visit = {.session = &session,
                   .checkup = {.ranks = ranks,
                               .settings = session.settings,
                               .timings = session.timings,
                               .report = report,
                               .findings = findings}};
    g_autoptr(GError) no_plan = NULL;
    if (!session_plan(&session, NULL, &no_plan) && no_plan)
        checkup_find(&visit.checkup, true,
                     "Name the folder of the tests, and with --python their interpreter.", "%s",
                     no_plan->message);
    visit.checkup.plan = session.plan;
    ask_ranks(&visit);
    bool examined = !ranks_interruption(ranks) && ranks_offload(ranks, examine_job, &visit, NULL);
    g_free(visit.run_place);
    g_free(visit.marker);
    if (!examined)
        return session_failure(&session, error);
    return visit.checkup.problems ? STATUS_FAILED : STATUS_PASSED;
}

const Command doctor_command = {
    .name = "doctor",
    .arguments = "[PATH...] [-- FRAMEWORK-OPTION...]",
    .summary = "Show what a run would get, and how to mend what is wrong",
    .example = "testfan doctor --launch pytorch/test",
    .lead = doctor_lead,
    .launches = true,
};
