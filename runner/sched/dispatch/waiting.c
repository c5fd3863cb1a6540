/* waiting.c - batches that wait for a slot, in the order in which they get one.
 *
 * Batches with the same demand share a line. When its first cannot be placed, none can, so a
 * hundred thousand suites behind one lock cost one look.
 */
#include "runner/sched/state.h"

#include <inttypes.h>
#include <string.h>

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
    g_string_printf(key, "%d %u %u %u %u %" PRIu64 " %d %d %u %d %u;", needs->no_gpu, needs->gpus,
                    needs->gpus_up_to, needs->cpus, needs->cpus_up_to, needs->memory_mb,
                    needs->alone_on_gpus, needs->alone_on_node, demand->gpus, demand->alone,
                    demand->only_site);
    append_names(key, needs->node_locks, needs->n_node_locks);
    append_names(key, needs->run_locks, needs->n_run_locks);
    for (uint32_t i = 0; i < demand->n_avoid; i++)
        g_string_append_printf(key, " %u", demand->avoid[i]);
    return g_string_free(key, false);
}

WaitQueue *line_for(Sched *sched, const Demand *demand)
{
    g_autofree char *key = demand_key(demand);
    WaitQueue *line = g_hash_table_lookup(sched->lines, key);
    if (line)
        return line;

    uint32_t *avoid = g_new(uint32_t, demand->n_avoid);
    for (uint32_t i = 0; i < demand->n_avoid; i++)
        avoid[i] = demand->avoid[i];
    line = g_new(WaitQueue, 1);
    *line = (WaitQueue){.demand = *demand, .batches = g_sequence_new(NULL)};
    line->demand.avoid = avoid;
    g_hash_table_insert(sched->lines, g_steal_pointer(&key), line);
    return line;
}

void line_free(WaitQueue *line)
{
    g_sequence_free(line->batches);
    g_free((uint32_t *)line->demand.avoid);
    g_free(line);
}

/* The longest test counts twice, as it cannot be shared. A suite without timings may be the
 * longest of all. */
static uint64_t expected_us(const SchedSuite *spec)
{
    uint64_t sum = spec->expected_load_us + spec->expected_tests_us + spec->expected_longest_us;
    return sum ? sum : UINT64_MAX;
}

static int compare_batches(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    const Batch *x = a, *y = b;
    const SchedSuite *p = x->suite->spec, *q = y->suite->spec;
    if (x->tier != y->tier)
        return x->tier < y->tier ? -1 : 1;
    if (expected_us(p) != expected_us(q))
        return expected_us(p) > expected_us(q) ? -1 : 1;
    if (p->size_hint != q->size_hint)
        return p->size_hint > q->size_hint ? -1 : 1;
    return (x->serial > y->serial) - (x->serial < y->serial);
}

static Batch *first_batch(const WaitQueue *line)
{
    return g_sequence_get(g_sequence_get_begin_iter(line->batches));
}

static int compare_lines(const void *a, const void *b, void *unused)
{
    return compare_batches(first_batch(a), first_batch(b), unused);
}

void line_set_aside(WaitQueue *line)
{
    g_clear_pointer(&line->place, g_sequence_remove);
}

void line_put_back(Sched *sched, WaitQueue *line)
{
    if (!line->place && !g_sequence_is_empty(line->batches))
        line->place = g_sequence_insert_sorted(sched->waiting, line, compare_lines, NULL);
}

void line_enter(Sched *sched, Batch *batch)
{
    if (batch->place)
        return;
    line_set_aside(batch->line);
    batch->place = g_sequence_insert_sorted(batch->line->batches, batch, compare_batches, NULL);
    line_put_back(sched, batch->line);
    sched->changed = true;
}

void line_leave(Sched *sched, Batch *batch)
{
    if (!batch->place)
        return;
    line_set_aside(batch->line);
    g_clear_pointer(&batch->place, g_sequence_remove);
    line_put_back(sched, batch->line);
}

Batch *lines_first(const Sched *sched)
{
    if (g_sequence_is_empty(sched->waiting))
        return NULL;
    return first_batch(g_sequence_get(g_sequence_get_begin_iter(sched->waiting)));
}
