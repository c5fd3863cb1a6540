/* tuning.h - what bounds the cost of trials, with the reasons. */
#pragma once

#include <stdint.h>

/* When this many tests of one cause in one suite have been confirmed, the others stand. Each crash
 * or timeout costs a process, so fewer of those are tried. */
static const uint32_t CONFIRMED_FAILURES = 10;
static const uint32_t CONFIRMED_CRASHES = 2;

/* A test that failed after another is tried in a clean process this often. Each trial is clean only
 * up to its first failure, and a second is for the causes that came behind that. */
static const uint32_t MOST_CLEAN_TRIALS = 2;
/* A control for a cascade runs this many of the failures that came before the test. */
static const uint32_t MOST_CULPRITS = 8;

/* Trials may take this share of the slot time of the run's other tasks. */
static const double TRIAL_SHARE = 0.15;
/* They may always take this long, or a short run could confirm nothing. */
static const int64_t LEAST_TRIAL_US = 120 * 1000 * 1000;
/* A trial that ended otherwise is wasted without its controls, so these have this much more room.
 */
static const double CONTROL_ROOM = 1.5;
/* A cause that has been tried in this many suites is the build's. Trying it again must leave time
 * for rare causes, so it stops at this smaller share. */
static const uint32_t COMMON_SUITES = 3;
static const double COMMON_SHARE = 0.05;

/* A trial is one process, and may be the last of the run. So its tests may take this share of the
 * run's length, or else this long, and a suite whose trials have lasted as long gets no more. Skips
 * are rarely overturned, and get half. */
static const double LONGEST_SHARE = 0.15;
static const int64_t LEAST_LONGEST_US = 60 * 1000 * 1000;

/* A suite gets no more trials after this many reviews in a row whose trials brought no result. */
static const uint32_t MOST_FUTILE_REVIEWS = 2;
