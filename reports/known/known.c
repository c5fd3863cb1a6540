/* known.c - which entry covers which test. file.c reads and writes the entries. */
#include "reports/known/known.h"

#include "proto/outcome.h"
#include "proto/util/text.h"

#include <string.h>

/* Trying thousands of globs on every test would take minutes. So each glob is filed under the
 * rarest piece of its literal text, and is tried only on names that contain that piece. */
enum { PIECE_BYTES = 4, BUCKET_BITS = 16, BUCKETS = 1 << BUCKET_BITS, NO_PIECE = BUCKETS };

typedef struct KnownRule {
    const Tf__KnownFailure *entry;
    char *pattern;          /* Of the whole name, SUITE::TEST. */
    GPatternSpec *glob;     /* NULL for a plain name. */
    struct KnownRule *next; /* With the same name, or in the same bucket; later in the file. */
} KnownRule;

struct KnownIndex {
    const GPtrArray *environments;
    KnownRule *rules;
    size_t n_rules;
    GHashTable *by_name;
    KnownRule **buckets; /* NULL if there is no glob. */
    GString *name;
};

static guint bucket_of(const char *piece)
{
    uint32_t bits;
    memcpy(&bits, piece, PIECE_BYTES);
    return bits * 2654435761U >> (32 - BUCKET_BITS);
}

/* The first piece at or after `text` that has no wildcard, or NULL. */
static const char *next_piece(const char *text)
{
    while (*text && strcspn(text, "*?") < PIECE_BYTES)
        text++;
    return *text ? text : NULL;
}

static void file_globs(KnownIndex *index)
{
    g_autofree guint *uses = g_new0(guint, BUCKETS);
    for (KnownRule *rule = index->rules; rule < index->rules + index->n_rules; rule++)
        for (const char *at = rule->pattern; rule->glob && (at = next_piece(at)); at++)
            uses[bucket_of(at)]++;

    index->buckets = g_new0(KnownRule *, BUCKETS + 1);
    for (size_t i = index->n_rules; i-- > 0;) {
        KnownRule *rule = &index->rules[i];
        if (!rule->glob)
            continue;
        guint rarest = NO_PIECE;
        for (const char *at = rule->pattern; (at = next_piece(at)); at++)
            if (rarest == NO_PIECE || uses[bucket_of(at)] <= uses[rarest])
                rarest = bucket_of(at);
        rule->next = index->buckets[rarest];
        index->buckets[rarest] = rule;
    }
}

bool known_is_glob(const Tf__KnownFailure *entry)
{
    return !entry->exact && (strpbrk(entry->suite, "*?") || strpbrk(entry->test, "*?"));
}

KnownIndex *known_index_new(const Tf__Settings *settings, const GPtrArray *environments)
{
    KnownIndex *index = g_new0(KnownIndex, 1);
    index->environments = environments;
    index->n_rules = settings->n_known_failures;
    index->rules = g_new0(KnownRule, index->n_rules + 1);
    index->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    index->name = g_string_new(NULL);

    bool has_globs = false;
    for (size_t i = index->n_rules; i-- > 0;) {
        KnownRule *rule = &index->rules[i];
        const Tf__KnownFailure *entry = rule->entry = settings->known_failures[i];
        rule->pattern = g_strconcat(entry->suite, *entry->test ? "::" : "", entry->test, NULL);
        if (known_is_glob(entry)) {
            rule->glob = g_pattern_spec_new(rule->pattern);
            has_globs = true;
        } else {
            rule->next = g_hash_table_lookup(index->by_name, rule->pattern);
            g_hash_table_insert(index->by_name, rule->pattern, rule);
        }
    }
    if (has_globs)
        file_globs(index);
    return index;
}

void known_index_free(KnownIndex *index)
{
    for (size_t i = 0; i < index->n_rules; i++) {
        g_free(index->rules[i].pattern);
        g_clear_pointer(&index->rules[i].glob, g_pattern_spec_free);
    }
    g_hash_table_unref(index->by_name);
    g_string_free(index->name, true);
    g_free(index->buckets);
    g_free(index->rules);
    g_free(index);
}

/* "a100" is in "NVIDIA A100-SXM4-80GB", and "A10" is not. A glob may match any part. */
static bool fact_has(const Tf__Environment *node, const char *key, const char *wanted)
{
    const char *value = fact_find(node->facts, node->n_facts, key);
    if (!value)
        return false;
    g_autofree char *text = g_ascii_strdown(value, -1);
    g_autofree char *words = g_ascii_strdown(wanted, -1);
    if (strpbrk(words, "*?")) {
        g_autofree char *anywhere = g_strconcat("*", words, "*", NULL);
        return text_matches(anywhere, text);
    }
    for (const char *at = text; (at = strstr(at, words)); at++)
        if ((at == text || !g_ascii_isalnum(at[-1])) && !g_ascii_isalnum(at[strlen(words)]))
            return true;
    return false;
}

static bool holds_on(const Tf__KnownFailure *entry, const Tf__Environment *node)
{
    return (!*entry->gpu || fact_has(node, "gpu.model", entry->gpu)) &&
           (!*entry->arch || fact_has(node, "gpu.arch", entry->arch) ||
            fact_has(node, "arch", entry->arch));
}

static bool condition_holds(const KnownIndex *index, const Tf__KnownFailure *entry,
                            const char *node)
{
    if (!*entry->gpu && !*entry->arch)
        return true;
    for (guint i = 0; i < index->environments->len; i++) {
        const Tf__Environment *environment = index->environments->pdata[i];
        if ((!node || strcmp(node, environment->node) == 0) && holds_on(entry, environment))
            return true;
    }
    return false;
}

/* The first rule of the chain that covers index->name and comes before `best`; else `best`. */
static const KnownRule *first_covering(const KnownIndex *index, const KnownRule *chain,
                                       const KnownRule *best, const char *node,
                                       const Failure *failure)
{
    for (const KnownRule *rule = chain; rule && (!best || rule < best); rule = rule->next)
        if ((!rule->glob || g_pattern_match_string(rule->glob, index->name->str)) &&
            condition_holds(index, rule->entry, node) &&
            (!failure || failure_covers(rule->entry, failure)))
            return rule;
    return best;
}

const Tf__KnownFailure *known_index_find(KnownIndex *index, const char *suite, const char *test,
                                         const char *node, const Failure *failure)
{
    if (index->n_rules == 0 || strcmp(test, LOAD_TEST_NAME) == 0)
        return NULL;
    GString *name = g_string_assign(index->name, suite);
    g_string_append(g_string_append(name, "::"), test);

    const KnownRule *best =
        first_covering(index, g_hash_table_lookup(index->by_name, name->str), NULL, node, failure);
    if (!best && index->buckets) {
        best = first_covering(index, index->buckets[NO_PIECE], NULL, node, failure);
        for (size_t at = 0; at + PIECE_BYTES <= name->len; at++)
            best = first_covering(index, index->buckets[bucket_of(name->str + at)], best, node,
                                  failure);
    }
    return best ? best->entry : NULL;
}
