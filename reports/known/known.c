/* known.c - which entry covers which test. known_file.c reads and writes the entries. */
#include "reports/known/known.h"

#include "proto/util/text.h"

#include <string.h>

/* Trying thousands of globs on every test would take minutes. So each glob is filed under the
 * rarest piece of its literal text, and is tried only on names that contain that piece. */
enum { PIECE_BYTES = 4, BUCKET_BITS = 16, BUCKETS = 1 << BUCKET_BITS, NO_PIECE = BUCKETS };

typedef struct Rule {
    const Tf__KnownFailure *entry;
    char *pattern;      /* Of the whole name, SUITE::TEST. */
    GPatternSpec *glob; /* NULL for a plain name. */
    struct Rule *next;  /* With the same name, or in the same bucket; later in the file. */
} Rule;

struct KnownIndex {
    const Run *run;
    Rule *rules;
    size_t n_rules;
    GHashTable *by_name;
    Rule **buckets; /* NULL if there is no glob. */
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
    for (Rule *rule = index->rules; rule < index->rules + index->n_rules; rule++)
        for (const char *at = rule->pattern; rule->glob && (at = next_piece(at)); at++)
            uses[bucket_of(at)]++;

    index->buckets = g_new0(Rule *, BUCKETS + 1);
    for (size_t i = index->n_rules; i-- > 0;) {
        Rule *rule = &index->rules[i];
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

KnownIndex *known_index_new(const Run *run)
{
    KnownIndex *index = g_new0(KnownIndex, 1);
    index->run = run;
    index->n_rules = run->plan ? run->plan->settings->n_known_failures : 0;
    index->rules = g_new0(Rule, index->n_rules + 1);
    index->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    index->name = g_string_new(NULL);

    bool has_globs = false;
    for (size_t i = index->n_rules; i-- > 0;) {
        Rule *rule = &index->rules[i];
        const Tf__KnownFailure *entry = rule->entry = run->plan->settings->known_failures[i];
        rule->pattern = g_strconcat(entry->suite, *entry->test ? "::" : "", entry->test, NULL);
        if (!entry->exact && strpbrk(rule->pattern, "*?")) {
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
    return node && (!*entry->gpu || fact_has(node, "gpu.model", entry->gpu)) &&
           (!*entry->arch || fact_has(node, "gpu.arch", entry->arch) ||
            fact_has(node, "arch", entry->arch));
}

static bool condition_holds(const Run *run, const Tf__KnownFailure *entry, const char *node)
{
    if (!*entry->gpu && !*entry->arch)
        return true;
    if (node)
        return holds_on(entry, run_find_environment(run, node));
    for (guint i = 0; i < run->environments->len; i++)
        if (holds_on(entry, run->environments->pdata[i]))
            return true;
    return false;
}

/* The first rule of the chain that covers index->name and comes before `best`; else `best`. */
static const Rule *first_covering(const KnownIndex *index, const Rule *chain, const Rule *best,
                                  const char *node)
{
    for (const Rule *rule = chain; rule && (!best || rule < best); rule = rule->next)
        if ((!rule->glob || g_pattern_match_string(rule->glob, index->name->str)) &&
            condition_holds(index->run, rule->entry, node))
            return rule;
    return best;
}

const Tf__KnownFailure *known_index_find(KnownIndex *index, const char *suite, const char *test,
                                         const char *node)
{
    if (index->n_rules == 0 || strcmp(test, LOAD_TEST_NAME) == 0)
        return NULL;
    GString *name = g_string_assign(index->name, suite);
    g_string_append(g_string_append(name, "::"), test);

    const Rule *best =
        first_covering(index, g_hash_table_lookup(index->by_name, name->str), NULL, node);
    if (!best && index->buckets) {
        best = first_covering(index, index->buckets[NO_PIECE], NULL, node);
        for (size_t at = 0; at + PIECE_BYTES <= name->len; at++)
            best = first_covering(index, index->buckets[bucket_of(name->str + at)], best, node);
    }
    return best ? best->entry : NULL;
}

void known_mark(Run *run)
{
    g_autoptr(KnownIndex) index = known_index_new(run);
    for (uint32_t s = 0; s < run->n_suites; s++) {
        RunSuite *suite = &run->suites[s];
        for (uint32_t t = 0; t < suite->n_tests; t++) {
            RunTest *test = &suite->tests[t];
            const RunTask *task = test->decisive ? test->decisive->task : NULL;
            test->known =
                known_index_find(index, suite->name, test->name, task ? task->node : NULL);
        }
    }
}

bool known_now_passes(const RunTest *test)
{
    return test->known && test->outcome == TF__OUTCOME__PASSED && !test->flaky;
}

static bool is_stale(const Run *run, const Tf__KnownFailure *entry)
{
    const Tf__Settings *settings = run->plan->settings;
    const RunSuite *suite = run_find_suite(run, entry->suite);
    if (!suite)
        return !settings->n_include && !run->plan->n_excluded && !*run->plan->parent_path;
    return suite->state == SUITE_COUNTED && !suite->spec->n_only && !settings->n_framework_args &&
           !run_find_test(run, suite, entry->test);
}

GPtrArray *known_stale(const Run *run)
{
    GPtrArray *stale = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(KnownIndex) index = known_index_new(run);
    for (const Rule *rule = index->rules; rule < index->rules + index->n_rules; rule++)
        if (!rule->glob && is_stale(run, rule->entry))
            g_ptr_array_add(stale, g_strdup(rule->pattern));
    return stale;
}
