/* cluster.h - the ranks' slots, GPUs, CPUs, memory and locks, and who has booked them. */
#pragma once

#include "runner/sched/sched.h"

/* A site is what a failure can be laid on: a node, or one GPU. Sites are numbered from 1. */
enum { NO_SITE = 0 };

/* What one task needs, and where it may run. */
typedef struct {
    const Tf__Needs *needs;
    uint32_t gpus; /* At least this many, whatever `needs` says. */
    bool alone;    /* Alone on its GPUs, whatever `needs` says. */
    uint32_t only_site;
    const uint32_t *avoid; /* Sites to keep as far from as the cluster allows. */
    uint32_t n_avoid;
} Demand;

typedef enum { DISTANCE_NONE, DISTANCE_OTHER_GPU, DISTANCE_OTHER_NODE } Distance;

typedef struct {
    const Demand *demand;
    uint32_t rank, slot, cpus;
    uint32_t *gpus, n_gpus;
    uint32_t site; /* Its GPU if it has just one, and otherwise its node. */
} Booking;

typedef struct Cluster Cluster;

Cluster *cluster_new(const SchedRank *ranks, uint32_t n_ranks);
void cluster_free(Cluster *cluster);

/* Both ignore a rank that does not exist, or is past that point. */
void cluster_rank_ready(Cluster *cluster, uint32_t index, const uint32_t *bad_gpus, uint32_t n_bad);
void cluster_rank_lost(Cluster *cluster, uint32_t index);

bool cluster_has_gpus(const Cluster *cluster);
bool cluster_shares_gpus(const Cluster *cluster); /* Whether a GPU can hold two tasks. */
bool cluster_awaits_ranks(const Cluster *cluster);
uint32_t cluster_slots(const Cluster *cluster); /* Of the ranks that can get work. */
uint32_t cluster_free_slots(const Cluster *cluster);

/* Whether a rank that is not lost could meet the demand, once it is ready and idle. */
bool cluster_could_meet(const Cluster *cluster, const Demand *demand);
/* Says what is asked for, and what there is. The caller frees it. */
char *cluster_explain_shortage(const Cluster *cluster, const Tf__Needs *needs);
/* How far from the sites that it avoids the demand can be met. */
Distance cluster_distance(const Cluster *cluster, const Demand *demand);

/* Roughly how many slots there are at that distance. */
uint32_t cluster_reach(const Cluster *cluster, const Demand *demand);

/* Books a slot if the demand can be met now. The demand must outlive the booking. */
bool cluster_book(Cluster *cluster, const Demand *demand, Booking *booking);
void cluster_release(Cluster *cluster, Booking *booking);

/* Keeps later bookings from taking what a demand that cannot be met now is waiting for. */
void cluster_hold(Cluster *cluster, const Demand *demand);
void cluster_drop_holds(Cluster *cluster);

uint32_t cluster_last_site(const Cluster *cluster);
uint32_t cluster_node_site(const Cluster *cluster, uint32_t site);
/* A rank of the site. If the site is a GPU, `gpu` points to its index there; else it is NULL. */
uint32_t cluster_site_rank(const Cluster *cluster, uint32_t site, const uint32_t **gpu);
bool cluster_booking_uses(const Cluster *cluster, const Booking *booking, uint32_t site);

/* Among equally loaded GPUs, those of the latest failure are chosen last. */
void cluster_note_failure(Cluster *cluster, const Booking *booking);

typedef enum {
    SITE_RESTING = -2, /* It meets only the demands that name it as their only site. */
    SITE_SUSPECT,      /* Demands that avoid some site go elsewhere if they can. */
    SITE_TRUSTED,
} SiteTrust;

void cluster_set_trust(Cluster *cluster, uint32_t site, SiteTrust trust);

/* Takes a site out for good, unless it is the last of its kind. */
bool cluster_drain(Cluster *cluster, uint32_t site);
bool cluster_is_drained(const Cluster *cluster, uint32_t site);
/* Whether the node of the site has a GPU left that is not drained. */
bool cluster_node_has_gpus(const Cluster *cluster, uint32_t site);
