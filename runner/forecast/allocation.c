#include "runner/forecast/allocation.h"

#include "proto/util/limits.h"

static uint64_t memory_of(const Run *run, const char *node)
{
    const Tf__Environment *environment = run_find_environment(run, node);
    const char *gib =
        environment ? fact_find(environment->facts, environment->n_facts, "memory") : NULL;
    return gib ? MIN(g_ascii_strtoull(gib, NULL, 10), UINT32_MAX) * 1024 : 0;
}

Allocation allocation_like(const Run *run)
{
    Allocation largest = {.nodes = 1, .cpus = 1};
    for (guint i = 0; i < run->sessions->len; i++) {
        const Tf__Session *session = run->sessions->pdata[i];
        g_autoptr(GHashTable) nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        for (size_t j = 0; j < session->n_ranks; j++) {
            const Tf__RankInfo *rank = session->ranks[j];
            Allocation *node = g_hash_table_lookup(nodes, rank->node);
            if (!node) {
                node = g_new(Allocation, 1);
                *node = (Allocation){.nodes = 1, .memory_mb = memory_of(run, rank->node)};
                g_hash_table_insert(nodes, rank->node, node);
            }
            node->gpus = (uint32_t)MIN(node->gpus + rank->n_gpus, LIMIT_FORECAST_GPUS);
            node->cpus = (uint32_t)CLAMP((uint64_t)node->cpus + rank->cpus, 1, LIMIT_SLOTS);
            node->jobs = (uint32_t)MIN((uint64_t)node->jobs + rank->slots, LIMIT_SLOTS);
            if (node->gpus > largest.gpus ||
                (node->gpus == largest.gpus && node->jobs > largest.jobs))
                largest = *node;
        }
    }
    largest.jobs = MAX(largest.jobs, 1);
    return largest;
}

Tf__Hello *allocation_hello(const Allocation *allocation)
{
    Tf__Hello *hello = message_new(&tf__hello__descriptor);
    hello->memory_mb = allocation->memory_mb;
    for (uint32_t cpu = 0; cpu < allocation->cpus; cpu++)
        MESSAGE_APPEND(hello, cpus, cpu);
    for (uint32_t i = 0; i < allocation->gpus; i++) {
        Tf__Gpu *gpu = message_new(&tf__gpu__descriptor);
        gpu->id = g_strdup_printf("%u", i);
        gpu->identity = g_strdup(gpu->id);
        gpu->memory_mb = allocation->gpu_memory_mb ? allocation->gpu_memory_mb : UINT32_MAX;
        MESSAGE_APPEND(hello, gpus, gpu);
    }
    return hello;
}
