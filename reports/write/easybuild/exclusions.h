/* exclusions.h - a run's failures as text that leaves them out, with each cause as a comment. */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

/* Writes an easyconfig's excluded_tests, with the suites that fail. */
void exclusions_write_easyconfig(const Run *run, const Sink *sink);

/* Writes rules for --config, which skip the tests that fail. */
void exclusions_write_rules(const Run *run, const Sink *sink);
