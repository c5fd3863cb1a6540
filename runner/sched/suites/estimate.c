#include "runner/sched/suites/estimate.h"

#include "runner/sched/base/tuning.h"

struct Estimates {
    SuiteEstimate *suites;
    uint32_t n_suites;
    /* What the run has shown so far. */
    double load_us, loads;
    double test_us, tests, longest_us;
    double listed_tests, listed_size;
    /* Of the suites that have not begun, each times its width. */
    double timed_us, untimed_size, untimed_suites;
};

uint64_t weights_of(const Weights *weights, Range range)
{
    if (!weights->sums_us)
        return weights->each_us * range.count;
    return weights->sums_us[range.first + range.count] - weights->sums_us[range.first];
}

static bool has_timings(const SchedSuite *spec)
{
    return spec->expected_load_us || spec->expected_tests_us;
}

static double size_of(const SchedSuite *spec)
{
    return (double)spec->size_hint + 1;
}

static void count_not_begun(Estimates *estimates, const SuiteEstimate *suite, double sign)
{
    const SchedSuite *spec = suite->spec;
    double slots = sign * suite->width;
    if (has_timings(spec)) {
        estimates->timed_us += slots * (double)(spec->expected_load_us + spec->expected_tests_us);
    } else {
        estimates->untimed_size += slots * size_of(spec);
        estimates->untimed_suites += slots;
    }
}

Estimates *estimate_new(const SchedSuite *specs, const uint32_t *widths, uint32_t n_suites)
{
    Estimates *estimates = g_new(Estimates, 1);
    *estimates = (Estimates){.suites = g_new(SuiteEstimate, n_suites), .n_suites = n_suites};
    for (uint32_t i = 0; i < n_suites; i++) {
        estimates->suites[i] = (SuiteEstimate){
            .spec = &specs[i], .width = widths[i], .memory_mb = specs[i].expected_memory_mb};
        count_not_begun(estimates, &estimates->suites[i], 1);
    }
    return estimates;
}

void estimate_free(Estimates *estimates)
{
    for (uint32_t i = 0; i < estimates->n_suites; i++)
        g_free(estimates->suites[i].weights.sums_us);
    g_free(estimates->suites);
    g_free(estimates);
}

void estimate_note_begun(Estimates *estimates, uint32_t suite)
{
    SuiteEstimate *estimate = &estimates->suites[suite];
    if (!estimate->begun)
        count_not_begun(estimates, estimate, -1);
    estimate->begun = true;
}

void estimate_note_list(Estimates *estimates, uint32_t suite, const SchedList *list)
{
    SuiteEstimate *estimate = &estimates->suites[suite];
    uint64_t known = 0, known_us = 0;
    for (uint32_t test = 0; list->expected_us && test < list->count; test++) {
        known += list->expected_us[test] > 0;
        known_us += list->expected_us[test];
    }
    uint64_t each_us = GUESSED_TEST_US;
    if (known)
        each_us = known_us / known;
    else if (estimate->spec->expected_tests_us)
        each_us = estimate->spec->expected_tests_us / MAX(list->count, 1);
    estimate->listed = true;
    estimate->timed = known || estimate->spec->expected_tests_us;
    estimate->weights.each_us = MAX(each_us, LEAST_TEST_US);

    if (known) {
        uint64_t *sums = estimate->weights.sums_us = g_new0(uint64_t, (size_t)list->count + 1);
        for (uint32_t test = 0; test < list->count; test++) {
            uint64_t us = list->expected_us[test] ? list->expected_us[test] : each_us;
            sums[test + 1] = sums[test] + MAX(us, LEAST_TEST_US);
        }
    }
    estimates->listed_tests += list->count;
    estimates->listed_size += size_of(estimate->spec);
}

void estimate_note_reopened(Estimates *estimates, uint32_t suite, uint32_t old_count,
                            uint32_t count)
{
    Weights *weights = &estimates->suites[suite].weights;
    estimates->suites[suite].listed = count > 0;
    if (!weights->sums_us)
        return;
    weights->sums_us = g_renew(uint64_t, weights->sums_us, (size_t)count + 1);
    for (uint32_t test = old_count; test < count; test++)
        weights->sums_us[test + 1] = weights->sums_us[test] + weights->each_us;
}

void estimate_note_load(Estimates *estimates, uint32_t suite, uint64_t load_us)
{
    SuiteEstimate *estimate = &estimates->suites[suite];
    load_us = MAX(load_us, LEAST_LOAD_US);
    estimate->load_us = estimate->load_us ? (estimate->load_us + load_us) / 2 : load_us;
    estimates->load_us += (double)load_us;
    estimates->loads++;
}

void estimate_note_test(Estimates *estimates, uint64_t duration_us)
{
    double us = (double)MAX(duration_us, LEAST_TEST_US);
    estimates->test_us += us;
    estimates->tests++;
    estimates->longest_us = MAX(estimates->longest_us, us);
}

void estimate_note_memory(Estimates *estimates, uint32_t suite, uint64_t peak_mb)
{
    estimates->suites[suite].memory_mb = MAX(estimates->suites[suite].memory_mb, peak_mb);
}

const SuiteEstimate *estimate_of(const Estimates *estimates, uint32_t suite)
{
    return &estimates->suites[suite];
}

static double mean_load_us(const Estimates *estimates)
{
    return estimates->loads > 0 ? estimates->load_us / estimates->loads : (double)LEAST_LOAD_US;
}

double estimate_load_us(const Estimates *estimates, uint32_t suite)
{
    const SuiteEstimate *estimate = &estimates->suites[suite];
    if (estimate->load_us)
        return (double)estimate->load_us;
    if (estimate->spec->expected_load_us)
        return (double)MAX(estimate->spec->expected_load_us, LEAST_LOAD_US);
    return mean_load_us(estimates);
}

double estimate_longest_us(const Estimates *estimates, uint32_t suite)
{
    const SchedSuite *spec = estimates->suites[suite].spec;
    return has_timings(spec) ? (double)spec->expected_longest_us : estimates->longest_us;
}

double estimate_not_begun_us(const Estimates *estimates)
{
    double us = estimates->timed_us + estimates->untimed_suites * mean_load_us(estimates);
    if (estimates->tests > 0)
        us += estimates->untimed_size * estimates->listed_tests / estimates->listed_size *
              estimates->test_us / estimates->tests;
    return us;
}

bool estimate_has_data(const Estimates *estimates)
{
    return estimates->tests > 0 || estimates->timed_us > 0;
}
