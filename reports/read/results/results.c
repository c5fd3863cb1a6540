#include "reports/read/results/results.h"

#include "proto/util/address.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"

#include <string.h>

/* run_test.py tries a test nine times. A log that repeats itself must not grow the results. */
enum { MAX_ATTEMPTS = 32, MAX_NOTICES = 50, MAX_FACTS = 10000, MAX_FACT_BYTES = 2048 };

static void test_free(void *data)
{
    ResultTest *test = data;
    g_slist_free_full(test->attempts, message_free);
    g_free(test);
}

static void suite_free(void *data)
{
    ResultSuite *suite = data;
    g_ptr_array_set_free_func(suite->tests, test_free);
    g_ptr_array_unref(suite->tests);
    g_hash_table_unref(suite->by_name);
    g_free(suite->name);
    g_free(suite->reason);
    g_free(suite->interrupted);
    g_free(suite->load_error);
    g_free(suite);
}

Results *results_new(void)
{
    Results *results = g_new0(Results, 1);
    results->suites = g_ptr_array_new_with_free_func(suite_free);
    results->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    results->environment = message_new(&tf__environment__descriptor);
    results->fact_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    results->notices = g_ptr_array_new_with_free_func(g_free);
    return results;
}

void results_free(Results *results)
{
    g_ptr_array_unref(results->suites);
    g_hash_table_unref(results->by_name);
    message_free(results->environment);
    g_hash_table_unref(results->fact_keys);
    g_ptr_array_unref(results->notices);
    g_free(results->partial);
    g_free(results);
}

/* Returns the name as a live run would have it: capped, valid and without addresses. If that
 * takes a copy, the caller frees *copy. */
static const char *fit_name(const char *name, char **copy)
{
    if (strstr(name, "0x")) {
        g_autofree char *masked = address_mask(name);
        return *copy = text_cap(masked, LIMIT_NAME_BYTES);
    }
    if (strlen(name) <= LIMIT_NAME_BYTES && g_utf8_validate(name, -1, NULL))
        return name;
    *copy = text_cap(name, LIMIT_NAME_BYTES);
    return *copy;
}

ResultSuite *results_find(const Results *results, const char *name)
{
    g_autofree char *copy = NULL;
    return g_hash_table_lookup(results->by_name, fit_name(name, &copy));
}

ResultSuite *results_suite(Results *results, const char *name)
{
    g_autofree char *copy = NULL;
    name = fit_name(name, &copy);
    ResultSuite *suite = g_hash_table_lookup(results->by_name, name);
    if (suite)
        return suite;
    suite = g_new0(ResultSuite, 1);
    suite->name = g_strdup(name);
    suite->tests = g_ptr_array_new();
    suite->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_ptr_array_add(results->suites, suite);
    g_hash_table_insert(results->by_name, suite->name, suite);
    return suite;
}

void results_move_to_end(Results *results, ResultSuite *suite)
{
    void **suites = results->suites->pdata;
    guint last = results->suites->len - 1, index = last;
    while (suites[index] != suite)
        index--;
    memmove(suites + index, suites + index + 1, (last - index) * sizeof *suites);
    suites[last] = suite;
}

bool results_has_tests(const Results *results)
{
    for (guint i = 0; i < results->suites->len; i++) {
        const ResultSuite *suite = results->suites->pdata[i];
        if (suite->failed || result_suite_size(suite) > 0)
            return true;
    }
    return counts_total(&results->stated) > 0;
}

void results_add_fact(Results *results, const char *key, const char *value)
{
    if (results->environment->n_facts >= MAX_FACTS ||
        !g_hash_table_add(results->fact_keys, g_strdup(key)))
        return;
    g_autofree char *capped = text_cap(value, MAX_FACT_BYTES);
    MESSAGE_APPEND(results->environment, facts, fact_new(key, capped));
}

static char *G_GNUC_PRINTF(1, 0) sentence(const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return text_cap(text, LIMIT_MESSAGE_BYTES);
}

void results_add_notice(Results *results, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = sentence(format, arguments);
    va_end(arguments);
    if (results->notices->len < MAX_NOTICES &&
        !g_ptr_array_find_with_equal_func(results->notices, text, g_str_equal, NULL))
        g_ptr_array_add(results->notices, g_steal_pointer(&text));
}

void results_set_partial(Results *results, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!results->partial)
        results->partial = sentence(format, arguments);
    va_end(arguments);
}

/* Whether two readings seem to be of the same tests, rather than of two shards. */
static bool overlaps(const ResultSuite *suite, const ResultSuite *other)
{
    bool all_named = counts_total(&suite->unnamed) + counts_total(&other->unnamed) == 0;
    return result_suite_shares_test(suite, other) ||
           (!all_named && result_suite_size(suite) == result_suite_size(other));
}

void results_merge(Results *into, Results *from, MergeRule rule)
{
    for (guint i = 0; i < from->suites->len; i++) {
        ResultSuite *suite = from->suites->pdata[i];
        bool is_new = !results_find(into, suite->name);
        ResultSuite *target = results_suite(into, suite->name);
        target->unstarted |= is_new;
        result_suite_merge(target, suite, rule, overlaps(target, suite));
    }
    for (size_t i = 0; i < from->environment->n_facts; i++)
        results_add_fact(into, from->environment->facts[i]->key,
                         from->environment->facts[i]->value);
    for (guint i = 0; i < from->notices->len; i++)
        results_add_notice(into, "%s", (const char *)from->notices->pdata[i]);
    if (from->partial)
        results_set_partial(into, "%s", from->partial);
    if (counts_total(&from->stated) > counts_total(&into->stated))
        into->stated = from->stated;
    into->pytorch |= from->pytorch;
}

ResultTest *result_suite_find(const ResultSuite *suite, const char *name)
{
    g_autofree char *copy = NULL;
    return g_hash_table_lookup(suite->by_name, fit_name(name, &copy));
}

static void insert_test(ResultSuite *suite, ResultTest *test)
{
    g_ptr_array_add(suite->tests, test);
    g_hash_table_insert(suite->by_name, test->name, test);
    suite->named.of[result_test_attempt(test)->outcome]++;
}

ResultTest *result_suite_test(ResultSuite *suite, const char *name)
{
    g_autofree char *copy = NULL;
    name = fit_name(name, &copy);
    ResultTest *test = g_hash_table_lookup(suite->by_name, name);
    if (test)
        return test;
    size_t bytes = strlen(name) + 1;
    test = g_malloc0(sizeof(ResultTest) + bytes);
    memcpy(test->name, name, bytes);
    test->attempts = g_slist_prepend(NULL, attempt_new(TF__OUTCOME__NOT_RUN));
    insert_test(suite, test);
    return test;
}

Tf__Attempt *result_suite_judge(ResultSuite *suite, ResultTest *test, Tf__Outcome outcome)
{
    Tf__Attempt *attempt = result_test_attempt(test);
    suite->named.of[attempt->outcome]--;
    suite->named.of[outcome]++;
    attempt->outcome = outcome;
    return attempt;
}

static bool supersedes(const Tf__Attempt *new, const Tf__Attempt *old, MergeRule rule)
{
    if (attempt_is_undecided(new))
        return old->outcome == TF__OUTCOME__NOT_RUN;
    if (attempt_is_undecided(old) || old->outcome == TF__OUTCOME__SKIPPED)
        return true;
    if (new->outcome == TF__OUTCOME__SKIPPED)
        return false;
    if (rule == MERGE_ANY_PASS)
        return attempt_fails(old) && !attempt_fails(new);
    return rule == MERGE_RETRY || (attempt_fails(new) && !attempt_fails(old));
}

/* Only attempts that failed are kept beside the decisive one. */
void result_suite_add(ResultSuite *suite, ResultTest *test, Tf__Attempt *attempt, MergeRule rule)
{
    Tf__Attempt *other = attempt;
    if (supersedes(attempt, result_test_attempt(test), rule)) {
        other = test->attempts->data;
        test->attempts->data = attempt;
        suite->named.of[other->outcome]--;
        suite->named.of[attempt->outcome]++;
    }
    if (attempt_fails(other) && rule != MERGE_ANY_FAILURE &&
        g_slist_length(test->attempts) < MAX_ATTEMPTS)
        test->attempts = g_slist_insert(test->attempts, other, 1);
    else
        message_free(other);
}

/* Empties the suite of named tests, and returns them. */
static GPtrArray *take_tests(ResultSuite *suite)
{
    GPtrArray *tests = suite->tests;
    suite->tests = g_ptr_array_new();
    g_hash_table_remove_all(suite->by_name);
    suite->named = (Counts){0};
    return tests;
}

void result_suite_drop_undecided(ResultSuite *suite)
{
    g_autoptr(GPtrArray) tests = take_tests(suite);
    for (guint i = 0; i < tests->len; i++) {
        if (attempt_is_undecided(result_test_attempt(tests->pdata[i])))
            test_free(tests->pdata[i]);
        else
            insert_test(suite, tests->pdata[i]);
    }
}

Counts result_suite_counts(const ResultSuite *suite)
{
    Counts counts = suite->named;
    counts_add(&counts, &suite->unnamed);
    return counts;
}

uint32_t result_suite_size(const ResultSuite *suite)
{
    return counts_total(&suite->named) + counts_total(&suite->unnamed);
}

bool result_suite_has_failure(const ResultSuite *suite)
{
    Counts counts = result_suite_counts(suite);
    bool has_xpass = counts.of[TF__OUTCOME__XPASSED] > 0;
    if (counts_failing(&counts) > 0 || (has_xpass && suite->strict))
        return true;
    for (guint i = 0; has_xpass && i < suite->tests->len; i++)
        if (attempt_fails(result_test_attempt(suite->tests->pdata[i])))
            return true;
    return false;
}

bool result_suite_shares_test(const ResultSuite *suite, const ResultSuite *other)
{
    for (guint i = 0; i < other->tests->len; i++)
        if (result_suite_find(suite, ((ResultTest *)other->tests->pdata[i])->name))
            return true;
    return false;
}

static void merge_tests(ResultSuite *into, ResultSuite *from, MergeRule rule)
{
    g_autoptr(GPtrArray) tests = take_tests(from);
    for (guint i = 0; i < tests->len; i++) {
        ResultTest *test = tests->pdata[i];
        ResultTest *known = g_hash_table_lookup(into->by_name, test->name);
        if (!known) {
            insert_test(into, test);
            continue;
        }
        /* A failure that a retry has cleared must not outweigh a pass elsewhere. */
        bool decisive_only = rule == MERGE_ANY_FAILURE;
        test->attempts = g_slist_reverse(test->attempts);
        for (GSList *link = test->attempts; link; link = link->next)
            if (!link->next || !decisive_only)
                result_suite_add(into, known, g_steal_pointer(&link->data), rule);
        test_free(test);
    }
}

static void take_text(char **into, char **from)
{
    if (*from) {
        g_free(*into);
        *into = g_steal_pointer(from);
    }
}

void result_suite_merge(ResultSuite *into, ResultSuite *from, MergeRule rule, bool overlap)
{
    Counts before = result_suite_counts(into), other = result_suite_counts(from);
    merge_tests(into, from, rule);
    if (overlap) {
        for (int i = 0; i < OUTCOME_COUNT; i++) {
            uint32_t most = MAX(before.of[i], other.of[i]);
            if (into->unnamed.of[i] + from->unnamed.of[i] > 0)
                into->unnamed.of[i] = most - MIN(most, into->named.of[i]);
        }
        uint32_t size = MAX(counts_total(&before), counts_total(&other));
        uint32_t now = result_suite_size(into);
        counts_trim(&into->unnamed, now - MIN(now, size));
        into->unnamed.of[TF__OUTCOME__UNKNOWN] += size - MIN(now, size);
        into->duration_us = MAX(into->duration_us, from->duration_us);
    } else {
        counts_add(&into->unnamed, &from->unnamed);
        into->duration_us += from->duration_us;
    }
    from->unnamed = (Counts){0};
    from->duration_us = 0;

    into->unstarted &= from->unstarted;
    into->failed |= from->failed;
    into->cut_short |= from->cut_short;
    into->broken_off |= from->broken_off;
    into->strict |= from->strict;
    take_text(&into->reason, &from->reason);
    take_text(&into->interrupted, &from->interrupted);
    take_text(&into->load_error, &from->load_error);
}
