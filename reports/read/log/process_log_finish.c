/* process_log_finish.c - squares the tests that a sitting names with those that it counts. */
#include "reports/read/log/process_log.h"

static ResultSuite *suite_at(const Sitting *sitting, guint index)
{
    return sitting->results->suites->pdata[index];
}

/* Takes from `counts` what the suite's named tests account for. */
static void deduct_named(Counts *counts, const ResultSuite *suite)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        const ResultTest *test = suite->tests->pdata[i];
        for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            counts->of[outcome] -= test->reported & 1U << outcome && counts->of[outcome] > 0;
    }
}

static Counts count_named(const Sitting *sitting)
{
    Counts named = {0};
    for (guint i = 0; i < sitting->results->suites->len; i++)
        counts_add(&named, &suite_at(sitting, i)->named);
    return named;
}

static uint32_t count_all(const Sitting *sitting)
{
    uint32_t count = 0;
    for (guint i = 0; i < sitting->results->suites->len; i++)
        count += result_suite_size(suite_at(sitting, i));
    return count;
}

static void change_outcomes(Sitting *sitting, Tf__Outcome from, Tf__Outcome to)
{
    for (guint i = 0; i < sitting->results->suites->len; i++) {
        ResultSuite *suite = suite_at(sitting, i);
        for (guint j = 0; j < suite->tests->len; j++)
            if (result_test_attempt(suite->tests->pdata[j])->outcome == from)
                result_suite_judge(suite, suite->tests->pdata[j], to);
    }
}

/* Until now a suite's `unnamed` has held its marks. They count if they agree with the whole. */
static bool use_marks_by_suite(Sitting *sitting, const Counts *stated)
{
    Counts marks = {0};
    for (guint i = 0; i < sitting->results->suites->len; i++)
        counts_add(&marks, &suite_at(sitting, i)->unnamed);
    bool agree = !sitting->mixed && counts_total(&marks) > 0 &&
                 counts_total(&marks) == counts_total(stated) &&
                 counts_failing(&marks) == counts_failing(stated);
    for (guint i = 0; i < sitting->results->suites->len; i++) {
        ResultSuite *suite = suite_at(sitting, i);
        if (agree)
            deduct_named(&suite->unnamed, suite);
        else
            suite->unnamed = (Counts){0};
    }
    return agree;
}

/* The outcomes that were counted, and that no named test has. */
static Counts find_missing(const Sitting *sitting, Counts missing)
{
    for (int i = 0; i < OUTCOME_COUNT; i++)
        missing.of[i] -= MIN(missing.of[i], sitting->repeats.of[i]);
    for (guint i = 0; i < sitting->results->suites->len; i++)
        deduct_named(&missing, suite_at(sitting, i));

    Counts named = count_named(sitting);
    named.of[TF__OUTCOME__NOT_RUN] = named.of[TF__OUTCOME__UNKNOWN] = 0;
    uint32_t size = sitting->size + sitting->fixtures;
    uint32_t room = size - MIN(size, counts_total(&named));

    /* Subtests are counted beyond the tests. Still, a failure is never dropped. */
    bool explained = counts_failing(&named) > 0 || counts_failing(&missing) == 0;
    if (sitting->size > 0 && room == 0 && explained)
        return (Counts){0};
    if (sitting->framework == FRAMEWORK_UNITTEST && sitting->closed) {
        counts_trim(&missing, counts_total(&missing) - MIN(room, counts_total(&missing)));
        counts_imply_passed(&missing, room);
    }
    return missing;
}

/* Tests whose outcome was drowned in their own output get it back if there is only one to give. */
static void place_missing(Sitting *sitting, Counts missing, ResultSuite *home)
{
    uint32_t total = counts_total(&missing);
    if (total == 0)
        return;
    for (int i = 0; i < OUTCOME_COUNT; i++) {
        if (missing.of[i] == total && count_named(sitting).of[TF__OUTCOME__UNKNOWN] == total) {
            change_outcomes(sitting, TF__OUTCOME__UNKNOWN, i);
            return;
        }
    }
    for (guint i = 0; i < sitting->results->suites->len; i++)
        result_suite_drop_undecided(suite_at(sitting, i));
    home->unnamed = missing;
}

static void note_interrupted(Sitting *sitting)
{
    const SittingTest *latest = sitting_latest(sitting);
    if (!latest || sitting->mixed)
        return;
    Tf__Attempt *attempt = result_test_attempt(latest->test);
    g_autofree char *noise = excerpt_take(&sitting->noise);
    if (attempt->outcome == TF__OUTCOME__UNKNOWN || attempt->outcome == TF__OUTCOME__CRASHED)
        attempt_set_output(attempt, noise);
    if (attempt->outcome == TF__OUTCOME__UNKNOWN)
        latest->suite->interrupted = g_strdup(latest->test->name);
    sitting->stopped |= attempt->outcome == TF__OUTCOME__CRASHED;
}

/* A test that passed and then failed its teardown or a subtest is counted under both. */
static void trim_double_counts(Sitting *sitting)
{
    uint32_t found = count_all(sitting), size = sitting->size + sitting->fixtures;
    uint32_t surplus = sitting->size > 0 ? found - MIN(found, size) : 0;
    Counts named = count_named(sitting);
    surplus = MIN(surplus, named.of[TF__OUTCOME__ERROR] + counts_total(&sitting->repeats));
    for (guint i = 0; i < sitting->results->suites->len; i++) {
        ResultSuite *suite = suite_at(sitting, i);
        uint32_t *passed = &suite->unnamed.of[TF__OUTCOME__PASSED];
        uint32_t most = *suite->name ? MIN(*passed, counts_failing(&suite->named)) : *passed;
        *passed -= MIN(surplus, most);
        surplus -= MIN(surplus, most);
    }
}

static void find_strict_xpasses(ResultSuite *suite)
{
    for (guint i = 0; i < suite->tests->len; i++)
        if (attempt_is_strict_xpass(result_test_attempt(suite->tests->pdata[i])))
            result_suite_judge(suite, suite->tests->pdata[i], TF__OUTCOME__XPASSED)->strict = true;
}

void sitting_finish(Sitting *sitting, bool one_suite)
{
    sitting_attach_details(sitting);
    note_interrupted(sitting);

    GPtrArray *suites = sitting->results->suites;
    bool shows_suites = one_suite || sitting->verbose || sitting->marked;
    ResultSuite *home = shows_suites && suites->len == 1 ? suite_at(sitting, 0)
                                                         : results_suite(sitting->results, "");
    Counts stated = sitting->closed ? sitting->stated : sitting->marks;
    if (!use_marks_by_suite(sitting, &stated) && !sitting->mixed)
        place_missing(sitting, find_missing(sitting, stated), home);
    trim_double_counts(sitting);

    /* Where the log just stops, nobody knows whether the other tests ran. */
    bool ended = (sitting->closed || sitting->stopped) && !sitting->mixed;
    if (!ended)
        change_outcomes(sitting, TF__OUTCOME__NOT_RUN, TF__OUTCOME__UNKNOWN);
    for (guint i = 0; i < suites->len; i++) {
        ResultSuite *suite = suite_at(sitting, i);
        find_strict_xpasses(suite);
        suite->strict = sitting->framework == FRAMEWORK_UNITTEST;
        suite->cut_short = !sitting->closed && !sitting->mixed && sitting->size == 0;
    }
    if (sitting->mixed)
        return;
    home->duration_us = sitting->duration_us;

    /* The tests that pytest never came to may be in files that it never named. */
    if (!one_suite && sitting->framework == FRAMEWORK_PYTEST)
        home = results_suite(sitting->results, "");
    home->unnamed.of[ended ? TF__OUTCOME__NOT_RUN : TF__OUTCOME__UNKNOWN] +=
        sitting->size - MIN(sitting->size, count_all(sitting));
}
