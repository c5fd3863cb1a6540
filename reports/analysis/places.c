#include "reports/analysis/places.h"

#include "proto/util/text.h"

#include <string.h>

/* It takes this many times as long as the median of its peers, and this much longer. */
enum { SLOW_FACTOR = 2, SLOW_BY_US = G_USEC_PER_SEC };

/* Returns the suite's name without its place. */
static const char *common_name(const RunSuite *suite)
{
    const Tf__Needs *needs = suite->spec->needs;
    size_t place = strlen(needs->node) + (*needs->gpu ? strlen("-gpu") + strlen(needs->gpu) : 0);
    return suite->name + MIN(place + 1, strlen(suite->name));
}

static int compare_suites(const void *a, const void *b)
{
    const RunSuite *x = *(const RunSuite *const *)a, *y = *(const RunSuite *const *)b;
    int by_name = strcmp(common_name(x), common_name(y));
    return by_name ? by_name : (x->test_us > y->test_us) - (x->test_us < y->test_us);
}

GPtrArray *places_find_slow(const Run *run)
{
    g_autoptr(GPtrArray) copies = g_ptr_array_new();
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        if (*suite->spec->needs->node && suite->judgement.verdict == VERDICT_PASSED &&
            suite->totals.of[TF__OUTCOME__PASSED] > 0)
            g_ptr_array_add(copies, (void *)suite);
    g_ptr_array_sort(copies, compare_suites);

    GPtrArray *slow = g_ptr_array_new_with_free_func(g_free);
    const RunSuite **sorted = (const RunSuite **)copies->pdata;
    for (guint first = 0, end = 0; first < copies->len; first = end) {
        while (end < copies->len &&
               g_str_equal(common_name(sorted[end]), common_name(sorted[first])))
            end++;
        int64_t median_us = sorted[first + (end - first - 1) / 2]->test_us;
        for (guint i = first; i < end; i++)
            if (sorted[i]->test_us >= MAX(SLOW_FACTOR * median_us, median_us + SLOW_BY_US))
                g_ptr_array_add(slow,
                                g_strdup_printf("%s took %s, and its peers %s", sorted[i]->name,
                                                text_duration(sorted[i]->test_us).text,
                                                text_duration(median_us).text));
    }
    return slow;
}
