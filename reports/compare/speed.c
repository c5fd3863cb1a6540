/* speed.c - tests that became much slower.
 *
 * One timing of a test is noisy. So a test must lose both a factor and a second, beyond what the
 * typical test lost; and one that newly came first in its process is allowed the warming up.
 */
#include "reports/compare/parts.h"

#include <stdlib.h>

enum {
    SLOWER_FACTOR = 2,
    SLOWER_US = 1000 * 1000,
    WARM_UP_US = 10 * 1000 * 1000, /* Starting CUDA or a compiler. */
    TYPICAL_MIN_US = 10 * 1000,    /* Shorter tests say little of the machine's pace. */
    TYPICAL_MIN_TESTS = 20,
};

typedef struct {
    const RunSuite *suite;
    const RunTest *old, *new;
} Pair;

static bool is_timed(const RunTest *test)
{
    return test && test->outcome == TF__OUTCOME__PASSED && test->decisive;
}

/* The tests that passed in both runs, and took long enough in either to matter. */
static GArray *timed_pairs(const Run *old, const Run *new)
{
    GArray *pairs = g_array_new(false, false, sizeof(Pair));
    for (const RunSuite *suite = new->suites; suite < new->suites + new->n_suites; suite++) {
        const RunSuite *before = run_find_suite(old, suite->name);
        /* A log may give no times. */
        for (uint32_t i = 0; before && before->test_us > 0 && i < suite->n_tests; i++) {
            const RunTest *test = &suite->tests[i];
            if (!is_timed(test) || test->decisive->duration_us < TYPICAL_MIN_US)
                continue;
            Pair pair = {suite, run_find_test(old, before, test->name), test};
            if (is_timed(pair.old) && (pair.old->decisive->duration_us || old->knows.times))
                g_array_append_val(pairs, pair);
        }
    }
    return pairs;
}

static int rising(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* How many times as long the median test took; at least 1. */
static double typical_factor(const GArray *pairs)
{
    g_autoptr(GArray) factors = g_array_new(false, false, sizeof(double));
    for (guint i = 0; i < pairs->len; i++) {
        const Pair *pair = &g_array_index(pairs, Pair, i);
        if (pair->old->decisive->duration_us < TYPICAL_MIN_US)
            continue;
        double factor =
            (double)pair->new->decisive->duration_us / (double)pair->old->decisive->duration_us;
        g_array_append_val(factors, factor);
    }
    if (factors->len < TYPICAL_MIN_TESTS)
        return 1;
    g_array_sort(factors, rising);
    return MAX(1, g_array_index(factors, double, factors->len / 2));
}

/* Whether it came first in a process that took over a part of its suite. The suite's own first
 * test pays for the warming up in every run. */
static bool paid_for_warm_up(const RunSuite *suite, const RunTest *test)
{
    if (test == suite->tests || !test->decisive->task || suite->spec->process_per_test)
        return false;
    const RunAttempt *before = test[-1].decisive;
    return !before || before->task != test->decisive->task;
}

static int most_lost_first(const void *a, const void *b)
{
    const Tf__Comparison__Change *left = *(void *const *)a, *right = *(void *const *)b;
    uint64_t left_us = left->new_us - left->old_us, right_us = right->new_us - right->old_us;
    return (left_us < right_us) - (left_us > right_us);
}

void compare_speeds(const Run *old, const Run *new, Tf__Comparison *out)
{
    g_autoptr(GArray) pairs = timed_pairs(old, new);
    double typical = typical_factor(pairs);
    if (typical >= SLOWER_FACTOR)
        MESSAGE_APPEND(out, notes,
                       g_strdup_printf("The typical test took %.1f times as long as before; only "
                                       "tests that lost much more count as slower.",
                                       typical));

    for (guint i = 0; i < pairs->len; i++) {
        const Pair *pair = &g_array_index(pairs, Pair, i);
        double expected_us = typical * (double)pair->old->decisive->duration_us;
        double slack_us = paid_for_warm_up(pair->suite, pair->new) ? WARM_UP_US : SLOWER_US;
        if ((double)pair->new->decisive->duration_us >=
            MAX(SLOWER_FACTOR * expected_us, expected_us + slack_us))
            MESSAGE_APPEND(
                out, slower,
                compare_change_new(pair->suite->name, pair->new->name, pair->old, pair->new, ""));
    }
    if (out->n_slower)
        qsort(out->slower, out->n_slower, sizeof(void *), most_lost_first);
}
