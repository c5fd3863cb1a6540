/* records.c - the failures that the old run forgives, written down as `testfan known` would. */
#include "reports/compare/parts.h"

#include "reports/model/failures.h"

static void add_record(GPtrArray *records, const Failure *failure)
{
    Tf__KnownFailure *record = message_new(&tf__known_failure__descriptor);
    failure_record(failure, record);
    g_ptr_array_add(records, record);
}

GPtrArray *compare_record_test(const Run *old, const RunSuite *suite, const RunTest *test)
{
    GPtrArray *records = g_ptr_array_new_with_free_func(message_free);
    g_autoptr(GPtrArray) attempts = test->fails ? failures_of_test(suite, test) : NULL;
    for (guint i = 0; attempts && i < attempts->len; i++) {
        Failure failure = failures_describe(old, test, attempts->pdata[i]);
        add_record(records, &failure);
    }
    return records;
}

GPtrArray *compare_record_unnamed(const RunSuite *suite)
{
    Totals named = {0};
    for (uint32_t i = 0; i < suite->n_tests; i++)
        totals_add_test(&named, &suite->tests[i]);
    GPtrArray *records = g_ptr_array_new_with_free_func(message_free);
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        Failure failure = failure_without_cause("", (Tf__Outcome)outcome);
        if (outcome_fails(failure.outcome, true) && suite->totals.of[outcome] > named.of[outcome])
            add_record(records, &failure);
    }
    return records;
}

bool compare_records_cover(const GPtrArray *records, const Failure *failure)
{
    for (guint i = 0; records && i < records->len; i++)
        if (failure_covers(records->pdata[i], failure))
            return true;
    return false;
}
