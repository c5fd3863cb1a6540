/* doctor.c - testfan doctor. */
#include "proto/transport/wire.h"
#include "proto/util/error.h"
#include "proto/util/text.h"
#include "reports/analysis/hardware.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/session.h"
#include "runner/cli/settings.h"
#include "runner/coordinator/fitness.h"

#include <stdlib.h>

typedef struct {
    const Session *session;
    const Tf__Environment *reference; /* NULL if no rank is fit. */
    GString *findings;
    unsigned problems;
} Checkup;

static G_GNUC_PRINTF(4, 5) void find(Checkup *checkup, bool is_problem, const char *cure,
                                     const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = text_one_line(text);
    g_string_append_printf(checkup->findings, "\n%s: %s\n  %s\n", is_problem ? "Problem" : "Note",
                           line, cure);
    checkup->problems += is_problem;
}

static const char *fact(const Checkup *checkup, const char *key)
{
    const Tf__Environment *reference = checkup->reference;
    const char *value = reference ? fact_find(reference->facts, reference->n_facts, key) : NULL;
    return value && *value ? value : NULL;
}

static void print_field(const char *label, const char *value)
{
    g_autofree char *line = value ? text_one_line(value) : NULL;
    if (line)
        printf("%-12s %s\n", label, line);
}

static void print_overview(const Checkup *checkup)
{
    Launcher launcher = launcher_detect();
    g_autofree char *mpi = wire_library();
    print_field("Launcher", !launcher.present ? "none" : launcher.srun ? "srun" : "mpirun");
    print_field("MPI", mpi);
    print_field("Interpreter", fact(checkup, "python.executable"));
    print_field("Python", fact(checkup, "python"));
    print_field("PyTorch", fact(checkup, "torch.version"));
    print_field("GPU", fact(checkup, "gpu.model"));

    const Tf__Plan *plan = checkup->session->plan;
    g_autofree char *tests =
        plan
            ? g_strdup_printf("%zu suite%s%s%s", plan->n_suites, text_plural(plan->n_suites),
                              *plan->conventions->project ? " of " : "", plan->conventions->project)
            : NULL;
    print_field("Tests", tests);
}

/* Returns the word for its row. */
static const char *examine_rank(Checkup *checkup, uint32_t number)
{
    const Ranks *ranks = checkup->session->ranks;
    const RankReport *rank = ranks_get(ranks, number);
    g_autofree char *who = ranks_describe(ranks, number);
    if (!rank->ready) {
        find(checkup, true, "Look at that node, or leave it out with srun --exclude.", "%s: %s",
             who, rank->gone ? rank->gone : "it was interrupted");
        return "no answer";
    }
    g_autofree char *problem = fitness_problem(rank->ready, checkup->reference);
    if (problem) {
        find(checkup, true,
             "Every node needs the same modules, and the tests and the interpreter at the same "
             "path.",
             "%s: %s", who, problem);
        return "unfit";
    }
    for (size_t i = 0; i < rank->ready->n_bad_gpus; i++)
        find(checkup, true, "Check the driver there, or leave the GPU out with --gpus.",
             "GPU %s of %s: %s", rank->setup->gpus[rank->ready->bad_gpus[i]->gpu], who,
             rank->ready->bad_gpus[i]->problem);
    if (rank->setup->run_has_gpus && rank->setup->n_gpus == 0)
        find(checkup, false,
             "Start one rank on each node (--ntasks-per-node=1), with all its GPUs.",
             "%s has no GPU, and takes only suites that need none", who);
    if (rank->ready->n_bad_gpus)
        return "bad GPU";
    return fact(checkup, "python") ? "sees the interpreter and the tests" : "sees the tests";
}

static void examine_ranks(Checkup *checkup)
{
    const Ranks *ranks = checkup->session->ranks;
    printf("\n%4s  %-16s %5s %5s  %-16s %s\n", "Rank", "Node", "Slots", "CPUs", "GPUs", "Check");
    for (uint32_t i = 0; i < ranks_count(ranks); i++) {
        const RankReport *rank = ranks_get(ranks, i);
        g_autoptr(GString) gpus = g_string_new(rank->setup->n_gpus ? "" : "none");
        for (size_t g = 0; g < rank->setup->n_gpus; g++)
            g_string_append_printf(gpus, "%s%s", g ? "," : "", rank->setup->gpus[g]);
        g_autofree char *gpu_list = text_one_line(gpus->str);
        g_autofree char *node = text_one_line(rank->hello ? rank->hello->node : "?");
        printf("%4u  %-16s %5u %5u  %-16s %s\n", i, node, rank->setup->slots, rank->setup->cpus,
               gpu_list, examine_rank(checkup, i));
    }
}

static void examine_plan(Checkup *checkup, size_t most_gpus)
{
    const Tf__Plan *plan = checkup->session->plan;
    const Tf__Suite *first = NULL;
    size_t count = 0;
    for (size_t i = 0; plan && i < plan->n_suites; i++)
        if (plan->suites[i]->needs->gpus > most_gpus && count++ == 0)
            first = plan->suites[i];
    if (first)
        find(checkup, true, "Give a rank more GPUs, or leave those suites out with -x.",
             "%zu suite%s cannot run: %s needs %u GPU%s, and no rank has more than %zu", count,
             text_plural(count), first->name, first->needs->gpus, text_plural(first->needs->gpus),
             most_gpus);
    for (size_t i = 0; plan && i < plan->n_warnings; i++)
        find(checkup, false, "A run gives this as a warning, and goes on.", "%s",
             plan->warnings[i]);
}

static void examine_hardware(Checkup *checkup, size_t most_gpus)
{
    g_autoptr(GPtrArray) obstacles = hardware_mismatches(checkup->reference, most_gpus);
    for (guint i = 0; i < obstacles->len; i++) {
        const GpuObstacle *obstacle = obstacles->pdata[i];
        g_autofree char *cure = g_strconcat(obstacle->cure, ".", NULL);
        cure[0] = g_ascii_toupper(cure[0]);
        find(checkup, false, cure, "the run would have GPUs, but %s", obstacle->cause);
    }
}

static void examine_allocation(Checkup *checkup)
{
    const Ranks *ranks = checkup->session->ranks;
    const char *nodes = g_getenv("SLURM_JOB_NUM_NODES");
    g_autofree char *launch =
        g_strdup_printf("Put srun %s, or mpirun, in front of testfan.", wire_srun_flag());
    if (!launcher_detect().present && nodes && strtol(nodes, NULL, 10) > 1)
        find(checkup, false, launch,
             "the job has %s nodes, and without a launcher only this one is used", nodes);

    size_t most_gpus = 0;
    for (uint32_t i = 0; i < ranks_count(ranks); i++)
        most_gpus = MAX(most_gpus, ranks_get(ranks, i)->setup->n_gpus);
    examine_plan(checkup, most_gpus);
    bool gpu_build = fact(checkup, "torch.cuda") || fact(checkup, "torch.hip");
    if (gpu_build && most_gpus == 0)
        find(checkup, false, "Ask for GPUs, for example with --gpus-per-node.",
             "PyTorch was built for GPUs, and no rank has one");
    if (gpu_build && most_gpus == 1)
        find(checkup, false,
             "Start one rank on each node (--ntasks-per-node=1), with all its GPUs.",
             "no rank has two GPUs, so the tests that need several will be skipped");
    if (checkup->reference)
        examine_hardware(checkup, most_gpus);
}

static Status doctor_lead(const Command *command, char **argv, Ranks *ranks, GError **error)
{
    g_auto(Options) options = {0};
    g_auto(Session) session = {.ranks = ranks, .options = &options};
    if (!options_parse(&options, command, OPTIONS_LAUNCH | OPTIONS_SELECTION | OPTIONS_MACHINE,
                       NULL, argv, 0, G_MAXUINT, error) ||
        !(session.settings = settings_make(NULL, &options, options.words, error)) ||
        !session_gather(&session, error))
        return STATUS_ERROR;

    g_autoptr(GString) findings = g_string_new(NULL);
    g_autoptr(GError) no_plan = NULL;
    Checkup checkup = {.session = &session, .findings = findings};
    if (!session_plan(&session, NULL, &no_plan) && no_plan)
        find(&checkup, true, "Name the folder of the tests, and with --python their interpreter.",
             "%s", no_plan->message);
    checkup.reference = fitness_reference(ranks, session.plan, NULL);
    for (uint32_t i = 0; i < ranks_count(ranks); i++)
        while (!ranks_get(ranks, i)->ready && !ranks_get(ranks, i)->gone &&
               !ranks_interruption(ranks))
            ranks_turn(ranks);
    if (ranks_interruption(ranks))
        return session_failure(&session, error);

    print_overview(&checkup);
    examine_ranks(&checkup);
    examine_allocation(&checkup);
    fputs(findings->str, stdout);
    if (checkup.problems)
        printf("\n%u problem%s.\n", checkup.problems, text_plural(checkup.problems));
    else
        puts("\nReady to run.");
    return checkup.problems ? STATUS_FAILED : STATUS_PASSED;
}

const Command doctor_command = {
    .name = "doctor",
    .arguments = "[PATH...]",
    .summary = "Show what a run would get, and how to mend what is wrong",
    .example = "testfan doctor --launch pytorch/test",
    .lead = doctor_lead,
    .launches = true,
};
