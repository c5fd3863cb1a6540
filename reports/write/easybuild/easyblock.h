/* easyblock.h - standing in for run_test.py and CTest, towards EasyBuild's easyblocks. */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

/* Removes the test-reports folder that an earlier run left in `test_dir`. */
bool easyblock_clear_reports(const char *test_dir, GError **error);

/* Puts a whole test-reports folder into `test_dir`; none for an incomplete run. */
bool easyblock_write_reports(const Run *run, const char *test_dir, GError **error);

/* Prints the block of each suite, in which the easyblock counts. */
void easyblock_write(const Run *run, const Sink *sink);

/* Prints what makes the easyblock fail the build when there is no run to report. */
void easyblock_write_failure(const Sink *sink);

/* Prints CTest's line for each test, and its summary if the counts tell the whole verdict. */
void easyblock_write_ctest(const Run *run, const Sink *sink);
