#include "runner/coordinator/list_change.h"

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

ListChange list_change_find(const Run *run, const RunSuite *suite, const Tf__TestList *loaded)
{
    ListChange change = {.more = message_new(&tf__test_list__descriptor),
                         .replaced = g_hash_table_new(NULL, NULL)};
    g_autoptr(GHashTable) balances = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree bool *kept = g_new0(bool, suite->n_tests);
    g_autofree bool *alone = g_new0(bool, loaded->n_names);
    for (size_t i = 0; i < loaded->n_alone; i++)
        alone[loaded->alone[i]] = true;

    for (size_t i = 0; i < loaded->n_names; i++) {
        const RunTest *test = run_find_test(run, suite, loaded->names[i]);
        if (test) {
            kept[test - suite->tests] = true;
            continue;
        }
        add_to_balance(balances, loaded->names[i], 1);
        if (!change.n_appeared++)
            change.example = loaded->names[i];
    }
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        if (kept[i])
            continue;
        add_to_balance(balances, suite->tests[i].name, -1);
        if (!change.n_vanished++ && !change.example)
            change.example = suite->tests[i].name;
    }

    for (size_t i = 0; i < loaded->n_names; i++) {
        const char *name = loaded->names[i];
        if (run_find_test(run, suite, name) || is_renamed(balances, name) ||
            list_change_is_stand_in(name))
            continue;
        if (alone[i])
            MESSAGE_APPEND(change.more, alone, (uint32_t)change.more->n_names);
        MESSAGE_APPEND(change.more, names, g_strdup(name));
    }
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        const char *name = suite->tests[i].name;
        if (!kept[i] && (is_renamed(balances, name) || list_change_is_stand_in(name)))
            g_hash_table_add(change.replaced, GUINT_TO_POINTER(i));
    }
    return change;
}

void list_change_clear(ListChange *change)
{
    message_free(change->more);
    g_clear_pointer(&change->replaced, g_hash_table_unref);
}
