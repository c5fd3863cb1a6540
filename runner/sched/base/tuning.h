/* tuning.h - every tuning constant of the scheduler, with its reason. */
#pragma once

#include <stdint.h>

/* Estimates (suites/estimate.c, dispatch/outlook.c) */

/* A test without timings is taken to last this long. Too short a guess only makes the first range
 * generous. */
static const uint64_t GUESSED_TEST_US = 200;
/* Starting a process and reporting a test cost this much, whatever they say they took. */
static const uint64_t LEAST_LOAD_US = 20 * 1000;
static const uint64_t LEAST_TEST_US = 20;
/* A result may be this long on its way, so silence for less says nothing. */
static const int64_t LATENCY_MS = 50;
/* Earlier timings count as much as results for this share of the suite. */
static const double TIMINGS_TRUST = 0.1;
/* Slow tests come in runs, so a result fades once 1/FADING of the tests still left have run. */
static const double FADING = 4;

/* Ranges (dispatch/ranges.c) */

/* A task is topped up to twice this much work when it has less. It is many round trips. */
static const double AHEAD_US = 200e3;
/* A process that loads faster than this is not worth a round trip's wait to keep. */
static const double CHEAP_LOAD_US = 250e3;
/* A range that is a process of its own takes this long, and this many loads. */
static const double RANGE_US = 1e6;
static const double RANGE_LOADS = 10;
/* Such a range cannot be recalled, so it leaves this many like it for each other slot. Before the
 * first result it may be of any length, so it leaves more. */
static const double RANGES_PER_SLOT = 2;
static const double FIRST_RANGES_PER_SLOT = 16;

/* Long tests (dispatch/batches.c) */

/* A test starts before the others of its suite if it is expected to take this long, and this share
 * of the time that the run has left. */
static const double LONG_TEST_US = 500e3;
static const double LONG_TEST_SHARE = 0.05;

/* Free slots (dispatch/dispatch.c) */

/* A slot joins a batch if it would then run tests for at least this many times its load. */
static const double LEAST_GAIN = 0.5;
/* A batch that would end after the rest of the run is joined before new suites start. But a suite
 * that may hold a test of this share of the run's remaining time starts first. */
static const double URGENT_SHARE = 0.15;
/* Without timings both ends are guesses, and a failure behind a needless split costs a trial with
 * all the tests before it. So the batch must then seem to last this many times as long as the run.
 */
static const double UNTIMED_MARGIN = 2;
/* Without timings, a batch's loads may cost this many times the test time seen so far, so that one
 * slow first test does not set the whole cluster loading. */
static const double MOST_LOAD_RATIO = 4;
/* A request that does not fit keeps others from its place for this long. What is in its way after
 * that may last for hours, so other work gets the place, unless the request is urgent. On PyTorch's
 * simulated plan, holding on left a node's GPUs idle for an eighth of the run. */
static const int64_t RESERVE_MS = 30 * 1000;
/* Suites wait in a queue for each power of two of their known memory, in units of this. */
static const uint64_t SIZE_CLASS_MB = 512;
/* Each queue that cannot be placed costs a look at every rank, and there may be hundreds. Between
 * ticks, only this many are tried. */
static const uint32_t MOST_BLOCKED = 16;

/* Retries (retry/retry.c) */

/* After this many crashes or timeouts in a row, a suite's next tasks begin at scattered tests, to
 * learn whether only some neighbours crash. After half as many, it moves to another component. */
static const uint32_t SCATTER_CRASHES = 10;
/* After this many, its tasks do without a template and unittest, until one of them crashes too. A
 * suite that is given up gets no trials, so a shortcut must not be what gets it there. */
static const uint32_t PLAIN_CRASHES = 8;
/* Each crash costs a load, so after this many in a row the tests between them are given up. A suite
 * gets one for each test that has passed, within these bounds: the more of it works, the likelier
 * it is that one operator is at fault and not the build. */
static const uint32_t LEAST_CRASHES = 40;
static const uint32_t MOST_CRASHES = 300;
/* A suite is given up after this many tasks in a row without a result, or it would never end. */
static const uint32_t MOST_FUTILE = 3;
/* Reviews reopen a suite this often in a session, since each load may collect yet another test. */
static const uint32_t MOST_REOPENINGS = 3;
/* A suite stops sharing GPUs when this many of its tests have needed one to themselves. Fewer cost
 * little, since they share one more load. */
static inline uint32_t tests_to_stop_sharing(uint32_t tests_of_suite)
{
    return tests_of_suite > 50 ? tests_of_suite / 10 : 5;
}

/* Bad nodes and GPUs (retry/health.c) */

/* A component is probed after this many strikes, or strikes from this many suites. Each probe that
 * it passes doubles both, so that flaky tests cause few probes. */
static const uint32_t PROBE_STRIKES = 6;
static const uint32_t PROBE_SUITES = 3;
/* This many probes must all fail before a component is drained, since a flaky test may fail one. */
enum { PROBES = 3 };
/* After this many failures in a row, a component gets no retries while there is another. */
static const uint32_t FAILING_STREAK = 3;
/* A bad component fails fast and would take much of the work, so it is paused while in doubt. The
 * pause ends after this long, in case no retry comes to settle the doubt. */
static const int64_t PAUSE_MS = 30 * 1000;
