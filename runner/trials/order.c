#include "runner/trials/order.h"

#include "proto/util/text.h"

#include <string.h>

struct TrialOrder {
    const RunSuite *suite;
    GArray *culprits; /* Of Range. */
    bool *has;        /* For each test of the suite. */
    int64_t us;       /* Of those that it has. */
    uint32_t reached; /* The last test that was given those before it. */
    bool has_gaps;    /* Some test before that one is lacking. */
    uint32_t refused; /* No test before this one has room for those before it. */
};

TrialOrder *order_new(const RunSuite *suite)
{
    TrialOrder *order = g_new(TrialOrder, 1);
    *order = (TrialOrder){.suite = suite,
                          .culprits = g_array_new(false, false, sizeof(Range)),
                          .has = g_new0(bool, suite->n_listed)};
    return order;
}

void order_free(TrialOrder *order)
{
    g_array_unref(order->culprits);
    g_free(order->has);
    g_free(order);
}

static int64_t time_of(const RunTest *test)
{
    return test->decisive ? test->decisive->duration_us : 0;
}

void order_add(TrialOrder *order, uint32_t test)
{
    if (!order->has[test])
        order->us += time_of(&order->suite->tests[test]);
    order->has[test] = true;
}

static bool is_culprit(const TrialOrder *order, uint32_t test)
{
    for (guint i = 0; i < order->culprits->len; i++)
        if (g_array_index(order->culprits, Range, i).first == test)
            return true;
    return false;
}

void order_add_culprit(TrialOrder *order, uint32_t test)
{
    if (!order->has[test])
        g_array_append_vals(order->culprits, &(Range){test, 1}, 1);
    order_add(order, test);
}

static bool is_sound(const RunTest *test)
{
    return !test->fails && test->outcome != TF__OUTCOME__NOT_RUN;
}

/* Adds the sound tests from `first` up to `end`, if they fit. */
static bool add_stretch(TrialOrder *order, uint32_t first, uint32_t end, int64_t most_us)
{
    const RunTest *tests = order->suite->tests;
    int64_t more_us = 0;
    for (uint32_t i = first; i < end; i++)
        more_us += is_sound(&tests[i]) && !order->has[i] ? time_of(&tests[i]) : 0;
    if (more_us > 0 && more_us > most_us - order->us)
        return false;
    for (uint32_t i = first; i < end; i++)
        if (is_sound(&tests[i]))
            order_add(order, i);
    order->reached = end;
    return true;
}

static bool same_class(const RunTest *one, const RunTest *other)
{
    size_t length = text_class_length(one->name);
    return length == text_class_length(other->name) && strncmp(one->name, other->name, length) == 0;
}

bool order_add_earlier(TrialOrder *order, uint32_t test, int64_t most_us)
{
    if (test < order->refused && most_us < INT64_MAX)
        return false;
    if (!order->has_gaps && add_stretch(order, order->reached, test, most_us))
        return true;
    order->has_gaps = true;

    const RunTest *tests = order->suite->tests;
    uint32_t first = test;
    while (first > order->reached && same_class(&tests[first - 1], &tests[test]))
        first--;
    if (add_stretch(order, first, test, most_us))
        return true;
    order->refused = test;
    while (order->refused < order->suite->n_listed &&
           same_class(&tests[order->refused], &tests[test]))
        order->refused++;
    return false;
}

int64_t order_us(const TrialOrder *order)
{
    return order->us;
}

bool order_has_alone(const TrialOrder *order)
{
    const GArray *alone = order->suite->alone;
    for (guint i = 0; alone && i < alone->len; i++)
        if (order->has[g_array_index(alone, uint32_t, i)])
            return true;
    return false;
}

GArray *order_ranges(const TrialOrder *order, bool backwards)
{
    GArray *ranges = g_array_new(false, false, sizeof(Range));
    g_array_append_vals(ranges, order->culprits->data, order->culprits->len);
    uint32_t count = order->suite->n_listed;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t test = backwards ? count - 1 - i : i;
        Range *last = ranges->len ? &g_array_index(ranges, Range, ranges->len - 1) : NULL;
        if (!order->has[test] || is_culprit(order, test))
            continue;
        if (last && last->first + last->count == test)
            last->count++;
        else
            g_array_append_vals(ranges, &(Range){test, 1}, 1);
    }
    return ranges;
}
