/* tests.h - the lists of tests in the table. Each failure is in one of them, once. */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

void table_tests_write_skips(const Run *run, const Sink *sink);

/* Known failures, flaky tests, what changed since the baseline, and last the failures by cause. */
void table_tests_write(const Run *run, const Sink *sink);

/* The largest causes of failure, without their tests. */
void table_tests_write_causes(const Run *run, const Sink *sink);
