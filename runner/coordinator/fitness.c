#include "runner/coordinator/fitness.h"

#include "proto/util/error.h"
#include "worker/adapters/adapters.h"

enum { DIFFERENCES_SHOWN = 3 };

typedef struct {
    GString *text;
    unsigned count;
} Differences;

static void note(Differences *differences, const char *key, const char *found, const char *expected)
{
    if (g_strcmp0(found, expected) != 0 && ++differences->count <= DIFFERENCES_SHOWN)
        g_string_append_printf(differences->text, "%s%s is %s, not %s",
                               differences->count > 1 ? "; " : "", key, found ? found : "absent",
                               expected ? expected : "absent");
}

char *fitness_difference(const Tf__Environment *found, const Tf__Environment *expected)
{
    Differences differences = {.text = g_string_new(NULL)};
    for (size_t i = 0; i < expected->n_facts; i++) {
        const Tf__Fact *fact = expected->facts[i];
        if (fact->identity)
            note(&differences, fact->key, fact_find(found->facts, found->n_facts, fact->key),
                 fact->value);
    }
    for (size_t i = 0; i < found->n_facts; i++) {
        const Tf__Fact *fact = found->facts[i];
        if (fact->identity && !fact_find(expected->facts, expected->n_facts, fact->key))
            note(&differences, fact->key, fact->value, NULL);
    }
    if (differences.count > DIFFERENCES_SHOWN)
        g_string_append_printf(differences.text, "; and %u more",
                               differences.count - DIFFERENCES_SHOWN);
    return g_string_free(differences.text, differences.count == 0);
}

char *fitness_problem(const Tf__Ready *ready, const Tf__Environment *reference)
{
    if (*ready->problem)
        return g_strdup(ready->problem);
    g_autofree char *difference = fitness_difference(ready->environment, reference);
    return difference ? g_strconcat("it has another build under test: ", difference, NULL) : NULL;
}

const Tf__Environment *fitness_reference(Ranks *ranks, const Tf__Plan *plan, GError **error)
{
    uint32_t probed = adapters_to_probe(plan);
    for (uint32_t i = 0; i < ranks_count(ranks); i++)
        ranks_order(ranks, i, ORDER(CHECK, check, probed));
    for (uint32_t i = 0; i < ranks_count(ranks); i++) {
        const RankReport *rank = ranks_get(ranks, i);
        while (!rank->ready && !rank->gone && !ranks_interruption(ranks))
            ranks_turn(ranks);
        if (ranks_interruption(ranks))
            return NULL;
        if (rank->ready && !*rank->ready->problem)
            return rank->ready->environment;
    }
    const RankReport *first = ranks_get(ranks, 0);
    fail(error, "%s", first->ready ? first->ready->problem : first->gone);
    return NULL;
}
