/* easybuild.h - outcomes in EasyBuild's terms.
 *
 * EasyBuild knows failures, errors and skips, and suites whose tests it could not count. This
 * module translates a run into those, and writes the summaries that EasyBuild would log.
 * easyblock.h is the other direction: it writes what EasyBuild's PyTorch easyblock reads in place
 * of run_test.py's output.
 */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

typedef struct {
    uint32_t tests, failures, skipped, expected_failures;
    uint32_t errors;               /* With crashes and timeouts. */
    uint32_t unexpected_successes; /* Only those that fail. */
} EasyBuildCounts;

EasyBuildCounts easybuild_counts(const Totals *totals);

/* "failures=2, skipped=116", without the zeros. The caller frees it. */
char *easybuild_counts_text(const EasyBuildCounts *counts);

/* "SIGSEGV", if a signal is why the suite could not be counted; else NULL. The caller frees it. */
char *easybuild_signal(const RunSuite *suite);

/* The summary in the layout of EasyBuild 4.8, and of EasyBuild 5. */
void easybuild4_write(const Run *run, const Sink *sink);
void easybuild5_write(const Run *run, const Sink *sink);
