/* booking.c - finds a place in the cluster for a demand, and books it. */
#include "runner/sched/cluster/machines.h"

/* A hold is a booking that may exceed what there is, and has no slot of its own. */
typedef struct {
    Booking booking;
    bool only_locks;
} Hold;

/* One search for a place. */
typedef struct {
    const Cluster *cluster;
    const Demand *demand;
    Distance distance;
    SiteTrust least_trust;
} Search;

/* What a demand means on a rank */

static uint32_t least_gpus(const Cluster *cluster, const Demand *demand)
{
    if (demand->needs->no_gpu)
        return 0;
    uint32_t asked = MAX(demand->needs->gpus, demand->gpus);
    return MAX(asked, cluster_has_gpus(cluster));
}

static uint32_t gpu_load(const ClusterRank *rank, const Demand *demand)
{
    return demand->alone || demand->needs->alone_on_gpus ? rank->tasks_per_gpu : 1;
}

static uint32_t cpu_share(const ClusterRank *rank)
{
    return MAX(rank->has.cpus / rank->has.slots, 1);
}

static uint32_t cpus_to_take(const ClusterRank *rank, const Demand *demand)
{
    uint32_t asked = MAX(demand->needs->cpus, MIN(demand->needs->cpus_up_to, rank->has.cpus));
    return MAX(asked, cpu_share(rank));
}

/* A task within its slot's share always fits, even where slots outnumber CPUs. */
static uint64_t cpu_load(const ClusterRank *rank, const Demand *demand)
{
    uint64_t cpus = cpus_to_take(rank, demand);
    return cpus > cpu_share(rank) ? cpus * rank->has.slots : rank->has.cpus;
}

/* Where it could run */

static bool site_is_open(const Search *search, uint32_t number)
{
    const Site *site = &search->cluster->sites[number];
    return !site->drained && site->trust >= search->least_trust;
}

static bool node_suits(const Search *search, uint32_t node_site)
{
    const Demand *demand = search->demand;
    if (demand->only_site && cluster_node_site(search->cluster, demand->only_site) != node_site)
        return false;
    for (uint32_t i = 0; search->distance == DISTANCE_OTHER_NODE && i < demand->n_avoid; i++) {
        if (cluster_node_site(search->cluster, demand->avoid[i]) == node_site)
            return false;
    }
    return site_is_open(search, node_site);
}

static bool gpu_suits(const Search *search, uint32_t site)
{
    const Demand *demand = search->demand;
    if (demand->only_site > search->cluster->last_node_site && demand->only_site != site)
        return false;
    for (uint32_t i = 0; search->distance == DISTANCE_OTHER_GPU && i < demand->n_avoid; i++) {
        if (demand->avoid[i] == site)
            return false;
    }
    return site_is_open(search, site);
}

static uint32_t count_gpus(const Search *search, const ClusterRank *rank, uint32_t most_load)
{
    uint32_t count = 0;
    for (uint32_t i = 0, site = rank->first_gpu_site; i < rank->has.gpus; i++, site++)
        count += search->cluster->sites[site].load <= most_load && gpu_suits(search, site);
    return count;
}

static uint32_t gpus_to_take(const Search *search, const ClusterRank *rank)
{
    const Tf__Needs *needs = search->demand->needs;
    uint32_t least = least_gpus(search->cluster, search->demand);
    if (needs->no_gpu || needs->gpus_up_to <= least)
        return least;
    uint32_t there = count_gpus(search, rank, UINT32_MAX);
    return MIN(needs->gpus_up_to, there);
}

static bool rank_suits(const Search *search, const ClusterRank *rank)
{
    const Tf__Needs *needs = search->demand->needs;
    return rank->state != RANK_LOST && rank->has.slots && needs->cpus <= rank->has.cpus &&
           (!rank->has.node_memory_mb || needs->memory_mb <= rank->has.node_memory_mb) &&
           node_suits(search, rank->node_site) &&
           count_gpus(search, rank, UINT32_MAX) >= least_gpus(search->cluster, search->demand);
}

static bool some_rank_suits(const Search *search)
{
    for (uint32_t i = 0; i < search->cluster->n_ranks; i++) {
        if (rank_suits(search, &search->cluster->ranks[i]))
            return true;
    }
    return false;
}

bool cluster_could_meet(const Cluster *cluster, const Demand *demand)
{
    return some_rank_suits(&(Search){cluster, demand, DISTANCE_NONE, SITE_RESTING});
}

Distance cluster_distance(const Cluster *cluster, const Demand *demand)
{
    Search search = {cluster, demand, DISTANCE_OTHER_NODE, SITE_SUSPECT};
    while (demand->n_avoid && search.distance != DISTANCE_NONE && !some_rank_suits(&search))
        search.distance--;
    return search.distance;
}

uint32_t cluster_reach(const Cluster *cluster, const Demand *demand)
{
    Search search = {cluster, demand, cluster_distance(cluster, demand), SITE_SUSPECT};
    uint32_t slots = 0;
    for (const ClusterRank *rank = cluster->ranks; rank < cluster->ranks + cluster->n_ranks;
         rank++) {
        if (rank_suits(&search, rank))
            slots += rank->has.gpus ? count_gpus(&search, rank, UINT32_MAX) * rank->tasks_per_gpu
                                    : rank->has.slots;
    }
    return slots;
}

static Search plan_search(const Cluster *cluster, const Demand *demand)
{
    /* What has failed once is not tried on a suspect site while there is another. */
    Search search = {cluster, demand, cluster_distance(cluster, demand), SITE_TRUSTED};
    if (!demand->n_avoid || !some_rank_suits(&search))
        search.least_trust = demand->only_site ? SITE_RESTING : SITE_SUSPECT;
    return search;
}

/* Where it can run now */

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
           any_locked(cluster->sites[rank->node_site].locks, needs->node_locks,
                      needs->n_node_locks);
}

static bool rank_has_room(const Search *search, const ClusterRank *rank)
{
    const Demand *demand = search->demand;
    const Tf__Needs *needs = demand->needs;
    const Site *node = &search->cluster->sites[rank->node_site];
    if (node->exclusive || (needs->alone_on_node && node->load))
        return false;
    if (rank->booked_cpu + cpu_load(rank, demand) > (uint64_t)rank->has.cpus * rank->has.slots)
        return false;
    if (needs->memory_mb && rank->has.node_memory_mb &&
        node->booked_mb + needs->memory_mb > rank->has.node_memory_mb)
        return false;
    uint32_t most_load = rank->tasks_per_gpu - gpu_load(rank, demand);
    return !is_locked_out(search->cluster, rank, needs) &&
           count_gpus(search, rank, most_load) >= gpus_to_take(search, rank);
}

/* Lower is better. Tasks spread out, and one that needs no GPU leaves ranks with GPUs for last. */
static double crowding(const Search *search, const ClusterRank *rank)
{
    const Tf__Needs *needs = search->demand->needs;
    if (is_locked_out(search->cluster, rank, needs))
        return G_MAXFLOAT;
    if (needs->alone_on_node)
        return search->cluster->sites[rank->node_site].load;
    return (double)rank->load / rank->has.slots + (needs->no_gpu && rank->has.gpus);
}

static const ClusterRank *best_rank(const Search *search, bool now)
{
    const ClusterRank *best = NULL;
    double least = G_MAXDOUBLE;
    for (uint32_t i = 0; i < search->cluster->n_ranks; i++) {
        const ClusterRank *rank = &search->cluster->ranks[i];
        if (rank->state != RANK_READY || !rank->has.slots || (now && rank->load >= rank->has.slots))
            continue;
        double value = crowding(search, rank);
        if (value < least && rank_suits(search, rank) && (!now || rank_has_room(search, rank))) {
            best = rank;
            least = value;
        }
    }
    return best;
}

static int compare_gpus(const void *a, const void *b, void *sites)
{
    const Site *x = (Site *)sites + *(const uint32_t *)a, *y = (Site *)sites + *(const uint32_t *)b;
    if (x->load != y->load)
        return x->load < y->load ? -1 : 1;
    return (x->failed_at > y->failed_at) - (x->failed_at < y->failed_at);
}

static int compare_numbers(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return (int)(*(const uint32_t *)a - *(const uint32_t *)b);
}

static Booking plan_booking(const Search *search, const ClusterRank *rank)
{
    Booking booking = {
        .demand = search->demand,
        .rank = (uint32_t)(rank - search->cluster->ranks),
        .cpus = cpus_to_take(rank, search->demand),
        .n_gpus = gpus_to_take(search, rank),
        .site = rank->node_site,
    };
    if (!booking.n_gpus)
        return booking;

    booking.gpus = g_new0(uint32_t, rank->has.gpus);
    int count = 0;
    for (uint32_t gpu = 0; gpu < rank->has.gpus; gpu++) {
        if (gpu_suits(search, rank->first_gpu_site + gpu))
            booking.gpus[count++] = gpu;
    }
    g_qsort_with_data(booking.gpus, count, sizeof(uint32_t), compare_gpus,
                      &search->cluster->sites[rank->first_gpu_site]);
    g_qsort_with_data(booking.gpus, (int)booking.n_gpus, sizeof(uint32_t), compare_numbers, NULL);
    if (booking.n_gpus == 1)
        booking.site = rank->first_gpu_site + booking.gpus[0];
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
    Site *node = &cluster->sites[rank->node_site];
    count_locks(cluster->locks, needs->run_locks, needs->n_run_locks, sign);
    count_locks(node->locks, needs->node_locks, needs->n_node_locks, sign);
    if (only_locks)
        return;

    rank->load += sign;
    rank->booked_cpu += sign * cpu_load(rank, booking->demand);
    node->load += sign;
    node->exclusive += needs->alone_on_node ? sign : 0;
    node->booked_mb += sign * needs->memory_mb;
    for (uint32_t i = 0; i < booking->n_gpus; i++)
        cluster->sites[rank->first_gpu_site + booking->gpus[i]].load +=
            sign * gpu_load(rank, booking->demand);
}

/* Workers keep a template process for each environment, so a slot should stay with its GPU. */
static uint32_t take_slot(ClusterRank *rank, uint32_t site)
{
    const uint32_t *slots = (uint32_t *)rank->free_slots->data;
    uint32_t best = rank->free_slots->len - 1;
    for (uint32_t i = best; i-- > 0 && rank->slot_site[slots[best]] != site;) {
        uint32_t last = rank->slot_site[slots[i]];
        if (last == site || (last == NO_SITE && rank->slot_site[slots[best]] != NO_SITE))
            best = i;
    }
    uint32_t slot = slots[best];
    g_array_remove_index(rank->free_slots, best);
    rank->slot_site[slot] = site;
    return slot;
}

bool cluster_book(Cluster *cluster, const Demand *demand, Booking *booking)
{
    Search search = plan_search(cluster, demand);
    const ClusterRank *rank = best_rank(&search, true);
    if (!rank)
        return false;
    *booking = plan_booking(&search, rank);
    booking->slot = take_slot(&cluster->ranks[booking->rank], booking->site);
    count_booking(cluster, booking, false, 1);
    cluster->free_slots--;
    return true;
}

void cluster_release(Cluster *cluster, Booking *booking)
{
    ClusterRank *rank = &cluster->ranks[booking->rank];
    count_booking(cluster, booking, false, -1);
    g_array_append_val(rank->free_slots, booking->slot);
    cluster->free_slots += rank_gets_work(cluster, rank);
    g_clear_pointer(&booking->gpus, g_free);
}

void cluster_hold(Cluster *cluster, const Demand *demand)
{
    Search search = plan_search(cluster, demand);
    const ClusterRank *rank = best_rank(&search, false);
    if (!rank)
        return;
    /* While it waits for a lock anyway, others may as well use the rank. */
    Hold hold = {plan_booking(&search, rank), is_locked_out(cluster, rank, demand->needs)};
    count_booking(cluster, &hold.booking, hold.only_locks, 1);
    if (!cluster->holds)
        cluster->holds = g_array_new(false, false, sizeof(Hold));
    g_array_append_val(cluster->holds, hold);
}

void cluster_drop_holds(Cluster *cluster)
{
    g_autoptr(GArray) holds = g_steal_pointer(&cluster->holds);
    for (uint32_t i = 0; holds && i < holds->len; i++) {
        Hold *hold = &g_array_index(holds, Hold, i);
        count_booking(cluster, &hold->booking, hold->only_locks, -1);
        g_free(hold->booking.gpus);
    }
}
