/* booking.h - finds a place in the cluster for a demand, and books it. */
#pragma once

#include "runner/sched/cluster/cluster.h"

typedef enum { DISTANCE_NONE, DISTANCE_OTHER_GPU, DISTANCE_OTHER_NODE } Distance;

/* Whether a task with this demand would have only a share of its GPU, on some rank. */
bool booking_shares_gpus(const Cluster *cluster, const Demand *demand);
/* Whether a rank that is not lost could meet the demand, once it is ready and idle. */
bool booking_is_possible(const Cluster *cluster, const Demand *demand);
/* Returns roughly how many slots a task with this demand takes or keeps idle. */
uint32_t booking_width(const Cluster *cluster, const Demand *demand);
/* Returns how far from the components that it avoids the demand can be met. */
Distance booking_distance(const Cluster *cluster, const Demand *demand);
/* Returns roughly how many slots there are at that distance. */
uint32_t booking_reach(const Cluster *cluster, const Demand *demand);

/* Books a slot, or all those of an MPI job, if the demand can be met now. The demand must outlive
 * the booking. Unless it names its memory, `expected_mb` is booked, or all of the node's if that is
 * less. */
bool booking_take(Cluster *cluster, const Demand *demand, uint64_t expected_mb, Booking *booking);
void booking_release(Cluster *cluster, Booking *booking);

/* Keeps later bookings from taking what a demand that cannot be met now is waiting for. */
void booking_reserve(Cluster *cluster, const Demand *demand, uint64_t expected_mb);
void booking_drop_reservations(Cluster *cluster);
