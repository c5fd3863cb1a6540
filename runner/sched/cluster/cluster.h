/* cluster.h - the ranks, nodes and GPUs of a run, and which of them get work.
 *
 * A rank has slots, CPUs and GPUs, and shares its node's memory and locks. A component is a node or
 * one GPU; it can be trusted less for a while, or drained for good. Ranks get work from
 * cluster_rank_ready until cluster_rank_lost. In between, booking.h finds a place for a Demand and
 * books it. This room knows nothing of suites, tests or time.
 */
#pragma once

#include "runner/sched/base/task.h"

typedef struct Cluster Cluster;

Cluster *cluster_new(const SchedRank *ranks, uint32_t n_ranks);
void cluster_free(Cluster *cluster);

/* Both ignore a rank that does not exist, or is past that point. */
void cluster_rank_ready(Cluster *cluster, uint32_t index, const uint32_t *bad_gpus, uint32_t n_bad);
void cluster_rank_lost(Cluster *cluster, uint32_t index);
/* While a rank is short of memory, it gets a task only if its node has none. */
void cluster_note_memory(Cluster *cluster, uint32_t index, bool is_short);

bool cluster_has_gpus(const Cluster *cluster);
bool cluster_shares_gpus(const Cluster *cluster); /* Whether a GPU can hold two tasks. */
bool cluster_awaits_ranks(const Cluster *cluster);
uint32_t cluster_slots(const Cluster *cluster); /* Of the ranks that can get work. */
uint32_t cluster_free_slots(const Cluster *cluster);

/* Says what is asked for, and what there is. The caller frees it. */
char *cluster_explain_shortage(const Cluster *cluster, const Tf__Needs *needs);

uint32_t cluster_last_component(const Cluster *cluster);
/* Returns the component's node, which for a node is itself. */
uint32_t cluster_node_of(const Cluster *cluster, uint32_t component);
/* Returns a rank of the component. For a GPU, `gpu` points to its index there; else it is NULL. */
uint32_t cluster_component_rank(const Cluster *cluster, uint32_t component, const uint32_t **gpu);
bool cluster_booking_uses(const Cluster *cluster, const Booking *booking, uint32_t component);

/* Among equally loaded GPUs, those of the latest failure are chosen last. */
void cluster_note_failure(Cluster *cluster, const Booking *booking);
void cluster_set_trust(Cluster *cluster, uint32_t component, Trust trust);

/* Takes a component out for good, unless it is the last of its kind. */
bool cluster_drain(Cluster *cluster, uint32_t component);
bool cluster_is_drained(const Cluster *cluster, uint32_t component);
/* Whether the component's node has a GPU left that is not drained. */
bool cluster_node_has_gpus(const Cluster *cluster, uint32_t component);
