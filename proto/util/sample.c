#include "proto/util/sample.h"

#include "proto/util/text.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

enum { MD5_BYTES = 16 };

typedef struct {
    size_t turn; /* How many tests of its class are chosen before it. */
    guint8 class_hash[MD5_BYTES], name_hash[MD5_BYTES];
    size_t index;
} SampleTicket;

static void hash_into(guint8 *digest, GChecksum *md5, const char *text, size_t length)
{
    g_checksum_reset(md5);
    g_checksum_update(md5, (const guchar *)text, (gssize)length);
    g_checksum_get_digest(md5, digest, &(gsize){MD5_BYTES});
}

static int compare_tickets(const void *left, const void *right)
{
    const SampleTicket *a = left, *b = right;
    if (a->turn != b->turn)
        return a->turn < b->turn ? -1 : 1;
    int order = memcmp(a->class_hash, b->class_hash, MD5_BYTES);
    return order ? order : memcmp(a->name_hash, b->name_hash, MD5_BYTES);
}

bool *sample_choose(char *const *names, size_t count, size_t size)
{
    if (count == 0)
        return NULL;
    g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5);
    g_autofree SampleTicket *tickets = g_new0(SampleTicket, count);
    for (size_t i = 0; i < count; i++) {
        tickets[i].index = i;
        hash_into(tickets[i].class_hash, md5, names[i], text_class_length(names[i]));
        hash_into(tickets[i].name_hash, md5, names[i], strlen(names[i]));
    }

    /* While all turns are zero, sorting puts the tests of a class together. */
    qsort(tickets, count, sizeof *tickets, compare_tickets);
    for (size_t i = 1; i < count; i++)
        if (memcmp(tickets[i].class_hash, tickets[i - 1].class_hash, MD5_BYTES) == 0)
            tickets[i].turn = tickets[i - 1].turn + 1;
    qsort(tickets, count, sizeof *tickets, compare_tickets);

    bool *chosen = g_new0(bool, count);
    for (size_t i = 0; i < MIN(size, count); i++)
        chosen[tickets[i].index] = true;
    return chosen;
}
