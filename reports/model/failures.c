#include "reports/model/failures.h"

GPtrArray *failures_at_exit(const RunSuite *suite, const RunAttempt *last)
{
    GPtrArray *faults = g_ptr_array_new();
    g_autoptr(GHashTable) blamed = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; last && i < suite->n_listed; i++)
        if (suite->tests[i].fails && *suite->tests[i].decisive->message)
            g_hash_table_add(blamed, (void *)suite->tests[i].decisive->message);
    for (const RunAttempt *fault = last; fault; fault = fault->previous)
        if (outcome_fails(fault->outcome, fault->strict) &&
            !g_hash_table_contains(blamed, fault->message))
            g_ptr_array_add(faults, (void *)fault);
    return faults;
}

GPtrArray *failures_of_test(const RunSuite *suite, const RunTest *test)
{
    if (test >= suite->tests + suite->n_listed && g_str_equal(test->name, EXIT_TEST_NAME))
        return failures_at_exit(suite, test->last);
    GPtrArray *attempts = g_ptr_array_new();
    g_ptr_array_add(attempts, (void *)test->decisive);
    return attempts;
}

Failure failures_describe(const Run *run, const RunTest *test, const RunAttempt *attempt)
{
    return (Failure){
        .test = test->name,
        .outcome = attempt->outcome,
        .count = attempt->failures,
        .message = attempt->message,
        .gist = attempt->gist,
        .from_log = !run->knows.tests && attempt->source == 0,
    };
}

static const char *node_of(const RunAttempt *attempt)
{
    return attempt && attempt->task ? attempt->task->node : NULL;
}

const Tf__KnownFailure *failures_find_entry(KnownIndex *index, const Run *run,
                                            const RunSuite *suite, const RunTest *test,
                                            const RunAttempt *attempt)
{
    Failure failure = failures_describe(run, test, attempt);
    return known_index_find(index, suite->name, test->name, node_of(attempt), &failure);
}

void failures_mark_known(KnownIndex *index, const Run *run, const RunSuite *suite, RunTest *test)
{
    const Tf__KnownFailure *listing =
        known_index_find(index, suite->name, test->name, node_of(test->decisive), NULL);
    test->known = listing;
    test->known_otherwise = NULL;
    if (!listing || (!test->fails && test->outcome != TF__OUTCOME__SKIPPED))
        return;

    g_autoptr(GPtrArray) attempts = failures_of_test(suite, test);
    for (guint i = attempts->len; i-- > 0;) {
        const RunAttempt *attempt = attempts->pdata[i];
        test->known = failures_find_entry(index, run, suite, test, attempt);
        if (!test->known) {
            test->known_otherwise = listing;
            test->decisive = attempt;
            test->outcome = attempt->outcome;
            return;
        }
    }
}

char *failures_why_not_known(const Run *run, const RunTest *test)
{
    if (!test->known_otherwise)
        return NULL;
    Failure failure = failures_describe(run, test, test->decisive);
    g_autofree char *contrast = failure_contrast(test->known_otherwise, &failure);
    return g_strconcat("known only as ", contrast, NULL);
}
