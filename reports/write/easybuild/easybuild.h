/* easybuild.h - outcomes in EasyBuild's terms, for its summaries and for its easyblock. */
#pragma once

#include "reports/write/formats.h"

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
