/* outlook.h - how much work a batch has left, and whether one more task would shorten it. */
#pragma once

#include "runner/sched/dispatch/pool.h"

typedef struct {
    double work_us;     /* What is left of all its loads and tests, begun or not. */
    double end_us;      /* How long its tasks will take over that, if it is worth joining. */
    bool worth_joining; /* One more task would gain more than its load costs. */
} Outlook;

Outlook outlook_of(const TestPool *pool, double load_us, int64_t now_ms);
