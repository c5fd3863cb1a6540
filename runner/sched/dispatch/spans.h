/* spans.h - a sequence of one suite's tests, kept as ranges, that knows how much work it holds. */
#pragma once

#include "runner/sched/suites/estimate.h"

/* Start from SPANS_INIT. The weights must not change while it holds tests. */
typedef struct {
    const Weights *weights;
    GQueue ranges; /* Of Range. */
    uint32_t count;
    uint64_t weight_us;
} Spans;

#define SPANS_INIT(w) ((Spans){.weights = (w)})

void spans_clear(Spans *spans);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spans, spans_clear)

void spans_append(Spans *spans, Range range);

/* The weight of the first test, or 0 if there is none. */
uint64_t spans_first_weight_us(const Spans *spans);

/* Returns the test at a position, which is less than `count`. */
uint32_t spans_nth(const Spans *spans, uint32_t position);

/* These move one test, and more while they fit into `weight_us`. Order is kept. */
void spans_move_head(Spans *from, Spans *to_tail, uint64_t weight_us);
void spans_move_tail(Spans *from, Spans *to_head, uint64_t weight_us);

/* Moves everything, and leaves `to` in collected order. */
void spans_merge(Spans *from, Spans *to);

/* Removes the tests that lie in `range`, appends them to `to` unless that is NULL, and returns
 * their number. It takes constant time for the first test. */
uint32_t spans_cut(Spans *from, Range range, Spans *to);
