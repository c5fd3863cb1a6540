/* table.h - reports for a terminal or a batch log.
 *
 * The table is read from the bottom. rows.c writes a row for each suite, tests.c the lists of tests
 * under it, and table.c the findings and the verdict. detail.c shows one test at length. Long lists
 * are cut here, because the JSON and HTML reports have them whole.
 */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

void table_write(const Run *run, const Sink *sink);

/* How far the run is, and its verdict: the end of the table. */
void status_write(const Run *run, const Sink *sink);

/* One test at length: its attempts, traceback, output, node, and how to reproduce it. */
void detail_write(const Run *run, const RunSuite *suite, const RunTest *test, const Sink *sink);

/* The first line of that: its name and outcome. */
void detail_write_title(const RunSuite *suite, const RunTest *test, const Sink *sink);
