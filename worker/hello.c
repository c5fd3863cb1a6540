/* hello.c - what a rank can see of its node. */
#include "worker/worker.h"

#include "worker/node/allowance.h"
#include "worker/node/gpus.h"
#include "worker/process/origin.h"

static uint64_t find_memory_mb(void)
{
    uint64_t slurm_mb = origin_number("SLURM_MEM_PER_NODE");
    if (!slurm_mb)
        slurm_mb = origin_number("SLURM_MEM_PER_CPU") * origin_number("SLURM_CPUS_ON_NODE");
    return allowance_tighter(slurm_mb, allowance_memory("/").total_mb);
}

Tf__Hello *worker_hello(const char *gpus)
{
    Tf__Hello *hello = message_new(&tf__hello__descriptor);
    message_set(&hello->node, origin_node());
    gpus_find(hello, gpus ? gpus : "", origin_environment(), driver_get());
    const GArray *cpus = origin_cpus();
    for (guint i = 0; i < cpus->len; i++)
        MESSAGE_APPEND(hello, cpus, g_array_index(cpus, uint32_t, i));
    hello->cpu_limit =
        (uint32_t)allowance_tighter(origin_number("SLURM_CPUS_ON_NODE"), allowance_cpus("/"));
    hello->memory_mb = find_memory_mb();
    return hello;
}
