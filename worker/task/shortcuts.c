#include "worker/task/shortcuts.h"

#include "proto/outcome.h"

struct Shortcuts {
    uint32_t possible; /* Where the reference does the same, it is no shortcut. */
    LeftOutFn is_left_out;
    void *data;

    /* The rest is of the current process. */
    uint32_t common;
    uint32_t earned;   /* By the tests that it has run, for all that follow. */
    uint32_t next;     /* The index after that of its last test; zero before the first. */
    GHashTable *begun; /* The shortcuts of each test that has begun and not ended, by index. */
};

Shortcuts *shortcuts_new(const Tf__Suite *suite, LeftOutFn is_left_out, void *data)
{
    Shortcuts *shortcuts = g_new(Shortcuts, 1);
    *shortcuts = (Shortcuts){.possible = UINT32_MAX,
                             .is_left_out = is_left_out,
                             .data = data,
                             .begun = g_hash_table_new(NULL, NULL)};
    if (suite->runs_on_load) /* The project's own runner ran them. */
        shortcuts->possible = 0;
    else if (suite->process_per_test)
        shortcuts->possible = SHORTCUTS_OF_PROCESS;
    return shortcuts;
}

void shortcuts_free(Shortcuts *shortcuts)
{
    g_hash_table_unref(shortcuts->begun);
    g_free(shortcuts);
}

void shortcuts_start_process(Shortcuts *shortcuts)
{
    shortcuts->common = shortcuts->earned = shortcuts->next = 0;
    g_hash_table_remove_all(shortcuts->begun);
}

void shortcuts_set_common(Shortcuts *shortcuts, uint32_t common)
{
    shortcuts->common = common;
}

uint32_t shortcuts_common(const Shortcuts *shortcuts)
{
    return shortcuts->common;
}

static bool comes_next(const Shortcuts *shortcuts, uint32_t index)
{
    uint32_t next = shortcuts->next;
    while (next < index && shortcuts->is_left_out(next, shortcuts->data))
        next++;
    return next == index;
}

void shortcuts_begin_test(Shortcuts *shortcuts, uint32_t index)
{
    if (!comes_next(shortcuts, index))
        shortcuts->earned |= TF__SHORTCUT__SPLIT | (shortcuts->next ? TF__SHORTCUT__REORDERED : 0);
    shortcuts->next = index + 1;
    uint32_t taken = (shortcuts->common | shortcuts->earned) & shortcuts->possible;
    g_hash_table_insert(shortcuts->begun, GUINT_TO_POINTER(index), GUINT_TO_POINTER(taken));
}

uint32_t shortcuts_end_test(Shortcuts *shortcuts, uint32_t index, bool failed)
{
    void *key = GUINT_TO_POINTER(index);
    if (!g_hash_table_contains(shortcuts->begun, key)) {
        if (shortcuts->is_left_out(index, shortcuts->data))
            return 0;
        shortcuts_begin_test(shortcuts, index);
    }
    uint32_t taken = GPOINTER_TO_UINT(g_hash_table_lookup(shortcuts->begun, key));
    g_hash_table_remove(shortcuts->begun, key);
    if (failed)
        shortcuts->earned |= TF__SHORTCUT__CASCADE;
    return taken;
}
