#include "runner/coordinator/list_change.h"

#include "worker/task/match.h"

#include <string.h>

bool list_change_is_stand_in(const char *name)
{
    return g_str_equal(name, MODULE_TEST_NAME);
}

/* A name without a "[" is a stem of its own, so it is never a renamed one. */
static char *stem_of(const char *name)
{
    return g_strndup(name, strcspn(name, "[") + 1);
}

/* `balances` holds, for each stem, the names that have appeared less those that have vanished. */
static void add_to_balance(GHashTable *balances, const char *name, int change)
{
    char *stem = stem_of(name);
    int balance = GPOINTER_TO_INT(g_hash_table_lookup(balances, stem));
    g_hash_table_insert(balances, stem, GINT_TO_POINTER(balance + change));
}

static bool is_renamed(GHashTable *balances, const char *name)
{
    g_autofree char *stem = stem_of(name);
    return !g_hash_table_lookup(balances, stem);
}

Tf__Rename *list_change_rename(const RunSuite *suite)
{
    Tf__Rename *rename = message_new(&tf__rename__descriptor);
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        const RunTest *test = &suite->tests[i];
        MESSAGE_APPEND(rename, names, g_strdup(test->name));
        MESSAGE_APPEND(rename, fingerprints, test->fingerprint);
        if (test->decisive && outcome_fails(test->decisive->outcome, test->decisive->strict))
            MESSAGE_APPEND(rename, failed, i);
    }
    return rename;
}

static Match *match_suite(const RunSuite *suite, const Tf__TestList *loaded)
{
    Tf__Rename *known = list_change_rename(suite);
    Tf__TestList wanted = TF__TEST_LIST__INIT;
    wanted.names = known->names;
    wanted.fingerprints = known->fingerprints;
    wanted.n_names = wanted.n_fingerprints = known->n_names;
    Match *matches = match_lists(&wanted, loaded);
    message_free(known);
    return matches;
}

static bool has_same_names(const RunSuite *suite, const Tf__TestList *loaded)
{
    bool same = suite->n_listed == loaded->n_names;
    for (uint32_t i = 0; same && i < suite->n_listed; i++)
        same = g_str_equal(suite->tests[i].name, loaded->names[i]);
    return same;
}

/* `kept` says which of the loaded tests the run has. */
static char *summarize(const RunSuite *suite, const Tf__TestList *loaded, const Match *matches,
                       const bool *kept)
{
    uint32_t n_appeared = 0, n_vanished = 0, n_guessed = 0;
    const char *changed = NULL, *guessed = NULL;
    for (size_t i = 0; i < loaded->n_names; i++)
        if (!kept[i] && !n_appeared++)
            changed = loaded->names[i];
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        if (matches[i].test == MATCH_NONE && !n_vanished++ && !changed)
            changed = suite->tests[i].name;
        if (matches[i].is_guess && !n_guessed++)
            guessed = suite->tests[i].name;
    }
    if (changed)
        return g_strdup_printf("%u appeared and %u vanished, such as %s", n_appeared, n_vanished,
                               changed);
    /* Another sample may have other values only because the two samples are chosen by name. */
    if (!guessed || suite->unsampled)
        return NULL;
    return g_strdup_printf("%u cannot be told apart by their parameters, such as %s", n_guessed,
                           guessed);
}

ListChange list_change_find(const Run *run, const RunSuite *suite, const Tf__TestList *loaded)
{
    ListChange change = {.more = message_new(&tf__test_list__descriptor),
                         .replaced = g_hash_table_new(NULL, NULL),
                         .is_harmless = has_same_names(suite, loaded)};
    g_autofree Match *matches = match_suite(suite, loaded);
    g_autoptr(GHashTable) balances = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree bool *kept = g_new0(bool, loaded->n_names + 1);
    g_autofree bool *alone = g_new0(bool, loaded->n_names + 1);
    for (size_t i = 0; i < loaded->n_alone; i++)
        alone[loaded->alone[i]] = true;

    for (uint32_t i = 0; i < suite->n_listed; i++) {
        if (matches[i].test == MATCH_NONE)
            add_to_balance(balances, suite->tests[i].name, -1);
        else
            kept[matches[i].test] = true;
        change.is_harmless &= matches[i].test != MATCH_NONE && !matches[i].is_guess;
    }
    for (size_t i = 0; i < loaded->n_names; i++)
        if (!kept[i])
            add_to_balance(balances, loaded->names[i], 1);
    change.summary = summarize(suite, loaded, matches, kept);

    for (size_t i = 0; i < loaded->n_names; i++) {
        const char *name = loaded->names[i];
        if (kept[i] || run_find_test(run, suite, name) || is_renamed(balances, name) ||
            list_change_is_stand_in(name))
            continue;
        if (alone[i])
            MESSAGE_APPEND(change.more, alone, (uint32_t)change.more->n_names);
        MESSAGE_APPEND(change.more, names, g_strdup(name));
        MESSAGE_APPEND(change.more, fingerprints, match_fingerprint(loaded, i));
    }
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        const char *name = suite->tests[i].name;
        if (matches[i].test == MATCH_NONE &&
            (is_renamed(balances, name) || list_change_is_stand_in(name)))
            g_hash_table_add(change.replaced, GUINT_TO_POINTER(i));
    }
    return change;
}

void list_change_clear(ListChange *change)
{
    g_free(change->summary);
    message_free(change->more);
    g_clear_pointer(&change->replaced, g_hash_table_unref);
}
