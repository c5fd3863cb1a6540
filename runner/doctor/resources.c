/* resources.c - whether the step has all that its job has. */
#include "runner/doctor/checkup.h"

#include "proto/util/text.h"
#include "runner/launch/job.h"

/* The kernel keeps some memory for itself, and Slurm may count that. */
static const double MEMORY_SLACK = 0.9;

static const char cure[] = "Use --launch, in place of an srun or mpirun before testfan.";

/* The ranks of one node together. `hello` is NULL if it has none. */
typedef struct {
    const Tf__Hello *hello;
    uint32_t cpus, gpus;
} NodeShare;

static NodeShare find_share(const Checkup *checkup, const Job *job, const JobNode *node)
{
    NodeShare share = {0};
    for (uint32_t i = 0; i < ranks_count(checkup->ranks); i++) {
        const RankReport *rank = ranks_get(checkup->ranks, i);
        if (!rank->hello || job_node(job, rank->hello->node) != node)
            continue;
        share.hello = rank->hello;
        share.cpus += rank->setup->cpus;
        share.gpus += (uint32_t)rank->setup->n_gpus;
    }
    return share;
}

/* A scheduler may be told of more than the machine has. */
static void compare(Checkup *checkup, const JobNode *node, NodeShare share)
{
    uint32_t cpus = MIN(node->cpus, share.hello->node_cpus);
    uint64_t memory_mb = MIN(node->memory_mb, share.hello->node_memory_mb);
    if (share.cpus < cpus)
        checkup_find(checkup, true, cure, "on %s the step has %u of the job's %u CPUs", node->name,
                     share.cpus, cpus);
    if ((double)share.hello->memory_mb < MEMORY_SLACK * (double)memory_mb)
        checkup_find(checkup, true, cure, "on %s the step has %s of the job's %s of memory",
                     node->name, text_memory(share.hello->memory_mb).text,
                     text_memory(memory_mb).text);
    if (share.gpus < node->gpus && !*checkup->settings->gpus)
        checkup_find(
            checkup, true, "Ask for the job's GPUs with --gpus-per-node, and use --launch.",
            "on %s the step has %u of the job's %u GPUs", node->name, share.gpus, node->gpus);
}

void examine_resources(Checkup *checkup)
{
    g_autoptr(Job) job = job_find(NULL); /* A container may well lack the scheduler's commands. */
    guint used = 0;
    for (guint i = 0; job && i < job->nodes->len; i++) {
        const JobNode *node = &g_array_index(job->nodes, JobNode, i);
        NodeShare share = find_share(checkup, job, node);
        used += share.hello != NULL;
        if (share.hello && !*share.hello->problem)
            compare(checkup, node, share);
    }
    if (job && used < job->nodes->len)
        checkup_find(checkup, false, cure, "the job has %u node%s, and the ranks are on %u of them",
                     job->nodes->len, text_plural(job->nodes->len), used);
}
