#include "reports/model/align.h"

#include "reports/model/fold.h"

#include <string.h>

static GHashTable *own_names(const Tf__Plan *plan)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < plan->n_suites; i++)
        g_hash_table_add(names, (char *)suite_own_name(plan->suites[i]));
    return names;
}

static gboolean is_in(void *name, G_GNUC_UNUSED void *value, void *names)
{
    return g_hash_table_contains(names, name);
}

static gboolean has_prefix(void *name, G_GNUC_UNUSED void *value, void *prefix)
{
    return g_str_has_prefix(name, prefix);
}

/* For each run of leading folders, how many `longer` names are a `shorter` one behind it. */
static GHashTable *count_prefixes(GHashTable *longer, GHashTable *shorter)
{
    GHashTable *counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree void **names = g_hash_table_get_keys_as_array(longer, NULL);
    for (char **name = (char **)names; *name; name++) {
        for (const char *slash = *name; (slash = strchr(slash, '/')); slash++) {
            if (!g_hash_table_contains(shorter, slash + 1))
                continue;
            char *prefix = g_strndup(*name, slash + 1 - *name);
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, prefix));
            g_hash_table_replace(counts, prefix, GUINT_TO_POINTER(count + 1));
            break;
        }
    }
    return counts;
}

/* The leading folders that explain more names than any others, or NULL. Those that the shorter
 * names have too explain nothing: distributed/test_utils is not test_utils. */
static char *find_prefix(GHashTable *longer, GHashTable *shorter)
{
    g_autoptr(GHashTable) counts = count_prefixes(longer, shorter);
    char *best = NULL;
    guint most = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, counts);
    for (void *prefix, *count; g_hash_table_iter_next(&iterator, &prefix, &count);) {
        if (GPOINTER_TO_UINT(count) >= most)
            best = GPOINTER_TO_UINT(count) > most ? prefix : NULL;
        most = MAX(most, GPOINTER_TO_UINT(count));
    }
    return best && !g_hash_table_find(shorter, has_prefix, best) ? g_strdup(best) : NULL;
}

static void rename_suites(Run *run, const char *dropped, const char *added)
{
    g_auto(GStrv) names = g_new0(char *, run->n_suites + 1);
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const char *name = run->suites[i].name;
        bool changes = g_str_has_prefix(name, dropped) && !*run->suites[i].spec->variant;
        names[i] = changes ? g_strconcat(added, name + strlen(dropped), NULL) : g_strdup(name);
        if (changes && run_find_suite(run, names[i]))
            return;
    }
    for (uint32_t i = 0; i < run->n_suites; i++)
        fold_rename_suite(run, i, names[i]);
    MESSAGE_APPEND(run->plan, warnings,
                   g_strdup_printf("The log's suite %sNAME is taken for %sNAME", dropped, added));
}

void align_suites(Run *run, const Tf__Plan *tree)
{
    if (run->knows.tests)
        return;
    g_autoptr(GHashTable) logged = own_names(run->plan);
    g_autoptr(GHashTable) found = own_names(tree);
    if (g_hash_table_find(logged, is_in, found))
        return;
    g_autofree char *dropped = find_prefix(logged, found);
    g_autofree char *added =
        dropped || run->plan->conventions->full_names ? NULL : find_prefix(found, logged);
    if (dropped || added)
        rename_suites(run, dropped ? dropped : "", added ? added : "");
}
