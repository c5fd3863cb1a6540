/* work.c - whether the ranks can do the planned work, and in the time that they have. */
#include "runner/doctor/checkup.h"

#include "proto/util/text.h"
#include "reports/analysis/hardware.h"
#include "runner/forecast/forecast.h"
#include "runner/sched/cluster/booking.h"

/* What to ask for, in forecasts. docs/reference/forecast.md says how far off those have been. */
static const double TIME_MARGIN = 1.25;

static Cluster *make_cluster(const Ranks *ranks)
{
    g_autofree SchedRank *shares = g_new(SchedRank, ranks_count(ranks));
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < ranks_count(ranks); i++) {
        const RankReport *rank = ranks_get(ranks, i);
        char *node = rank->hello ? rank->hello->node : "";
        if (!g_hash_table_contains(nodes, node))
            g_hash_table_insert(nodes, node, GUINT_TO_POINTER(g_hash_table_size(nodes)));
        shares[i] = (SchedRank){.node = GPOINTER_TO_UINT(g_hash_table_lookup(nodes, node)),
                                .slots = rank->setup->slots,
                                .gpus = (uint32_t)rank->setup->n_gpus,
                                .cpus = rank->setup->cpus,
                                .node_memory_mb = rank->hello ? rank->hello->memory_mb : 0,
                                .node_name = node,
                                .gpu_names = rank->setup->gpus};
    }
    return cluster_new(shares, ranks_count(ranks));
}

static void examine_plan(Checkup *checkup)
{
    const Tf__Plan *plan = checkup->plan;
    Cluster *cluster = make_cluster(checkup->ranks);
    const Tf__Suite *first = NULL;
    size_t count = 0;
    for (size_t i = 0; plan && checkup->reference && i < plan->n_suites; i++)
        if (!booking_is_possible(cluster, &(Demand){.needs = plan->suites[i]->needs}) &&
            count++ == 0)
            first = plan->suites[i];
    g_autofree char *why = first ? cluster_explain_shortage(cluster, first->needs) : NULL;
    cluster_free(cluster);
    if (first)
        checkup_find(checkup, true, "Ask for more, or leave those suites out with -x.",
                     "%zu suite%s cannot run, %s%s: %s", count, text_plural(count),
                     count > 1 ? "such as " : "", first->name, why);
    for (size_t i = 0; plan && i < plan->n_warnings; i++)
        checkup_find(checkup, false, "A run gives this as a warning, and goes on.", "%s",
                     plan->warnings[i]);
}

static void examine_hardware(Checkup *checkup, size_t most_gpus)
{
    g_autoptr(GPtrArray) obstacles = hardware_mismatches(checkup->reference, most_gpus);
    for (guint i = 0; i < obstacles->len; i++) {
        const GpuObstacle *obstacle = obstacles->pdata[i];
        g_autofree char *cure = g_strconcat(obstacle->cure, ".", NULL);
        cure[0] = g_ascii_toupper(cure[0]);
        checkup_find(checkup, false, cure, "the run would have GPUs, but %s", obstacle->cause);
    }
}

/* Takes every rank for a node like the average one. */
static Allocation describe_ranks(const Ranks *ranks)
{
    Allocation sum = {0};
    for (uint32_t i = 0; i < ranks_count(ranks); i++) {
        const RankReport *rank = ranks_get(ranks, i);
        if (!rank->ready || *rank->ready->problem)
            continue;
        sum.nodes++;
        sum.gpus += (uint32_t)rank->setup->n_gpus;
        sum.cpus += rank->setup->cpus;
        sum.jobs += rank->setup->slots;
    }
    uint32_t count = MAX(sum.nodes, 1);
    return (Allocation){.nodes = count,
                        .gpus = sum.gpus / count,
                        .cpus = sum.cpus / count,
                        .jobs = sum.jobs / count};
}

static void examine_time(Checkup *checkup)
{
    g_autoptr(GError) error = NULL;
    Allocation allocation = describe_ranks(checkup->ranks);
    g_autoptr(Workload) workload = workload_new(checkup->timings, &error);
    g_autoptr(Forecast) forecast = workload ? forecast_new(workload, &allocation, &error) : NULL;
    if (!forecast) {
        checkup_find(checkup, false, "Give --timings a whole run on such nodes.",
                     "the time cannot be forecast: %s", error->message);
        return;
    }
    int64_t left_us = checkup->left_ms * 1000,
            ample_us = (int64_t)(TIME_MARGIN * (double)forecast->timed_us);
    g_autofree char *line =
        g_strdup_printf("about %s, for the work of %s", text_duration(forecast->timed_us).text,
                        checkup->timings->folder);
    checkup_field(checkup, "Forecast", line);
    g_autofree char *cure =
        g_strdup_printf("Allow %s or more, or ask \"testfan forecast\" how many nodes would do.",
                        text_duration(ample_us).text);
    if (left_us >= 0 && left_us < ample_us)
        checkup_find(checkup, left_us < forecast->timed_us, cure,
                     "the run would take about %s, and its time limit is in %s",
                     text_duration(forecast->timed_us).text, text_duration(left_us).text);
}

void examine_work(Checkup *checkup)
{
    size_t most_gpus = 0;
    for (uint32_t i = 0; i < ranks_count(checkup->ranks); i++)
        most_gpus = MAX(most_gpus, ranks_get(checkup->ranks, i)->setup->n_gpus);
    examine_plan(checkup);
    bool gpu_build = checkup_fact(checkup, "torch.cuda") || checkup_fact(checkup, "torch.hip");
    if (gpu_build && most_gpus == 0)
        checkup_find(checkup, false, "Ask for GPUs, for example with --gpus-per-node.",
                     "PyTorch was built for GPUs, and no rank has one");
    if (gpu_build && most_gpus == 1)
        checkup_find(checkup, false,
                     "Start one rank on each node (--ntasks-per-node=1), with all its GPUs.",
                     "no rank has two GPUs, so the tests that need several will be skipped");
    if (checkup->reference)
        examine_hardware(checkup, most_gpus);
    if (checkup->reference && checkup->timings)
        examine_time(checkup);
}
