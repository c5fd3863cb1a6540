#include "worker/node/share.h"

#include "proto/util/text.h"
#include "worker/node/capacity.h"

#include <string.h>

/* The ranks of one node that can work. */
typedef struct {
    GPtrArray *hellos, *setups;
} Node;

/* A GPU or a CPU. */
typedef struct {
    GArray *seers; /* The ranks that can use it, as rising indices into the node's. */
    guint owner;
} Resource;

/* In the order in which they were first seen. */
typedef struct {
    GPtrArray *list;
    GHashTable *by_name;
} Resources;

static void free_item(void *item)
{
    g_array_unref(((Resource *)item)->seers);
    g_free(item);
}

static Resources items_new(void)
{
    return (Resources){g_ptr_array_new_with_free_func(free_item),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void items_clear(Resources *items)
{
    g_ptr_array_unref(items->list);
    g_hash_table_unref(items->by_name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Resources, items_clear)

static void see(Resources *items, const char *name, guint rank)
{
    Resource *item = g_hash_table_lookup(items->by_name, name);
    if (!item) {
        item = g_new(Resource, 1);
        item->seers = g_array_new(false, false, sizeof(guint));
        g_hash_table_insert(items->by_name, g_strdup(name), item);
        g_ptr_array_add(items->list, item);
    }
    g_array_append_val(item->seers, rank);
}

static int compare_by_seers(const void *a, const void *b)
{
    return (int)(*(Resource *const *)a)->seers->len - (int)(*(Resource *const *)b)->seers->len;
}

/* Gives each of up to `limit` items to whichever of its seers has the fewest, starting with those
 * that leave the least choice. Returns how many each rank got; the caller frees that. */
static guint *deal(Resources *items, guint n_ranks, guint limit)
{
    guint *counts = g_new0(guint, n_ranks);
    g_ptr_array_sort(items->list, compare_by_seers);
    for (guint i = 0; i < items->list->len; i++) {
        Resource *item = items->list->pdata[i];
        const guint *seers = &g_array_index(item->seers, guint, 0);
        item->owner = seers[0];
        for (guint j = 1; j < item->seers->len; j++)
            if (counts[seers[j]] < counts[item->owner])
                item->owner = seers[j];
        counts[item->owner]++;
    }
    for (guint total = items->list->len; total > limit; total--) {
        guint richest = 0;
        for (guint rank = 1; rank < n_ranks; rank++)
            if (counts[rank] >= counts[richest])
                richest = rank;
        counts[richest]--;
    }
    return counts;
}

static bool have_same_seers(const Resource *a, const Resource *b)
{
    return a->seers->len == b->seers->len &&
           memcmp(a->seers->data, b->seers->data, a->seers->len * sizeof(guint)) == 0;
}

/* Neighbouring GPUs tend to have the fastest links, so a rank gets a block of them. */
static void gather_neighbours(const Resources *gpus)
{
    Resource **list = (Resource **)gpus->list->pdata;
    for (guint i = 0; i < gpus->list->len; i++) {
        for (guint j = i + 1; j < gpus->list->len; j++) {
            guint owner = list[i]->owner;
            if (owner > list[j]->owner && have_same_seers(list[i], list[j])) {
                list[i]->owner = list[j]->owner;
                list[j]->owner = owner;
            }
        }
    }
}

static void share_gpus(const Node *node)
{
    g_auto(Resources) gpus = items_new();
    for (guint rank = 0; rank < node->hellos->len; rank++) {
        const Tf__Hello *hello = node->hellos->pdata[rank];
        for (size_t i = 0; i < hello->n_gpus; i++)
            see(&gpus, hello->gpus[i]->identity, rank);
    }
    g_free(deal(&gpus, node->hellos->len, G_MAXUINT));
    gather_neighbours(&gpus);

    for (guint rank = 0; rank < node->hellos->len; rank++) {
        const Tf__Hello *hello = node->hellos->pdata[rank];
        Tf__Setup *setup = node->setups->pdata[rank];
        for (size_t i = 0; i < hello->n_gpus; i++) {
            Resource *gpu = g_hash_table_lookup(gpus.by_name, hello->gpus[i]->identity);
            if (gpu->owner != rank)
                continue;
            MESSAGE_APPEND(setup, gpus, g_strdup(hello->gpus[i]->id));
            gpu->owner = G_MAXUINT; /* The rank may see it under two names. */
        }
    }
}

static void share_cpus(const Node *node)
{
    g_auto(Resources) cpus = items_new();
    guint limit = 0;
    for (guint rank = 0; rank < node->hellos->len; rank++) {
        const Tf__Hello *hello = node->hellos->pdata[rank];
        limit = MAX(limit, hello->cpu_limit ? hello->cpu_limit : G_MAXUINT);
        for (size_t i = 0; i < hello->n_cpus; i++)
            see(&cpus, text_count(hello->cpus[i]).text, rank);
    }
    g_autofree guint *counts = deal(&cpus, node->hellos->len, limit);
    for (guint rank = 0; rank < node->setups->len; rank++) {
        const Tf__Hello *hello = node->hellos->pdata[rank];
        Tf__Setup *setup = node->setups->pdata[rank];
        setup->cpus = MAX(counts[rank], 1);
        for (size_t i = 0; i < hello->n_cpus; i++) {
            const Resource *cpu =
                g_hash_table_lookup(cpus.by_name, text_count(hello->cpus[i]).text);
            if (cpu->owner == rank)
                MESSAGE_APPEND(setup, cpu_ids, hello->cpus[i]);
        }
    }
}

static CapacityGpu capacity_of(const Tf__Hello *hello, const char *id)
{
    Tf__Gpu *const *gpu = hello->gpus;
    while (!g_str_equal((*gpu)->id, id))
        gpu++;
    return (CapacityGpu){(*gpu)->memory_mb, (*gpu)->exclusive};
}

static void count_slots(Tf__Setup *setup, const Tf__Hello *hello, guint n_ranks,
                        const Tf__Settings *settings)
{
    g_autofree CapacityGpu *gpus = g_new(CapacityGpu, setup->n_gpus);
    for (size_t i = 0; i < setup->n_gpus; i++)
        gpus[i] = capacity_of(hello, setup->gpus[i]);
    Capacity capacity = {.cpus = setup->cpus,
                         .memory_mb = hello->memory_mb / n_ranks,
                         .gpus = gpus,
                         .n_gpus = (uint32_t)setup->n_gpus,
                         .jobs = settings->jobs,
                         .jobs_per_gpu = settings->jobs_per_gpu};
    g_autofree uint32_t *gpu_slots = g_new(uint32_t, setup->n_gpus);
    setup->slots = capacity_slots(&capacity, gpu_slots);
    if (hello->most_slots)
        setup->slots = MIN(setup->slots, hello->most_slots);
    for (size_t i = 0; i < setup->n_gpus; i++)
        MESSAGE_APPEND(setup, gpu_slots, gpu_slots[i]);
}

/* Returns whether the node has GPUs. */
static bool share_node(const Node *node, const Tf__Settings *settings)
{
    share_gpus(node);
    share_cpus(node);
    bool has_gpus = false;
    guint n_ranks = node->hellos->len;
    for (guint rank = 0; rank < n_ranks; rank++) {
        const Tf__Hello *hello = node->hellos->pdata[rank];
        Tf__Setup *setup = node->setups->pdata[rank];
        setup->local_rank = rank;
        count_slots(setup, hello, n_ranks, settings);
        has_gpus |= setup->n_gpus > 0;
    }
    return has_gpus;
}

static void free_node(void *data)
{
    Node *node = data;
    g_ptr_array_unref(node->hellos);
    g_ptr_array_unref(node->setups);
    g_free(node);
}

GPtrArray *share_out(Tf__Hello *const *hellos, size_t n_ranks, const Tf__Settings *settings)
{
    GPtrArray *setups = g_ptr_array_new_with_free_func(message_free);
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_node);
    for (size_t rank = 0; rank < n_ranks; rank++) {
        g_ptr_array_add(setups, message_new(&tf__setup__descriptor));
        if (!hellos[rank] || *hellos[rank]->problem)
            continue;
        Node *node = g_hash_table_lookup(nodes, hellos[rank]->node);
        if (!node) {
            node = g_new(Node, 1);
            *node = (Node){g_ptr_array_new(), g_ptr_array_new()};
            g_hash_table_insert(nodes, hellos[rank]->node, node);
        }
        g_ptr_array_add(node->hellos, hellos[rank]);
        g_ptr_array_add(node->setups, setups->pdata[rank]);
    }

    bool run_has_gpus = false;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, nodes);
    for (void *node; g_hash_table_iter_next(&iter, NULL, &node);)
        run_has_gpus |= share_node(node, settings);
    for (size_t rank = 0; rank < n_ranks; rank++)
        ((Tf__Setup *)setups->pdata[rank])->run_has_gpus = run_has_gpus;
    return setups;
}
