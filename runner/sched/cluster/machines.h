/* machines.h - the inside of a Cluster, which cluster.c keeps and booking.c books. */
#pragma once

#include "runner/sched/cluster/cluster.h"

typedef struct {
    uint32_t node_site; /* A node's is its own number. */
    uint32_t rank, gpu;
    bool drained;
    SiteTrust trust;
    uint32_t load;      /* Tasks on it. One that is alone on a GPU counts as all that fit. */
    uint64_t failed_at; /* A value of Cluster.failures. */

    /* For nodes only. */
    uint32_t exclusive; /* Tasks that want it to themselves. */
    uint64_t booked_mb;
    GHashTable *locks; /* From a name to how often it is booked. */
} Site;

typedef enum { RANK_AWAITED, RANK_READY, RANK_LOST } RankState;

typedef struct {
    SchedRank has;
    RankState state;
    uint32_t node_site, first_gpu_site;
    uint32_t tasks_per_gpu;
    uint32_t load;
    uint64_t booked_cpu; /* In units of 1/slots of a CPU. */
    GArray *free_slots;  /* Of uint32_t; the one freed last is at the end. */
    uint32_t *slot_site; /* Where each slot's latest task ran. */
} ClusterRank;

struct Cluster {
    ClusterRank *ranks;
    uint32_t n_ranks, n_awaited;
    Site *sites;
    uint32_t last_node_site, last_site;
    uint32_t slots, free_slots;
    bool shares_gpus;
    uint64_t failures;
    GHashTable *locks;
    GArray *holds; /* Of Hold, in booking.c. */
};

static inline bool rank_gets_work(const Cluster *cluster, const ClusterRank *rank)
{
    return rank->state == RANK_READY && !cluster->sites[rank->node_site].drained;
}
