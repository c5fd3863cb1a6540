#include "runner/plan/places.h"

static Tf__Suite *copy_for(const Tf__Suite *suite, const char *node, const char *gpu)
{
    g_autofree char *place = g_strconcat(node, *gpu ? "-gpu" : "", gpu, NULL);
    Tf__Suite *copy = suite_variant(suite, place);
    Tf__Needs *needs = copy->needs;
    message_set(&needs->node, node);
    message_set(&needs->gpu, gpu);
    return copy;
}

/* Takes the suite over. Without any such place it stays as it is, and cannot run. */
static GPtrArray *copies_of(Tf__Suite *suite, const Tf__Settings *settings)
{
    GPtrArray *copies = g_ptr_array_new();
    bool by_gpu = g_str_equal(suite->each, "gpu");
    if (by_gpu) {
        suite->needs->no_gpu = false;
        suite->needs->gpus = 1;
        suite->needs->gpus_up_to = 0;
    }
    for (size_t i = 0; i < settings->n_places; i++) {
        const Tf__Place *place = settings->places[i];
        for (size_t gpu = 0; gpu < (by_gpu ? place->n_gpus : 1); gpu++)
            g_ptr_array_add(copies, copy_for(suite, place->node, by_gpu ? place->gpus[gpu] : ""));
    }
    if (copies->len > 0)
        message_free(suite);
    else
        g_ptr_array_add(copies, suite);
    return copies;
}

static bool is_near(const Tf__Needs *a, const Tf__Needs *b)
{
    return !*a->node || !*b->node ||
           (g_str_equal(a->node, b->node) && (!*a->gpu || !*b->gpu || g_str_equal(a->gpu, b->gpu)));
}

static void relink(const Tf__Suite *suite, char ***list, size_t *count, GHashTable *expanded)
{
    GPtrArray *names = g_ptr_array_new();
    for (size_t i = 0; i < *count; i++) {
        g_autofree char *name = (*list)[i];
        const GPtrArray *copies = g_hash_table_lookup(expanded, name);
        if (!copies)
            g_ptr_array_add(names, g_strdup(name));
        for (guint c = 0; copies && c < copies->len; c++)
            if (is_near(suite->needs, ((Tf__Suite *)copies->pdata[c])->needs))
                g_ptr_array_add(names, g_strdup(((Tf__Suite *)copies->pdata[c])->name));
    }
    g_free(*list);
    *count = names->len;
    *list = (char **)g_ptr_array_free(names, false);
}

void places_expand(Tf__Plan *plan)
{
    g_autoptr(GHashTable) expanded =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    size_t count = plan->n_suites;
    g_autofree Tf__Suite **suites = g_steal_pointer(&plan->suites);
    plan->n_suites = 0;
    for (size_t i = 0; i < count; i++) {
        if (!*suites[i]->each) {
            MESSAGE_APPEND(plan, suites, suites[i]);
            continue;
        }
        char *name = g_strdup(suites[i]->name);
        GPtrArray *copies = copies_of(suites[i], plan->settings);
        for (guint c = 0; c < copies->len; c++)
            MESSAGE_APPEND(plan, suites, copies->pdata[c]);
        g_hash_table_insert(expanded, name, copies);
    }
    for (size_t i = 0; g_hash_table_size(expanded) > 0 && i < plan->n_suites; i++) {
        Tf__Suite *suite = plan->suites[i];
        relink(suite, &suite->after, &suite->n_after, expanded);
        relink(suite, &suite->prerequisites, &suite->n_prerequisites, expanded);
        relink(suite, &suite->brings, &suite->n_brings, expanded);
    }
}
