#include "worker/task/names.h"

#include "proto/outcome.h"
#include "proto/util/address.h"
#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"

#include <string.h>

enum { HASH_DIGITS = 16, NUMBER_ROOM_BYTES = 16 };

static char *settle(const char *raw)
{
    const size_t max_bytes = LIMIT_NAME_BYTES - NUMBER_ROOM_BYTES;
    g_autofree char *masked = strstr(raw, "0x") ? address_mask(raw) : NULL;
    g_autofree char *name = g_utf8_make_valid(masked ? masked : raw, -1);
    if (strlen(name) <= max_bytes)
        return g_steal_pointer(&name);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    const char *end = g_utf8_find_prev_char(name, name + max_bytes - HASH_DIGITS - strlen("..."));
    return g_strdup_printf("%.*s...%.*s", (int)(end - name), name, HASH_DIGITS, hash);
}

/* `seen` maps each name in use to the last number that a repeat of it got. */
static char *make_unique(char *name, GHashTable *seen)
{
    void *first, *last;
    if (g_hash_table_lookup_extended(seen, name, &first, &last)) {
        guint number = GPOINTER_TO_UINT(last);
        do {
            g_free(name);
            name = g_strdup_printf("%s#%u", (char *)first, ++number);
        } while (g_hash_table_contains(seen, name));
        g_hash_table_insert(seen, first, GUINT_TO_POINTER(number));
    }
    g_hash_table_insert(seen, name, GUINT_TO_POINTER(1));
    return name;
}

char **names_settle(char *const *raw, size_t count, GError **error)
{
    if (count > LIMIT_SUITE_TESTS) {
        fail(error, "the suite has %s tests, and the limit is %s", text_count(count).text,
             text_count(LIMIT_SUITE_TESTS).text);
        return NULL;
    }
    g_auto(GStrv) names = g_new0(char *, count + 1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(seen, LOAD_TEST_NAME, GUINT_TO_POINTER(1));
    g_hash_table_insert(seen, EXIT_TEST_NAME, GUINT_TO_POINTER(1));
    for (size_t i = 0, bytes = 0; i < count; i++) {
        names[i] = make_unique(settle(raw[i]), seen);
        bytes += strlen(names[i]);
        if (bytes > LIMIT_LIST_BYTES) {
            fail(error, "the names of the suite's tests take more than the limit of %d MiB",
                 LIMIT_LIST_BYTES >> 20);
            return NULL;
        }
    }
    return g_steal_pointer(&names);
}

char *names_hash(const Tf__TestList *list)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < list->n_names; i++)
        g_checksum_update(sum, (const guchar *)list->names[i], (gssize)strlen(list->names[i]) + 1);
    g_checksum_update(sum, (const guchar *)list->fingerprints,
                      (gssize)(list->n_fingerprints * sizeof *list->fingerprints));
    return g_strndup(g_checksum_get_string(sum), 2 * HASH_DIGITS);
}
