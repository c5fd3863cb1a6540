#include "worker/task/match.h"

static const uint64_t WHOLE = UINT64_MAX, COARSE = UINT64_MAX << 32, NO_BITS = 0;

typedef enum { BY_NAME, BY_FAMILY, BY_VALUE } MatchScope;

typedef struct {
    const Tf__TestList *wanted, *collected;
    Match *matches;
    bool *taken;       /* By collected test. */
    GHashTable *names; /* Of the collected tests. */
    size_t n_left;     /* Wanted tests without a match. */
} Matching;

uint64_t match_fingerprint(const Tf__TestList *list, size_t test)
{
    return test < list->n_fingerprints ? list->fingerprints[test] : 0;
}

/* Returns what two tests must have in common to be matched. The caller frees it. */
static char *key_of(const Tf__TestList *list, size_t test, MatchScope scope, uint64_t bits)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%" G_GINT64_MODIFIER "x ", match_fingerprint(list, test) & bits);
    for (const char *at = scope == BY_VALUE ? "" : list->names[test]; *at; at++) {
        bool is_number = g_ascii_isdigit(*at) || *at == '#';
        if (scope == BY_NAME || !is_number)
            g_string_append_c(key, *at);
    }
    return g_string_free(key, false);
}

/* Maps each key to a GQueue of the collected tests that have it, and are not taken. */
static GHashTable *group_free_tests(const Matching *matching, MatchScope scope, uint64_t bits)
{
    GHashTable *groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    for (size_t test = 0; matching->n_left && test < matching->collected->n_names; test++) {
        if (matching->taken[test])
            continue;
        g_autofree char *key = key_of(matching->collected, test, scope, bits);
        GQueue *group = g_hash_table_lookup(groups, key);
        if (!group)
            g_hash_table_insert(groups, g_steal_pointer(&key), group = g_queue_new());
        g_queue_push_tail(group, GSIZE_TO_POINTER(test));
    }
    return groups;
}

static GQueue *find_group(GHashTable *groups, const Tf__TestList *list, size_t test,
                          MatchScope scope, uint64_t bits)
{
    g_autofree char *key = key_of(list, test, scope, bits);
    return g_hash_table_lookup(groups, key);
}

static void take(Matching *matching, size_t index, size_t test)
{
    matching->matches[index].test = (uint32_t)test;
    matching->taken[test] = true;
    matching->n_left--;
}

/* Whether a wanted test may be looked for under other names. If its own name is gone, it has
 * vanished, unless it has only been given other numbers. */
static bool may_have_moved(const Matching *matching, size_t index, MatchScope scope, uint64_t bits)
{
    return match_fingerprint(matching->wanted, index) &&
           ((scope == BY_FAMILY && bits == WHOLE) ||
            g_hash_table_contains(matching->names, matching->wanted->names[index]));
}

static void match_by(Matching *matching, MatchScope scope, uint64_t bits)
{
    g_autoptr(GHashTable) groups = group_free_tests(matching, scope, bits);
    for (size_t index = 0; matching->n_left && index < matching->wanted->n_names; index++) {
        if (matching->matches[index].test != MATCH_NONE ||
            (scope != BY_NAME && !may_have_moved(matching, index, scope, bits)))
            continue;
        GQueue *group = find_group(groups, matching->wanted, index, scope, bits);
        if (group && group->length)
            take(matching, index, GPOINTER_TO_SIZE(g_queue_pop_head(group)));
    }
}

/* Matches by only some bits of the fingerprints. That is certain only if a test has no rival. */
static void match_loosely(Matching *matching, uint64_t bits)
{
    g_autoptr(GHashTable) families = group_free_tests(matching, BY_FAMILY, bits);
    for (size_t index = 0; index < matching->wanted->n_names; index++) {
        if (matching->matches[index].test != MATCH_NONE ||
            !match_fingerprint(matching->wanted, index))
            continue;
        const GQueue *rivals = find_group(families, matching->wanted, index, BY_FAMILY, bits);
        matching->matches[index].is_guess = rivals && rivals->length > 1;
    }
    match_by(matching, BY_NAME, bits);
    match_by(matching, BY_FAMILY, bits);
}

/* Nearly all tests are matched here, so this makes no keys. */
static void match_unchanged(Matching *matching)
{
    for (size_t index = 0; index < matching->wanted->n_names; index++) {
        void *place = NULL;
        bool is_collected = g_hash_table_lookup_extended(
            matching->names, matching->wanted->names[index], NULL, &place);
        size_t test = GPOINTER_TO_SIZE(place);
        uint64_t fingerprint = match_fingerprint(matching->wanted, index);
        matching->matches[index].test = MATCH_NONE;
        if (is_collected && !matching->taken[test] &&
            (!fingerprint || fingerprint == match_fingerprint(matching->collected, test)))
            take(matching, index, test);
    }
}

Match *match_lists(const Tf__TestList *wanted, const Tf__TestList *collected)
{
    g_autofree bool *taken = g_new0(bool, collected->n_names + 1);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t test = 0; test < collected->n_names; test++)
        g_hash_table_insert(names, collected->names[test], GSIZE_TO_POINTER(test));
    Match *matches = g_new0(Match, wanted->n_names);
    Matching matching = {wanted, collected, matches, taken, names, wanted->n_names};

    match_unchanged(&matching);
    match_by(&matching, BY_FAMILY, WHOLE);
    match_by(&matching, BY_VALUE, WHOLE);
    match_loosely(&matching, COARSE);
    match_loosely(&matching, NO_BITS);
    for (size_t index = 0; index < wanted->n_names; index++)
        matches[index].is_guess &= matches[index].test != MATCH_NONE;
    return matches;
}
