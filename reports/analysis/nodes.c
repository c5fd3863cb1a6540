#include "reports/analysis/nodes.h"

#include "proto/util/text.h"
#include "reports/analysis/phrase.h"

#include <string.h>

enum { NODES_NAMED = 8 };

/* The nodes on which a fact has one value. */
typedef struct {
    const char *value; /* NULL where the fact is absent. */
    GPtrArray *nodes;
} Camp;

static void camp_clear(void *item)
{
    g_ptr_array_unref(((Camp *)item)->nodes);
}

static int compare_camps(const void *left, const void *right)
{
    guint a = ((const Camp *)left)->nodes->len, b = ((const Camp *)right)->nodes->len;
    return (a < b) - (a > b);
}

/* The largest first. `facts` has a table of values for each of the nodes' names. */
static GArray *find_camps(const GPtrArray *nodes, const GPtrArray *facts, const char *key)
{
    GArray *camps = g_array_new(FALSE, FALSE, sizeof(Camp));
    g_array_set_clear_func(camps, camp_clear);
    for (guint i = 0; i < facts->len; i++) {
        const char *value = g_hash_table_lookup(facts->pdata[i], key);
        guint at = 0;
        while (at < camps->len && g_strcmp0(g_array_index(camps, Camp, at).value, value) != 0)
            at++;
        if (at == camps->len)
            g_array_append_vals(camps, &(Camp){value, g_ptr_array_new()}, 1);
        g_ptr_array_add(g_array_index(camps, Camp, at).nodes, nodes->pdata[i]);
    }
    g_array_sort(camps, compare_camps);
    return camps;
}

static char *describe(const char *key, const Camp *odd, const Camp *usual)
{
    g_autofree char *nodes = phrase_list(odd->nodes, NODES_NAMED);
    g_autofree char *value = phrase_brief(odd->value ? odd->value : "absent");
    g_autofree char *usual_value = phrase_brief(usual->value ? usual->value : "absent");
    g_autofree char *others =
        usual->nodes->len == 1
            ? g_strdup(usual->nodes->pdata[0])
            : g_strdup_printf("%s other nodes", text_count(usual->nodes->len).text);
    return g_strdup_printf("%s: %s is %s, but %s on %s", nodes, key, value, usual_value, others);
}

/* Which cards a job is given differs from node to node by design. */
static bool differs_by_design(const char *key)
{
    return g_str_has_suffix(key, "_VISIBLE_DEVICES");
}

GPtrArray *nodes_differences(const Run *run)
{
    g_autoptr(GPtrArray) facts = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new(), keys = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < run->environments->len; i++) {
        const Tf__Environment *environment = run->environments->pdata[i];
        if (!*environment->node) /* It is that of a log which was rerun, and names other facts. */
            continue;
        g_ptr_array_add(nodes, environment->node);
        GHashTable *values = g_hash_table_new(g_str_hash, g_str_equal);
        g_ptr_array_add(facts, values);
        for (size_t j = 0; j < environment->n_facts; j++) {
            Tf__Fact *fact = environment->facts[j];
            g_hash_table_insert(values, fact->key, fact->value);
            if (!differs_by_design(fact->key) && g_hash_table_add(seen, fact->key))
                g_ptr_array_add(keys, fact->key);
        }
    }

    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < keys->len; i++) {
        g_autoptr(GArray) camps = find_camps(nodes, facts, keys->pdata[i]);
        for (guint j = 1; j < camps->len; j++)
            g_ptr_array_add(lines, describe(keys->pdata[i], &g_array_index(camps, Camp, j),
                                            &g_array_index(camps, Camp, 0)));
    }
    return lines;
}
