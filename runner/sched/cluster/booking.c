#include "runner/sched/cluster/booking.h"

#include "runner/sched/cluster/machines.h"

/* A reservation is a booking that may exceed what there is, and has no slot of its own. */
typedef struct {
    Booking booking;
    bool only_locks;
} Reservation;

/* Which ranks and GPUs a demand may have. */
typedef struct {
    const Cluster *cluster;
    const Demand *demand;
    Distance distance;
    Trust least_trust;
    uint64_t expected_mb;
    const Booking *planned; /* The nodes that an MPI job has been given so far. */
} RankFilter;

/* What a demand means on a rank */

static uint32_t least_gpus(const Cluster *cluster, const Demand *demand)
{
    if (demand->needs->no_gpu)
        return 0;
    uint32_t asked = MAX(demand->needs->gpus, demand->gpus);
    return MAX(asked, cluster_has_gpus(cluster));
}

static bool is_alone(const Demand *demand)
{
    return demand->alone || demand->needs->alone_on_gpus || demand->needs->alone_on_node;
}

bool booking_shares_gpus(const Cluster *cluster, const Demand *demand)
{
    return cluster->shares_gpus && !demand->needs->no_gpu && !is_alone(demand);
}

/* Returns how much of the GPU's room a task takes. This is the one rule for sharing a GPU. */
static uint32_t gpu_load(const ClusterComponent *gpu, const Demand *demand)
{
    return is_alone(demand) ? gpu->room : 1;
}

static uint32_t cpu_share(const ClusterRank *rank)
{
    return MAX(rank->has.cpus / rank->has.slots, 1);
}

static uint32_t cpus_to_take(const ClusterRank *rank, const Demand *demand)
{
    uint32_t asked = MAX(demand->needs->cpus, MIN(demand->needs->cpus_up_to,
                                                  rank->has.cpus / needs_slots(demand->needs)));
    return MAX(asked, cpu_share(rank));
}

/* A task within its slot's share always fits, even where slots outnumber CPUs. */
static uint64_t cpu_load(const ClusterRank *rank, const Demand *demand)
{
    uint64_t cpus = cpus_to_take(rank, demand);
    return needs_slots(demand->needs) *
           (cpus > cpu_share(rank) ? cpus * rank->has.slots : rank->has.cpus);
}

static uint64_t memory_to_take(const RankFilter *filter, const ClusterRank *rank)
{
    uint64_t asked_mb = filter->demand->needs->memory_mb * needs_slots(filter->demand->needs);
    return asked_mb ? asked_mb : MIN(filter->expected_mb, rank->has.node_memory_mb);
}

/* Where a demand could be met */

static bool component_is_open(const RankFilter *filter, uint32_t number)
{
    const ClusterComponent *component = &filter->cluster->components[number];
    return *filter->demand->needs->node ||
           (!component->drained && component->trust >= filter->least_trust);
}

static bool node_suits(const RankFilter *filter, uint32_t node)
{
    const Demand *demand = filter->demand;
    if (demand->only_on && cluster_node_of(filter->cluster, demand->only_on) != node)
        return false;
    for (uint32_t i = 0; filter->distance == DISTANCE_OTHER_NODE && i < demand->n_avoid; i++) {
        if (cluster_node_of(filter->cluster, demand->avoid[i]) == node)
            return false;
    }
    return component_is_open(filter, node);
}

static bool gpu_suits(const RankFilter *filter, uint32_t component)
{
    const Demand *demand = filter->demand;
    if (demand->only_on > filter->cluster->last_node && demand->only_on != component)
        return false;
    const ClusterComponent *gpu = &filter->cluster->components[component];
    char *const *names = filter->cluster->ranks[gpu->rank].has.gpu_names;
    if (*demand->needs->gpu && !(names && g_str_equal(names[gpu->gpu], demand->needs->gpu)))
        return false;
    for (uint32_t i = 0; filter->distance == DISTANCE_OTHER_GPU && i < demand->n_avoid; i++) {
        if (demand->avoid[i] == component)
            return false;
    }
    return component_is_open(filter, component);
}

static bool gpu_has_room(const RankFilter *filter, uint32_t component)
{
    const ClusterComponent *gpu = &filter->cluster->components[component];
    return gpu->load + gpu_load(gpu, filter->demand) <= gpu->room;
}

/* Counts the GPUs that suit the demand and, with `now`, have room for it. */
static uint32_t count_gpus(const RankFilter *filter, const ClusterRank *rank, bool now)
{
    uint32_t count = 0;
    for (uint32_t i = 0, component = rank->first_gpu; i < rank->has.gpus; i++, component++)
        count += (!now || gpu_has_room(filter, component)) && gpu_suits(filter, component);
    return count;
}

static uint32_t gpus_to_take(const RankFilter *filter, const ClusterRank *rank)
{
    const Tf__Needs *needs = filter->demand->needs;
    uint32_t least = least_gpus(filter->cluster, filter->demand);
    uint32_t most = filter->demand->all_gpus ? UINT32_MAX : needs->gpus_up_to;
    if (filter->demand->gpus_up_to)
        most = MIN(most, filter->demand->gpus_up_to);
    if (needs->no_gpu || most <= least)
        return least;
    /* A task that must see them all waits for one that is paused. */
    RankFilter counted = *filter;
    counted.least_trust = filter->demand->all_gpus ? TRUST_PAUSED : filter->least_trust;
    uint32_t there = count_gpus(&counted, rank, false);
    return MIN(most, there);
}

/* A group moves only if its rank gets no more work. */
static bool is_in_place(const RankFilter *filter, const ClusterRank *rank)
{
    const Tf__Needs *needs = filter->demand->needs;
    for (const Booking *part = filter->planned; part; part = part->next)
        if (filter->cluster->ranks[part->rank].node == rank->node)
            return false;
    const ClusterRank *home =
        *needs->group ? g_hash_table_lookup(filter->cluster->groups, needs->group) : NULL;
    if (*needs->node)
        return g_strcmp0(rank->has.node_name, needs->node) == 0;
    return !home || home == rank || !rank_gets_work(filter->cluster, home);
}

static bool rank_suits(const RankFilter *filter, const ClusterRank *rank)
{
    const Tf__Needs *needs = filter->demand->needs;
    uint64_t slots = needs_slots(needs);
    return rank->state != RANK_LOST && slots <= rank->has.slots &&
           slots * needs->cpus <= rank->has.cpus &&
           (!rank->has.node_memory_mb || slots * needs->memory_mb <= rank->has.node_memory_mb) &&
           is_in_place(filter, rank) && node_suits(filter, rank->node) &&
           count_gpus(filter, rank, false) >= least_gpus(filter->cluster, filter->demand);
}

/* For an MPI job of several nodes, there must be one on each. */
static bool some_rank_suits(const RankFilter *filter)
{
    uint32_t wanted = filter->demand->needs->nodes;
    g_autoptr(GHashTable) nodes = wanted > 1 ? g_hash_table_new(NULL, NULL) : NULL;
    for (uint32_t i = 0; i < filter->cluster->n_ranks; i++) {
        const ClusterRank *rank = &filter->cluster->ranks[i];
        if (rank_suits(filter, rank) &&
            (!nodes || (g_hash_table_add(nodes, GUINT_TO_POINTER(rank->node)) && --wanted == 0)))
            return true;
    }
    return false;
}

bool booking_is_possible(const Cluster *cluster, const Demand *demand)
{
    return some_rank_suits(&(RankFilter){cluster, demand, DISTANCE_NONE, TRUST_PAUSED, 0, NULL});
}

uint32_t booking_width(const Cluster *cluster, const Demand *demand)
{
    RankFilter filter = {cluster, demand, DISTANCE_NONE, TRUST_PAUSED, 0, NULL};
    for (const ClusterRank *rank = cluster->ranks; rank < cluster->ranks + cluster->n_ranks;
         rank++) {
        if (!rank_suits(&filter, rank))
            continue;
        uint32_t gpus = gpus_to_take(&filter, rank);
        uint32_t slots = gpus ? gpus * gpu_load(&cluster->components[rank->first_gpu], demand) : 1;
        slots = demand->needs->alone_on_node
                    ? rank->has.slots
                    : CLAMP(slots, needs_slots(demand->needs), rank->has.slots);
        return slots * MAX(demand->needs->nodes, 1);
    }
    return 1;
}

Distance booking_distance(const Cluster *cluster, const Demand *demand)
{
    RankFilter filter = {cluster, demand, DISTANCE_OTHER_NODE, TRUST_FAILING, 0, NULL};
    while (demand->n_avoid && filter.distance != DISTANCE_NONE && !some_rank_suits(&filter))
        filter.distance--;
    return filter.distance;
}

uint32_t booking_reach(const Cluster *cluster, const Demand *demand)
{
    RankFilter filter = {cluster,       demand, booking_distance(cluster, demand),
                         TRUST_FAILING, 0,      NULL};
    uint32_t slots = 0;
    for (const ClusterRank *rank = cluster->ranks; rank < cluster->ranks + cluster->n_ranks;
         rank++) {
        if (!rank_suits(&filter, rank))
            continue;
        slots += rank->has.gpus ? 0 : rank->has.slots;
        for (uint32_t gpu = rank->first_gpu; gpu < rank->first_gpu + rank->has.gpus; gpu++)
            slots += gpu_suits(&filter, gpu) ? cluster->components[gpu].room : 0;
    }
    return slots;
}

static RankFilter filter_for(const Cluster *cluster, const Demand *demand)
{
    /* What has failed once is not tried on a failing component while there is another. */
    RankFilter filter = {cluster, demand, booking_distance(cluster, demand), TRUST_FULL, 0, NULL};
    if (!demand->n_avoid || !some_rank_suits(&filter))
        filter.least_trust = demand->only_on ? TRUST_PAUSED : TRUST_FAILING;
    return filter;
}

/* Where a demand can be met now */

static bool any_locked(GHashTable *locks, char **names, size_t n_names)
{
    for (size_t i = 0; i < n_names; i++) {
        if (g_hash_table_contains(locks, names[i]))
            return true;
    }
    return false;
}

static bool is_locked_out(const Cluster *cluster, const ClusterRank *rank, const Tf__Needs *needs)
{
    return any_locked(cluster->locks, needs->run_locks, needs->n_run_locks) ||
           any_locked(cluster->components[rank->node].locks, needs->node_locks,
                      needs->n_node_locks);
}

static bool rank_has_room(const RankFilter *filter, const ClusterRank *rank)
{
    const Demand *demand = filter->demand;
    const Tf__Needs *needs = demand->needs;
    const ClusterComponent *node = &filter->cluster->components[rank->node];
    if (node->exclusive || ((needs->alone_on_node || rank->short_of_memory) && node->load))
        return false;
    if (rank->booked_cpu + cpu_load(rank, demand) > (uint64_t)rank->has.cpus * rank->has.slots)
        return false;
    uint64_t memory_mb = memory_to_take(filter, rank);
    if (memory_mb && rank->has.node_memory_mb &&
        node->booked_mb + memory_mb > rank->has.node_memory_mb)
        return false;
    return !is_locked_out(filter->cluster, rank, needs) &&
           count_gpus(filter, rank, true) >= gpus_to_take(filter, rank);
}

/* Lower is better. Tasks spread out, and one that needs no GPU leaves ranks with GPUs for last. */
static double crowding(const RankFilter *filter, const ClusterRank *rank)
{
    const Tf__Needs *needs = filter->demand->needs;
    if (is_locked_out(filter->cluster, rank, needs))
        return G_MAXFLOAT;
    if (needs->alone_on_node)
        return filter->cluster->components[rank->node].load;
    return (double)rank->load / rank->has.slots + (needs->no_gpu && rank->has.gpus);
}

static const ClusterRank *best_rank(const RankFilter *filter, bool now)
{
    const ClusterRank *best = NULL;
    double least = G_MAXDOUBLE;
    for (uint32_t i = 0; i < filter->cluster->n_ranks; i++) {
        const ClusterRank *rank = &filter->cluster->ranks[i];
        if (rank->state != RANK_READY || !rank->has.slots ||
            (now && rank->load + needs_slots(filter->demand->needs) > rank->has.slots))
            continue;
        double value = crowding(filter, rank);
        if (value < least && rank_suits(filter, rank) && (!now || rank_has_room(filter, rank))) {
            best = rank;
            least = value;
        }
    }
    return best;
}

static int compare_gpus(const void *a, const void *b, void *components)
{
    const ClusterComponent *x = (ClusterComponent *)components + *(const uint32_t *)a,
                           *y = (ClusterComponent *)components + *(const uint32_t *)b;
    /* The one whose room is least taken comes first. */
    uint64_t x_taken = (uint64_t)x->load * y->room, y_taken = (uint64_t)y->load * x->room;
    if (x_taken != y_taken)
        return x_taken < y_taken ? -1 : 1;
    return (x->failed_at > y->failed_at) - (x->failed_at < y->failed_at);
}

static int compare_numbers(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return (int)(*(const uint32_t *)a - *(const uint32_t *)b);
}

static Booking plan_booking(const RankFilter *filter, const ClusterRank *rank)
{
    Booking booking = {
        .demand = filter->demand,
        .rank = (uint32_t)(rank - filter->cluster->ranks),
        .cpus = cpus_to_take(rank, filter->demand),
        .n_gpus = gpus_to_take(filter, rank),
        .memory_mb = memory_to_take(filter, rank),
        .component = rank->node,
    };
    if (!booking.n_gpus)
        return booking;

    booking.gpus = g_new0(uint32_t, rank->has.gpus);
    int count = 0;
    for (uint32_t gpu = 0; gpu < rank->has.gpus; gpu++) {
        if (gpu_suits(filter, rank->first_gpu + gpu))
            booking.gpus[count++] = gpu;
    }
    g_qsort_with_data(booking.gpus, count, sizeof(uint32_t), compare_gpus,
                      &filter->cluster->components[rank->first_gpu]);
    g_qsort_with_data(booking.gpus, (int)booking.n_gpus, sizeof(uint32_t), compare_numbers, NULL);
    if (booking.n_gpus == 1)
        booking.component = rank->first_gpu + booking.gpus[0];
    for (uint32_t i = 0; i < booking.n_gpus && !is_alone(filter->demand); i++) {
        uint32_t room = filter->cluster->components[rank->first_gpu + booking.gpus[i]].room;
        booking.sharers = MAX(booking.sharers, room > 1 ? room : 0);
    }
    return booking;
}

/* Keeping the books: `sign` is 1 to book and -1 to release. */

static void count_locks(GHashTable *locks, char **names, size_t n_names, int sign)
{
    for (size_t i = 0; i < n_names; i++) {
        int count = GPOINTER_TO_INT(g_hash_table_lookup(locks, names[i])) + sign;
        if (count)
            g_hash_table_insert(locks, names[i], GINT_TO_POINTER(count));
        else
            g_hash_table_remove(locks, names[i]);
    }
}

static void count_booking(Cluster *cluster, const Booking *booking, bool only_locks, int sign)
{
    const Tf__Needs *needs = booking->demand->needs;
    ClusterRank *rank = &cluster->ranks[booking->rank];
    ClusterComponent *node = &cluster->components[rank->node];
    count_locks(cluster->locks, needs->run_locks, needs->n_run_locks, sign);
    count_locks(node->locks, needs->node_locks, needs->n_node_locks, sign);
    if (only_locks)
        return;

    rank->load += sign * needs_slots(needs);
    rank->booked_cpu += sign * cpu_load(rank, booking->demand);
    node->load += sign;
    node->exclusive += needs->alone_on_node ? sign : 0;
    node->booked_mb += sign * booking->memory_mb;
    for (uint32_t i = 0; i < booking->n_gpus; i++) {
        ClusterComponent *gpu = &cluster->components[rank->first_gpu + booking->gpus[i]];
        gpu->load += sign * gpu_load(gpu, booking->demand);
    }
}

/* Workers keep a template process for each environment, so a slot should stay with its GPU. */
static uint32_t take_slot(ClusterRank *rank, uint32_t component)
{
    const uint32_t *slots = (uint32_t *)rank->free_slots->data;
    uint32_t best = rank->free_slots->len - 1;
    for (uint32_t i = best; i-- > 0 && rank->slot_ran_on[slots[best]] != component;) {
        uint32_t last = rank->slot_ran_on[slots[i]];
        if (last == component ||
            (last == NO_COMPONENT && rank->slot_ran_on[slots[best]] != NO_COMPONENT))
            best = i;
    }
    uint32_t slot = slots[best];
    g_array_remove_index(rank->free_slots, best);
    rank->slot_ran_on[slot] = component;
    return slot;
}

static void free_plan(Booking *booking)
{
    g_clear_pointer(&booking->gpus, g_free);
    g_clear_pointer(&booking->more_slots, g_array_unref);
    if (booking->next)
        free_plan(booking->next);
    g_clear_pointer(&booking->next, g_free);
}

/* Finds a rank on each node that the demand needs, and books nothing. */
static bool plan_all(const Cluster *cluster, const Demand *demand, uint64_t expected_mb, bool now,
                     Booking *booking)
{
    RankFilter filter = filter_for(cluster, demand);
    filter.expected_mb = expected_mb;
    Booking *last = NULL;
    for (uint32_t i = 0; i < MAX(demand->needs->nodes, 1); i++) {
        const ClusterRank *rank = best_rank(&filter, now);
        if (!rank && last)
            free_plan(booking);
        if (!rank)
            return false;
        last = last ? (last->next = g_new(Booking, 1)) : booking;
        *last = plan_booking(&filter, rank);
        filter.planned = booking;
    }
    return true;
}

bool booking_take(Cluster *cluster, const Demand *demand, uint64_t expected_mb, Booking *booking)
{
    if (!plan_all(cluster, demand, expected_mb, true, booking))
        return false;
    if (*demand->needs->group)
        g_hash_table_insert(cluster->groups, demand->needs->group, &cluster->ranks[booking->rank]);
    uint32_t slots = needs_slots(demand->needs);
    for (Booking *part = booking; part; part = part->next) {
        ClusterRank *rank = &cluster->ranks[part->rank];
        part->slot = take_slot(rank, part->component);
        part->more_slots = slots > 1 ? g_array_new(false, false, sizeof(uint32_t)) : NULL;
        for (uint32_t i = 1; i < slots; i++)
            g_array_append_vals(part->more_slots, &(uint32_t){take_slot(rank, part->component)}, 1);
        count_booking(cluster, part, false, 1);
        cluster->free_slots -= rank_gets_work(cluster, rank) ? slots : 0;
    }
    return true;
}

void booking_release(Cluster *cluster, Booking *booking)
{
    for (const Booking *part = booking; part; part = part->next) {
        ClusterRank *rank = &cluster->ranks[part->rank];
        count_booking(cluster, part, false, -1);
        if (part->more_slots)
            g_array_append_vals(rank->free_slots, part->more_slots->data, part->more_slots->len);
        g_array_append_val(rank->free_slots, part->slot);
        cluster->free_slots += rank_gets_work(cluster, rank) ? needs_slots(part->demand->needs) : 0;
    }
    free_plan(booking);
}

static void count_reservation(Cluster *cluster, const Reservation *reservation, int sign)
{
    for (const Booking *part = &reservation->booking; part; part = part->next)
        count_booking(cluster, part, reservation->only_locks, sign);
}

void booking_reserve(Cluster *cluster, const Demand *demand, uint64_t expected_mb)
{
    Reservation reservation;
    if (!plan_all(cluster, demand, expected_mb, false, &reservation.booking))
        return;
    /* While the demand waits for a lock anyway, others may as well use the rank. */
    reservation.only_locks =
        is_locked_out(cluster, &cluster->ranks[reservation.booking.rank], demand->needs);
    count_reservation(cluster, &reservation, 1);
    if (!cluster->reservations)
        cluster->reservations = g_array_new(false, false, sizeof(Reservation));
    g_array_append_val(cluster->reservations, reservation);
}

void booking_drop_reservations(Cluster *cluster)
{
    g_autoptr(GArray) reservations = g_steal_pointer(&cluster->reservations);
    for (uint32_t i = 0; reservations && i < reservations->len; i++) {
        Reservation *reservation = &g_array_index(reservations, Reservation, i);
        count_reservation(cluster, reservation, -1);
        free_plan(&reservation->booking);
    }
}
