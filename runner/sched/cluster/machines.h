/* machines.h - the layout of a Cluster, for cluster.c and booking.c only. */
#pragma once

#include "runner/sched/base/task.h"

typedef struct {
    uint32_t node; /* The component of its node, which for a node is itself. */
    uint32_t rank, gpu;
    bool drained;
    Trust trust;
    uint32_t room;      /* For a GPU: how many tasks it holds. */
    uint32_t load;      /* Tasks on it. One that is alone on a GPU counts as all that fit. */
    uint64_t failed_at; /* A value of Cluster.failures. */

    /* For nodes only. */
    uint32_t exclusive; /* Tasks that want it to themselves. */
    uint64_t booked_mb;
    GHashTable *locks; /* From a name to how often it is booked. */
} ClusterComponent;

typedef enum { RANK_AWAITED, RANK_READY, RANK_LOST } RankState;

typedef struct {
    SchedRank has;
    RankState state;
    bool short_of_memory;
    uint32_t node, first_gpu; /* Both are components. */
    uint32_t load;
    uint64_t booked_cpu;   /* In units of 1/slots of a CPU. */
    GArray *free_slots;    /* Of uint32_t; the one freed last is at the end. */
    uint32_t *slot_ran_on; /* Where each slot's latest task ran. */
} ClusterRank;

struct Cluster {
    ClusterRank *ranks;
    uint32_t n_ranks, n_awaited;
    ClusterComponent *components;
    uint32_t last_node, last_component;
    uint32_t slots, free_slots;
    bool shares_gpus;
    uint64_t failures;
    GHashTable *locks;
    GHashTable *groups;   /* From the name of one to its ClusterRank. */
    GArray *reservations; /* Of Reservation, in booking.c. */
};

static inline bool rank_gets_work(const struct Cluster *cluster, const ClusterRank *rank)
{
    return rank->state == RANK_READY && !cluster->components[rank->node].drained;
}
