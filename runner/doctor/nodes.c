/* nodes.c - the table of ranks, and what each of them sees. */
#include "runner/doctor/checkup.h"

#include "proto/util/text.h"
#include "runner/coordinator/fitness.h"

/* PyTorch's tests compile extensions and kernels there, and save checkpoints. */
enum { LEAST_SCRATCH_MB = 100, AMPLE_SCRATCH_MB_PER_SLOT = 256 };

static void examine_files(Checkup *checkup, const char *who, const Tf__Inspection *found)
{
    if (*found->tests_differ)
        checkup_find(checkup, true, "Keep the tests on a file system that all nodes share.",
                     "%s does not see the tests as rank 0 read them: %s", who, found->tests_differ);
    if (checkup->has_marker && !found->sees_marker)
        checkup_find(checkup, true,
                     "Give -o a place that all nodes share, or no other node can resume the run.",
                     "%s does not see what rank 0 writes to %s", who, checkup->run_place);
}

static void examine_scratch(Checkup *checkup, const char *who, const Tf__Inspection *found,
                            uint32_t slots)
{
    const char *cure = "Point TMPDIR at a large disk of the node's own, on which programs may run.";
    if (found->scratch_free_mb < (uint64_t)AMPLE_SCRATCH_MB_PER_SLOT * slots)
        checkup_find(checkup, found->scratch_free_mb < LEAST_SCRATCH_MB, cure,
                     "%s has only %s free in %s, for %u slot%s", who,
                     text_memory(found->scratch_free_mb).text, found->scratch, slots,
                     text_plural(slots));
    if (found->scratch_is_noexec)
        checkup_find(checkup, false, cure,
                     "%s has %s mounted noexec, so tests that compile and load code will fail", who,
                     found->scratch);
    if (found->scratch_is_remote)
        checkup_find(checkup, false, cure,
                     "%s has %s on a file server, whose stalls would stop the rank", who,
                     found->scratch);
}

/* Returns the word for its row. */
static const char *examine_rank(Checkup *checkup, uint32_t number)
{
    const Ranks *ranks = checkup->ranks;
    const RankReport *rank = ranks_get(ranks, number);
    g_autofree char *who = ranks_describe(ranks, number);
    if (!rank->ready) {
        checkup_find(checkup, true, "Look at that node, or leave it out with --exclude.", "%s: %s",
                     who, rank->gone ? rank->gone : "it was interrupted");
        return rank->hello ? "unfit" : "no answer";
    }
    g_autofree char *problem = fitness_problem(rank->ready, checkup->reference);
    if (problem) {
        checkup_find(
            checkup, true,
            "Every node needs the same modules, and the tests and the interpreter at the same "
            "path.",
            "%s: %s", who, problem);
        return "unfit";
    }
    unsigned problems = checkup->problems;
    if (rank->inspection)
        examine_files(checkup, who, rank->inspection);
    if (rank->inspection && rank->setup->local_rank == 0)
        examine_scratch(checkup, who, rank->inspection, rank->setup->slots);
    if (rank->setup->slots == rank->hello->most_slots)
        checkup_find(checkup, false, "Raise the hard limit, which \"ulimit -Hn\" shows.",
                     "%s may open too few files for more than %u slot%s", who, rank->setup->slots,
                     text_plural(rank->setup->slots));
    for (size_t i = 0; i < rank->ready->n_bad_gpus; i++)
        checkup_find(checkup, true, "Check the driver there, or leave the GPU out with --gpus.",
                     "GPU %s of %s: %s", rank->setup->gpus[rank->ready->bad_gpus[i]->gpu], who,
                     rank->ready->bad_gpus[i]->problem);
    if (rank->setup->run_has_gpus && rank->setup->n_gpus == 0)
        checkup_find(checkup, false,
                     "Start one rank on each node (--ntasks-per-node=1), with all its GPUs.",
                     "%s has no GPU, and takes only suites that need none", who);
    if (rank->ready->n_bad_gpus)
        return "bad GPU";
    if (checkup->problems > problems)
        return "see below";
    return checkup_fact(checkup, "python") ? "sees the interpreter and the tests"
                                           : "sees the tests";
}

/* "0-3,8" */
static char *spell_cpus(const Tf__Hello *hello)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; hello && i < hello->n_cpus; i++) {
        bool follows = i > 0 && hello->cpus[i - 1] + 1 == hello->cpus[i];
        bool goes_on = i + 1 < hello->n_cpus && hello->cpus[i] + 1 == hello->cpus[i + 1];
        if (!follows || !goes_on)
            g_string_append_printf(list, "%s%u", follows ? "-" : i ? "," : "", hello->cpus[i]);
    }
    return g_string_free(list, false);
}

void examine_nodes(Checkup *checkup)
{
    g_string_append_printf(checkup->report, "\n%4s  %-16s %5s %5s  %-12s %9s  %-16s %s\n", "Rank",
                           "Node", "Slots", "CPUs", "Bound to", "Memory", "GPUs", "Check");
    for (uint32_t i = 0; i < ranks_count(checkup->ranks); i++) {
        const RankReport *rank = ranks_get(checkup->ranks, i);
        g_autoptr(GString) gpus = g_string_new(rank->setup->n_gpus ? "" : "none");
        for (size_t g = 0; g < rank->setup->n_gpus; g++)
            g_string_append_printf(gpus, "%s%s", g ? "," : "", rank->setup->gpus[g]);
        g_autofree char *gpu_list = text_one_line(gpus->str);
        g_autofree char *node = text_one_line(rank->hello ? rank->hello->node : "?");
        g_autofree char *cpus = spell_cpus(rank->hello);
        g_string_append_printf(checkup->report, "%4u  %-16s %5u %5u  %-12s %9s  %-16s %s\n", i,
                               node, rank->setup->slots, rank->setup->cpus, cpus,
                               text_memory(rank->hello ? rank->hello->memory_mb : 0).text, gpu_list,
                               examine_rank(checkup, i));
    }
}
