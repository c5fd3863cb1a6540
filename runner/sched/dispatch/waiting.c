#include "runner/sched/dispatch/waiting.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Demand demand; /* It comes first, so that an interned demand leads to its queue. */
    GSequence *requests;
    GSequenceIter *place; /* In Waiting.order, while it has requests and is not blocked. */
    uint32_t n_tasks;
    bool wanting; /* It has been blocked since it last got a task, first at this time: */
    int64_t wanting_since_ms;
} WaitQueue;

struct Waiting {
    GHashTable *queues; /* By a text that stands for the demand. */
    GSequence *order;   /* Of WaitQueue, by their first requests. */
    GQueue blocked;
    uint64_t arrivals;
};

static WaitQueue *queue_of(const Demand *interned)
{
    return (WaitQueue *)interned;
}

static void queue_free(WaitQueue *queue)
{
    g_sequence_free(queue->requests);
    g_free((uint32_t *)queue->demand.avoid);
    g_free(queue);
}

Waiting *waiting_new(void)
{
    Waiting *waiting = g_new0(Waiting, 1);
    waiting->queues =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)queue_free);
    waiting->order = g_sequence_new(NULL);
    return waiting;
}

void waiting_free(Waiting *waiting)
{
    g_sequence_free(waiting->order);
    g_hash_table_unref(waiting->queues);
    g_free(waiting);
}

static void append_names(GString *key, char **names, size_t n_names)
{
    for (size_t i = 0; i < n_names; i++)
        g_string_append_printf(key, "%zu:%s", strlen(names[i]), names[i]);
    g_string_append_c(key, ';');
}

static char *demand_key(const Demand *demand)
{
    const Tf__Needs *needs = demand->needs;
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%d %u %u %u %u %" PRIu64 " %d %d %u %d %d %u;", needs->no_gpu,
                    needs->gpus, needs->gpus_up_to, needs->cpus, needs->cpus_up_to,
                    needs->memory_mb, needs->alone_on_gpus, needs->alone_on_node, demand->gpus,
                    demand->all_gpus, demand->alone, demand->only_on);
    g_string_append_printf(key, "%u %u %d;", demand->gpus_up_to, demand->size_class,
                           demand->suspect);
    g_string_append_printf(key, "%u %u;", needs->ranks, needs->nodes);
    append_names(key, (char *[]){needs->node, needs->gpu, needs->group}, 3);
    append_names(key, needs->node_locks, needs->n_node_locks);
    append_names(key, needs->run_locks, needs->n_run_locks);
    for (uint32_t i = 0; i < demand->n_avoid; i++)
        g_string_append_printf(key, " %u", demand->avoid[i]);
    return g_string_free(key, false);
}

const Demand *waiting_intern(Waiting *waiting, const Demand *demand)
{
    g_autofree char *key = demand_key(demand);
    WaitQueue *queue = g_hash_table_lookup(waiting->queues, key);
    if (queue)
        return &queue->demand;

    uint32_t *avoid = g_new(uint32_t, demand->n_avoid);
    for (uint32_t i = 0; i < demand->n_avoid; i++)
        avoid[i] = demand->avoid[i];
    queue = g_new(WaitQueue, 1);
    *queue = (WaitQueue){.demand = *demand, .requests = g_sequence_new(NULL)};
    queue->demand.avoid = avoid;
    g_hash_table_insert(waiting->queues, g_steal_pointer(&key), queue);
    return &queue->demand;
}

/* The longest test counts twice, as it cannot be shared. A suite without timings may be the
 * longest of all. */
static uint64_t expected_us(const SchedSuite *spec)
{
    uint64_t sum = spec->expected_load_us + spec->expected_tests_us + spec->expected_longest_us;
    return sum ? sum : UINT64_MAX;
}

static int compare_requests(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    const SlotRequest *x = a, *y = b;
    const SchedSuite *p = x->spec, *q = y->spec;
    if (x->tier != y->tier)
        return x->tier < y->tier ? -1 : 1;
    if (expected_us(p) != expected_us(q))
        return expected_us(p) > expected_us(q) ? -1 : 1;
    if (p->size_hint != q->size_hint)
        return p->size_hint > q->size_hint ? -1 : 1;
    return (x->serial > y->serial) - (x->serial < y->serial);
}

static const SlotRequest *first_request(const WaitQueue *queue)
{
    return g_sequence_get(g_sequence_get_begin_iter(queue->requests));
}

static int compare_queues(const void *a, const void *b, void *unused)
{
    return compare_requests(first_request(a), first_request(b), unused);
}

/* Puts the queue where its first request now belongs. */
static void reorder(Waiting *waiting, WaitQueue *queue)
{
    g_clear_pointer(&queue->place, g_sequence_remove);
    if (!g_sequence_is_empty(queue->requests))
        queue->place = g_sequence_insert_sorted(waiting->order, queue, compare_queues, NULL);
}

GSequenceIter *waiting_add(Waiting *waiting, const SlotRequest *request)
{
    WaitQueue *queue = queue_of(request->demand);
    GSequenceIter *handle =
        g_sequence_insert_sorted(queue->requests, (void *)request, compare_requests, NULL);
    reorder(waiting, queue);
    waiting->arrivals++;
    return handle;
}

void waiting_remove(Waiting *waiting, GSequenceIter *handle)
{
    const SlotRequest *request = g_sequence_get(handle);
    g_sequence_remove(handle);
    reorder(waiting, queue_of(request->demand));
}

uint64_t waiting_arrivals(const Waiting *waiting)
{
    return waiting->arrivals;
}

const SlotRequest *waiting_first(const Waiting *waiting)
{
    if (g_sequence_is_empty(waiting->order))
        return NULL;
    return first_request(g_sequence_get(g_sequence_get_begin_iter(waiting->order)));
}

int64_t waiting_block(Waiting *waiting, const Demand *demand, int64_t now_ms)
{
    WaitQueue *queue = queue_of(demand);
    g_clear_pointer(&queue->place, g_sequence_remove);
    g_queue_push_head(&waiting->blocked, queue);
    if (!queue->wanting)
        queue->wanting_since_ms = now_ms;
    queue->wanting = true;
    return now_ms - queue->wanting_since_ms;
}

void waiting_unblock_all(Waiting *waiting)
{
    for (WaitQueue *queue; (queue = g_queue_pop_head(&waiting->blocked));)
        reorder(waiting, queue);
}

void waiting_count_task(const Demand *demand, int sign)
{
    queue_of(demand)->n_tasks += sign;
    queue_of(demand)->wanting = false;
}

bool waiting_has_tasks(const Demand *demand)
{
    return queue_of(demand)->n_tasks > 0;
}
