/* estimate.c - how long loads and tests take, from earlier timings and from the run so far. */
#include "runner/sched/state.h"

/* Before anything is known. Too short a guess for tests only makes the first range generous. */
static const uint64_t GUESSED_TEST_US = 200;
static const double GUESSED_LOAD_US = 1e6;

/* What starting a process and reporting a test cost at least, whatever they say they took. */
static const uint64_t LEAST_LOAD_US = 20 * 1000;
static const uint64_t LEAST_TEST_US = 20;

/* A result may be this long on its way, so silence for less says nothing. */
static const int64_t LATENCY_MS = 50;

/* Earlier timings count as much as results for this share of the suite. */
static const double TIMINGS_TRUST = 0.1;

/* Slow tests come in runs, so a result fades once 1/FADING of the tests still left have run. */
static const double FADING = 4;

static bool has_timings(const SchedSuite *spec)
{
    return spec->expected_load_us || spec->expected_tests_us;
}

static double size_of(const SchedSuite *spec)
{
    return (double)spec->size_hint + 1;
}

void estimate_set_weights(Sched *sched, Suite *suite, const SchedList *list)
{
    uint64_t known = 0, known_us = 0;
    for (uint32_t test = 0; list->expected_us && test < list->count; test++) {
        known += list->expected_us[test] > 0;
        known_us += list->expected_us[test];
    }
    uint64_t each_us = GUESSED_TEST_US;
    if (known)
        each_us = known_us / known;
    else if (suite->spec->expected_tests_us)
        each_us = suite->spec->expected_tests_us / MAX(list->count, 1);
    suite->timed = known || suite->spec->expected_tests_us;
    suite->weights.each_us = MAX(each_us, LEAST_TEST_US);

    if (known) {
        uint64_t *sums = suite->weights.sums_us = g_new0(uint64_t, (size_t)list->count + 1);
        for (uint32_t test = 0; test < list->count; test++) {
            uint64_t us = list->expected_us[test] ? list->expected_us[test] : each_us;
            sums[test + 1] = sums[test] + MAX(us, LEAST_TEST_US);
        }
    }
    sched->forecast.listed_tests += list->count;
    sched->forecast.listed_size += size_of(suite->spec);
}

void estimate_set_forecast(Sched *sched, Suite *suite, bool not_begun)
{
    const SchedSuite *spec = suite->spec;
    double sign = not_begun - suite->forecast;
    suite->forecast = not_begun;
    if (has_timings(spec)) {
        sched->forecast.timed_us +=
            sign * (double)(spec->expected_load_us + spec->expected_tests_us);
    } else {
        sched->forecast.untimed_size += sign * size_of(spec);
        sched->forecast.untimed_suites += sign;
    }
}

void estimate_note_load(Sched *sched, Suite *suite, uint64_t load_us)
{
    load_us = MAX(load_us, LEAST_LOAD_US);
    suite->load_us = suite->load_us ? (suite->load_us + load_us) / 2 : load_us;
    sched->forecast.load_us += (double)load_us;
    sched->forecast.loads++;
}

void estimate_note_result(Sched *sched, Batch *batch, uint32_t test, uint64_t duration_us)
{
    double us = (double)MAX(duration_us, LEAST_TEST_US);
    double weight_us = (double)weights_of(&batch->suite->weights, (Range){test, 1});
    double kept = 1 - FADING / (batch->left + 2 * FADING);
    batch->recent_us = kept * batch->recent_us + us;
    batch->recent_weight_us = kept * batch->recent_weight_us + weight_us;
    batch->spent_us += us;
    batch->longest_us = MAX(batch->longest_us, us);
    sched->forecast.test_us += us;
    sched->forecast.tests++;
    sched->forecast.longest_us = MAX(sched->forecast.longest_us, us);
}

static double mean_load_us(const Forecast *forecast)
{
    return forecast->loads > 0 ? forecast->load_us / forecast->loads : GUESSED_LOAD_US;
}

double estimate_load_us(const Sched *sched, const Suite *suite)
{
    if (suite->load_us)
        return (double)suite->load_us;
    if (suite->spec->expected_load_us)
        return (double)MAX(suite->spec->expected_load_us, LEAST_LOAD_US);
    return mean_load_us(&sched->forecast);
}

/* The pace, if tests of `more_weight_us` had also ended, after `more_us`. */
static double pace_with(const Batch *batch, double more_us, double more_weight_us)
{
    const Suite *suite = batch->suite;
    double prior_us = 1;
    if (suite->timed)
        prior_us += TIMINGS_TRUST * (double)weights_of(&suite->weights, (Range){0, batch->left});
    return (batch->recent_us + more_us + prior_us) /
           (batch->recent_weight_us + more_weight_us + prior_us);
}

double estimate_pace(const Batch *batch)
{
    return pace_with(batch, 0, 0);
}

static double elapsed_us(const SchedTask *task, int64_t now_ms)
{
    return 1e3 * (double)MAX(now_ms - task->since_ms - LATENCY_MS, 0);
}

/* Tests that are overdue tell of the pace before they end. */
static double current_pace(const Batch *batch, int64_t now_ms, double *overdue_us)
{
    double pace = estimate_pace(batch), weight_us = 0;
    *overdue_us = 0;
    for (GList *link = batch->tasks.head; link; link = link->next) {
        const SchedTask *task = link->data;
        double running_us = (double)spans_first_weight_us(&task->assigned);
        if (task->assigned.count && elapsed_us(task, now_ms) > pace * running_us) {
            *overdue_us += elapsed_us(task, now_ms);
            weight_us += running_us;
        }
    }
    return pace_with(batch, *overdue_us, weight_us);
}

/* What is left of a task's load or test. One that is overdue takes as long again. */
static double busy_us(const SchedTask *task, double expected_us, int64_t now_ms)
{
    double elapsed = elapsed_us(task, now_ms);
    return elapsed <= expected_us ? expected_us - elapsed : elapsed - expected_us;
}

Outlook estimate_outlook(const Sched *sched, Batch *batch, int64_t now_ms)
{
    const Suite *suite = batch->suite;
    const SchedSuite *spec = suite->spec;
    Outlook outlook = {.batch = batch, .load_us = estimate_load_us(sched, suite)};
    double pace = current_pace(batch, now_ms, &outlook.seen_us);
    outlook.seen_us += batch->spent_us;

    uint32_t waiting = batch->pool.count + batch->long_tests.count;
    uint64_t waiting_us = batch->pool.weight_us + batch->long_tests.weight_us;
    if (!suite->listed) {
        waiting = spec->expected_tests;
        waiting_us = spec->expected_tests_us;
    }
    double done_meanwhile_us = 0;
    for (GList *link = batch->tasks.head; link; link = link->next) {
        const SchedTask *task = link->data;
        uint64_t running_us = spans_first_weight_us(&task->assigned);
        if (task->stage == TASK_ENDING || (task->stage == TASK_FINISHING && !running_us))
            continue;
        waiting += task->reserved.count;
        waiting_us += task->reserved.weight_us;
        if (running_us && !task->keeps) {
            waiting += task->assigned.count - 1;
            waiting_us += task->assigned.weight_us - running_us;
        }
        double expected_us = task->loaded ? pace * (double)running_us : outlook.load_us;
        double left_us = busy_us(task, expected_us, now_ms);
        outlook.begun_us += left_us;
        if (running_us && !suite->timed)
            outlook.risk_us =
                MAX(outlook.risk_us, MAX(batch->longest_us, elapsed_us(task, now_ms)));
        done_meanwhile_us += MAX(outlook.load_us - left_us, 0);
        outlook.tasks++;
    }
    outlook.waiting = waiting - MIN(waiting, batch->n_loading);
    outlook.waiting_us = pace * (double)waiting_us;
    outlook.spare_us = outlook.waiting_us - done_meanwhile_us;
    if (!suite->listed) /* One test cannot be shared. */
        outlook.spare_us -= (double)spec->expected_longest_us / 2;
    return outlook;
}

double estimate_longest_us(const Sched *sched, const Suite *suite)
{
    const SchedSuite *spec = suite->spec;
    return has_timings(spec) ? (double)spec->expected_longest_us : sched->forecast.longest_us;
}

double estimate_not_begun_us(const Sched *sched)
{
    const Forecast *forecast = &sched->forecast;
    double us = forecast->timed_us + forecast->untimed_suites * mean_load_us(forecast);
    if (forecast->tests > 0)
        us += forecast->untimed_size * forecast->listed_tests / forecast->listed_size *
              forecast->test_us / forecast->tests;
    return us;
}

int64_t estimate_left_ms(const Sched *sched, int64_t now_ms)
{
    uint32_t slots = cluster_slots(sched->cluster);
    if (!slots || (sched->forecast.tests == 0 && sched->forecast.timed_us <= 0))
        return -1;
    double us = estimate_not_begun_us(sched), longest_us = 0;
    for (GList *link = sched->joinable.head; link; link = link->next) {
        const Batch *batch = link->data;
        Outlook outlook = estimate_outlook(sched, link->data, now_ms);
        us += outlook.waiting_us + outlook.begun_us;
        if (batch->suite->spec->no_split || batch->suite->unsplit)
            longest_us = MAX(longest_us, outlook.waiting_us + outlook.begun_us);
    }
    return (int64_t)(MAX(us / slots, longest_us) / 1e3);
}
