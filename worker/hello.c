/* hello.c - what a rank can see of its node. */
#include "worker/worker.h"

#include "worker/node/gpus.h"
#include "worker/process/origin.h"
#include "worker/process/procfs.h"

#include <string.h>

/* Zero is no limit. */
static uint64_t tighter(uint64_t a, uint64_t b)
{
    return a && b ? MIN(a, b) : a + b;
}

/* The limit in a file of our cgroup (version 2) or of one above it. Where a period follows, the
 * limit is per period, rounded up. */
static uint64_t cgroup_limit(const char *file)
{
    g_autofree char *group = procfs_value("/proc/self/cgroup", "0");
    uint64_t limit = 0;
    for (char *slash = group ? strchr(group, '\0') : NULL; slash; slash = strrchr(group, '/')) {
        *slash = '\0';
        g_autofree char *path = g_build_filename("/sys/fs/cgroup", group, file, NULL);
        g_autofree char *text = NULL;
        if (!g_file_get_contents(path, &text, NULL, NULL))
            continue;
        char *rest;
        uint64_t amount = g_ascii_strtoull(text, &rest, 10);
        uint64_t period = MAX(g_ascii_strtoull(rest, NULL, 10), 1);
        limit = tighter(limit, (amount + period - 1) / period);
    }
    return limit;
}

static uint64_t find_memory_mb(void)
{
    uint64_t slurm_mb = origin_number("SLURM_MEM_PER_NODE");
    if (!slurm_mb)
        slurm_mb = origin_number("SLURM_MEM_PER_CPU") * origin_number("SLURM_CPUS_ON_NODE");
    uint64_t node_mb = procfs_number("/proc/meminfo", "MemTotal") >> 10;
    return tighter(tighter(node_mb, slurm_mb), cgroup_limit("memory.max") >> 20);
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
        (uint32_t)tighter(origin_number("SLURM_CPUS_ON_NODE"), cgroup_limit("cpu.max"));
    hello->memory_mb = find_memory_mb();
    return hello;
}
