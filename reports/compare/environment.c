/* environment.c - how the nodes of two runs differ, whichever nodes each was given. */
#include "reports/compare/parts.h"

#include "proto/util/text.h"

#include <string.h>

/* These differ from job to job on the same machines. */
static bool is_noise(const char *key)
{
    static const char *const patterns[] = {
        "memory",
        "env.SLURM*",
        "env.PMI*",
        "env.OMPI_*",
        "env.*_VISIBLE_DEVICES",
        "env.GPU_DEVICE_ORDINAL",
        "env.HOSTNAME",
        "env.TMPDIR",
        "env.MASTER_*",
        "env.PYTHONHASHSEED",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (text_matches(patterns[i], key))
            return true;
    return false;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Maps each key to its distinct values (a GPtrArray), borrowing both. */
static GHashTable *gather(const Run *run)
{
    GHashTable *facts =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint n = 0; n < run->environments->len; n++) {
        const Tf__Environment *node = run->environments->pdata[n];
        for (size_t i = 0; i < node->n_facts; i++) {
            const Tf__Fact *fact = node->facts[i];
            GPtrArray *values = g_hash_table_lookup(facts, fact->key);
            if (!values)
                g_hash_table_insert(facts, fact->key, values = g_ptr_array_new());
            if (!g_ptr_array_find_with_equal_func(values, fact->value, g_str_equal, NULL))
                g_ptr_array_add(values, fact->value);
        }
    }
    return facts;
}

static char *joined(GPtrArray *values)
{
    GString *text = g_string_new(NULL);
    if (values)
        g_ptr_array_sort(values, by_text);
    for (guint i = 0; values && i < values->len; i++)
        g_string_append_printf(text, "%s%s", i ? " | " : "", (char *)values->pdata[i]);
    return g_string_free(text, false);
}

static void add_keys(GPtrArray *keys, GHashTable *facts, GHashTable *except)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, facts);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);)
        if (!is_noise(key) && !(except && g_hash_table_contains(except, key)))
            g_ptr_array_add(keys, key);
}

void compare_environments(const Run *old, const Run *new, Tf__Comparison *out)
{
    if (old->environments->len == 0 || new->environments->len == 0)
        return;
    g_autoptr(GHashTable) before = gather(old);
    g_autoptr(GHashTable) now = gather(new);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    add_keys(keys, before, NULL);
    add_keys(keys, now, before);
    g_ptr_array_sort(keys, by_text);

    /* A dump in a log has other keys than a run records, so a key that one lacks means nothing. */
    bool alike = old->knows.machine == new->knows.machine;
    for (guint i = 0; i < keys->len; i++) {
        g_autofree char *old_value = joined(g_hash_table_lookup(before, keys->pdata[i]));
        g_autofree char *new_value = joined(g_hash_table_lookup(now, keys->pdata[i]));
        if (strcmp(old_value, new_value) == 0 || (!alike && (!*old_value || !*new_value)))
            continue;
        Tf__Comparison__FactChange *change = message_new(&tf__comparison__fact_change__descriptor);
        message_set(&change->key, keys->pdata[i]);
        message_set(&change->old_value, old_value);
        message_set(&change->new_value, new_value);
        MESSAGE_APPEND(out, environment, change);
    }
}
