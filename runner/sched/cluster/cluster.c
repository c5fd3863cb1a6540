#include "runner/sched/cluster/cluster.h"

#include "runner/sched/cluster/machines.h"

#include <inttypes.h>

static void add_rank(Cluster *cluster, uint32_t index, const SchedRank *has, uint32_t first_gpu)
{
    ClusterRank *rank = &cluster->ranks[index];
    *rank = (ClusterRank){
        .has = *has,
        .node = has->node + 1,
        .first_gpu = first_gpu,
        .free_slots = g_array_sized_new(false, false, sizeof(uint32_t), has->slots),
        .slot_ran_on = g_new0(uint32_t, has->slots),
    };
    rank->has.cpus = MAX(has->cpus, 1);
    rank->has.gpu_slots = NULL; /* They are borrowed only for this call. */
    for (uint32_t slot = has->slots; slot-- > 0;)
        g_array_append_val(rank->free_slots, slot);

    cluster->components[rank->node].rank = index;
    for (uint32_t gpu = 0; gpu < has->gpus; gpu++) {
        uint32_t room =
            has->gpu_slots ? has->gpu_slots[gpu] : (has->slots + has->gpus - 1) / has->gpus;
        cluster->components[first_gpu + gpu] =
            (ClusterComponent){.node = rank->node, .rank = index, .gpu = gpu, .room = room};
        cluster->shares_gpus |= room > 1;
    }
}

Cluster *cluster_new(const SchedRank *ranks, uint32_t n_ranks)
{
    uint32_t nodes = 0, gpus = 0;
    for (uint32_t i = 0; i < n_ranks; i++) {
        nodes = MAX(nodes, ranks[i].node + 1);
        gpus += ranks[i].gpus;
    }
    Cluster *cluster = g_new(Cluster, 1);
    *cluster = (Cluster){
        .ranks = g_new(ClusterRank, n_ranks),
        .n_ranks = n_ranks,
        .n_awaited = n_ranks,
        .components = g_new0(ClusterComponent, 1 + nodes + gpus),
        .last_node = nodes,
        .last_component = nodes + gpus,
        .locks = g_hash_table_new(g_str_hash, g_str_equal),
        .groups = g_hash_table_new(g_str_hash, g_str_equal),
    };
    for (uint32_t component = 1; component <= nodes; component++)
        cluster->components[component] = (ClusterComponent){
            .node = component, .locks = g_hash_table_new(g_str_hash, g_str_equal)};
    for (uint32_t i = 0, component = nodes + 1; i < n_ranks; component += ranks[i++].gpus)
        add_rank(cluster, i, &ranks[i], component);
    return cluster;
}

void cluster_free(Cluster *cluster)
{
    for (uint32_t i = 0; i < cluster->n_ranks; i++) {
        g_array_unref(cluster->ranks[i].free_slots);
        g_free(cluster->ranks[i].slot_ran_on);
    }
    for (uint32_t component = 1; component <= cluster->last_node; component++)
        g_hash_table_unref(cluster->components[component].locks);
    g_hash_table_unref(cluster->locks);
    g_hash_table_unref(cluster->groups);
    g_free(cluster->ranks);
    g_free(cluster->components);
    g_free(cluster);
}

static void recount(Cluster *cluster)
{
    cluster->slots = cluster->free_slots = cluster->n_awaited = 0;
    for (uint32_t i = 0; i < cluster->n_ranks; i++) {
        const ClusterRank *rank = &cluster->ranks[i];
        cluster->n_awaited += rank->state == RANK_AWAITED;
        if (rank_gets_work(cluster, rank)) {
            cluster->slots += rank->has.slots;
            cluster->free_slots += rank->free_slots->len;
        }
    }
}

void cluster_rank_ready(Cluster *cluster, uint32_t index, const uint32_t *bad_gpus, uint32_t n_bad)
{
    if (index >= cluster->n_ranks || cluster->ranks[index].state == RANK_READY)
        return;
    ClusterRank *rank = &cluster->ranks[index];
    rank->state = RANK_READY;
    rank->short_of_memory = false;
    for (uint32_t i = 0; i < n_bad; i++) {
        if (bad_gpus[i] < rank->has.gpus)
            cluster->components[rank->first_gpu + bad_gpus[i]].drained = true;
    }
    recount(cluster);
}

void cluster_rank_lost(Cluster *cluster, uint32_t index)
{
    if (index >= cluster->n_ranks)
        return;
    cluster->ranks[index].state = RANK_LOST;
    recount(cluster);
}

void cluster_note_memory(Cluster *cluster, uint32_t index, bool is_short)
{
    if (index < cluster->n_ranks)
        cluster->ranks[index].short_of_memory = is_short;
}

bool cluster_has_gpus(const Cluster *cluster)
{
    return cluster->last_component > cluster->last_node;
}

bool cluster_shares_gpus(const Cluster *cluster)
{
    return cluster->shares_gpus;
}

bool cluster_awaits_ranks(const Cluster *cluster)
{
    return cluster->n_awaited > 0;
}

uint32_t cluster_slots(const Cluster *cluster)
{
    return cluster->slots;
}

uint32_t cluster_free_slots(const Cluster *cluster)
{
    return cluster->free_slots;
}

static char *explain_place(const Cluster *cluster, const Tf__Needs *needs)
{
    bool is_there = !*needs->node;
    uint32_t slots = 0;
    for (const ClusterRank *rank = cluster->ranks; rank < cluster->ranks + cluster->n_ranks;
         rank++) {
        bool on_node = g_strcmp0(rank->has.node_name, needs->node) == 0;
        is_there |= on_node && !*needs->gpu && rank->has.slots;
        for (uint32_t gpu = 0; on_node && gpu < rank->has.gpus; gpu++)
            is_there |= g_str_equal(rank->has.gpu_names[gpu], needs->gpu);
        slots = MAX(slots, rank->has.slots);
    }
    if (!is_there)
        return g_strdup_printf("it is for %s%s%snode %s, which the run does not have",
                               *needs->gpu ? "GPU " : "", needs->gpu, *needs->gpu ? " of " : "",
                               needs->node);
    if (needs->nodes > cluster->last_node)
        return g_strdup_printf("it needs %u nodes, and the run has %u", needs->nodes,
                               cluster->last_node);
    if (needs_slots(needs) > slots)
        return g_strdup_printf(
            "its %u ranks need %u slots on one node, and the most that the run has there is "
            "%u; see -j and the rule \"nodes\"",
            needs->ranks, needs_slots(needs), slots);
    return NULL;
}

char *cluster_explain_shortage(const Cluster *cluster, const Tf__Needs *needs)
{
    char *of_place = explain_place(cluster, needs);
    if (of_place)
        return of_place;
    uint32_t gpus = 0, cpus = 0;
    uint64_t memory_mb = 0;
    for (uint32_t i = 0; i < cluster->n_ranks; i++) {
        const SchedRank *has = &cluster->ranks[i].has;
        gpus = MAX(gpus, has->gpus);
        cpus = MAX(cpus, has->cpus);
        memory_mb = MAX(memory_mb, has->node_memory_mb ? has->node_memory_mb : UINT64_MAX);
    }
    uint32_t wanted = needs->no_gpu ? 0 : MAX(needs->gpus, gpus > 0);
    if (wanted > gpus)
        return g_strdup_printf("it needs %u GPU%s, and the most that a rank has is %u", wanted,
                               wanted == 1 ? "" : "s", gpus);
    if (needs->cpus > cpus)
        return g_strdup_printf("it needs %u CPUs, and the most that a rank has is %u", needs->cpus,
                               cpus);
    if (needs->memory_mb > memory_mb)
        return g_strdup_printf("it needs %" PRIu64 " MB of memory, and the most that a node has "
                               "is %" PRIu64 " MB",
                               needs->memory_mb, memory_mb);
    if (needs->ranks > 1)
        return g_strdup_printf(
            "too few nodes have the slots, CPUs, GPUs and memory for its %u ranks", needs->ranks);
    return g_strdup_printf("it needs GPUs: %u, CPUs: %u and memory: %" PRIu64 " MB, and no rank "
                           "has all of that",
                           wanted, needs->cpus, needs->memory_mb);
}

uint32_t cluster_last_component(const Cluster *cluster)
{
    return cluster->last_component;
}

uint32_t cluster_node_of(const Cluster *cluster, uint32_t component)
{
    return cluster->components[component].node;
}

uint32_t cluster_component_rank(const Cluster *cluster, uint32_t component, const uint32_t **gpu)
{
    *gpu = component > cluster->last_node ? &cluster->components[component].gpu : NULL;
    return cluster->components[component].rank;
}

bool cluster_booking_uses(const Cluster *cluster, const Booking *booking, uint32_t component)
{
    const ClusterRank *rank = &cluster->ranks[booking->rank];
    for (uint32_t i = 0; i < booking->n_gpus; i++) {
        if (rank->first_gpu + booking->gpus[i] == component)
            return true;
    }
    return rank->node == component ||
           (booking->next && cluster_booking_uses(cluster, booking->next, component));
}

void cluster_note_failure(Cluster *cluster, const Booking *booking)
{
    uint32_t first = cluster->ranks[booking->rank].first_gpu;
    cluster->failures++;
    for (uint32_t i = 0; i < booking->n_gpus; i++)
        cluster->components[first + booking->gpus[i]].failed_at = cluster->failures;
}

void cluster_set_trust(Cluster *cluster, uint32_t component, Trust trust)
{
    cluster->components[component].trust = trust;
}

bool cluster_is_drained(const Cluster *cluster, uint32_t component)
{
    return cluster->components[component].drained ||
           cluster->components[cluster->components[component].node].drained;
}

static bool has_gpu_left(const Cluster *cluster, const ClusterRank *rank)
{
    for (uint32_t gpu = 0; gpu < rank->has.gpus; gpu++) {
        if (!cluster->components[rank->first_gpu + gpu].drained)
            return true;
    }
    return false;
}

bool cluster_node_has_gpus(const Cluster *cluster, uint32_t component)
{
    for (uint32_t i = 0; i < cluster->n_ranks; i++) {
        const ClusterRank *rank = &cluster->ranks[i];
        if (rank->node == cluster_node_of(cluster, component) && has_gpu_left(cluster, rank))
            return true;
    }
    return false;
}

bool cluster_drain(Cluster *cluster, uint32_t component)
{
    if (cluster_is_drained(cluster, component))
        return false;
    cluster->components[component].drained = true;
    for (uint32_t i = 0; i < cluster->n_ranks; i++) {
        const ClusterRank *rank = &cluster->ranks[i];
        if (rank_gets_work(cluster, rank) &&
            (!cluster_has_gpus(cluster) || has_gpu_left(cluster, rank))) {
            recount(cluster);
            return true;
        }
    }
    cluster->components[component].drained = false;
    return false;
}
