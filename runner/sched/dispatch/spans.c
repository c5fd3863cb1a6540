#include "runner/sched/dispatch/spans.h"

static Range *range_new(Range range)
{
    Range *copy = g_new(Range, 1);
    *copy = range;
    return copy;
}

static void count_in(Spans *spans, Range range)
{
    spans->count += range.count;
    spans->weight_us += weights_of(spans->weights, range);
}

void spans_clear(Spans *spans)
{
    g_list_free_full(spans->ranges.head, g_free);
    *spans = SPANS_INIT(spans->weights);
}

void spans_append(Spans *spans, Range range)
{
    Range *last = g_queue_peek_tail(&spans->ranges);
    if (last && last->first + last->count == range.first)
        last->count += range.count;
    else
        g_queue_push_tail(&spans->ranges, range_new(range));
    count_in(spans, range);
}

uint64_t spans_first_weight_us(const Spans *spans)
{
    if (!spans->count)
        return 0;
    const Range *head = spans->ranges.head->data;
    return weights_of(spans->weights, (Range){head->first, 1});
}

uint32_t spans_nth(const Spans *spans, uint32_t position)
{
    for (const GList *link = spans->ranges.head;; link = link->next) {
        const Range *range = link->data;
        if (position < range->count)
            return range->first + position;
        position -= range->count;
    }
}

/* Removes `part`, which lies within the range of `link`. */
static void remove_part(Spans *spans, GList *link, Range part)
{
    Range *range = link->data;
    Range before = {range->first, part.first - range->first};
    Range after = {part.first + part.count, range->count - before.count - part.count};
    spans->count -= part.count;
    spans->weight_us -= weights_of(spans->weights, part);

    if (before.count && after.count)
        g_queue_insert_after(&spans->ranges, link, range_new(after));
    *range = before.count ? before : after;
    if (!range->count) {
        g_free(range);
        g_queue_delete_link(&spans->ranges, link);
    }
}

static Range end_of(Range range, uint32_t count, bool tail)
{
    return (Range){tail ? range.first + range.count - count : range.first, count};
}

/* The most tests at one end of `range` that fit into `weight_us`, but at least `least`. */
static Range fitting_end(const Weights *weights, Range range, bool tail, uint64_t weight_us,
                         uint32_t least)
{
    uint32_t low = least, high = range.count;
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        if (weights_of(weights, end_of(range, middle, tail)) <= weight_us)
            low = middle;
        else
            high = middle - 1;
    }
    return end_of(range, low, tail);
}

static void move_end(Spans *from, Spans *to, bool tail, uint64_t weight_us)
{
    for (uint32_t least = 1; from->count; least = 0) {
        GList *link = tail ? from->ranges.tail : from->ranges.head;
        Range part = fitting_end(from->weights, *(Range *)link->data, tail, weight_us, least);
        if (!part.count)
            return;
        weight_us -= MIN(weight_us, weights_of(from->weights, part));
        remove_part(from, link, part);
        if (tail) {
            g_queue_push_head(&to->ranges, range_new(part));
            count_in(to, part);
        } else {
            spans_append(to, part);
        }
    }
}

void spans_move_head(Spans *from, Spans *to_tail, uint64_t weight_us)
{
    move_end(from, to_tail, false, weight_us);
}

void spans_move_tail(Spans *from, Spans *to_head, uint64_t weight_us)
{
    move_end(from, to_head, true, weight_us);
}

static int compare_ranges(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    const Range *x = a, *y = b;
    return (x->first > y->first) - (x->first < y->first);
}

void spans_merge(Spans *from, Spans *to)
{
    if (!from->count)
        return;
    GList *all = g_list_concat(from->ranges.head, to->ranges.head);
    all = g_list_sort_with_data(all, compare_ranges, NULL);
    *from = SPANS_INIT(from->weights);
    *to = SPANS_INIT(to->weights);
    for (GList *link = all; link; link = link->next)
        spans_append(to, *(Range *)link->data);
    g_list_free_full(all, g_free);
}

uint32_t spans_cut(Spans *from, Range range, Spans *to)
{
    uint32_t cut = 0;
    for (GList *link = from->ranges.head, *next; link && cut < range.count; link = next) {
        next = link->next;
        const Range *held = link->data;
        uint32_t first = MAX(held->first, range.first);
        uint64_t end = MIN(held->first + held->count, (uint64_t)range.first + range.count);
        if (first >= end)
            continue;
        Range part = {first, (uint32_t)(end - first)};
        remove_part(from, link, part);
        if (to)
            spans_append(to, part);
        cut += part.count;
    }
    return cut;
}
