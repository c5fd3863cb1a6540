/* booking.h - finds a place in the cluster for a demand, and books it. */
#pragma once

#include "runner/sched/cluster/cluster.h"

typedef enum { DISTANCE_NONE, DISTANCE_OTHER_GPU, DISTANCE_OTHER_NODE } Distance;

/* Whether a rank that is not lost could meet the demand, once it is ready and idle. */
bool booking_is_possible(const Cluster *cluster, const Demand *demand);
/* Returns how far from the components that it avoids the demand can be met. */
Distance booking_distance(const Cluster *cluster, const Demand *demand);
/* Returns roughly how many slots there are at that distance. */
uint32_t booking_reach(const Cluster *cluster, const Demand *demand);

/* Books a slot if the demand can be met now. The demand must outlive the booking. */
bool booking_take(Cluster *cluster, const Demand *demand, Booking *booking);
void booking_release(Cluster *cluster, Booking *booking);

/* Keeps later bookings from taking what a demand that cannot be met now is waiting for. */
void booking_reserve(Cluster *cluster, const Demand *demand);
void booking_drop_reservations(Cluster *cluster);
