/* batch.h - the tests of one process, and the outcomes that its events give them.
 *
 * Only the stream of events makes a pass. It does not tell a skip from a failure, so for that the
 * console is asked, where a failure outweighs a skip; and if it is silent, the binary's XML report.
 */
#pragma once

#include "worker/adapters/gtest/console.h"

typedef struct GtestBatch GtestBatch;

/* `names` has all tests of the binary. Both it and the console must outlive the batch. */
GtestBatch *gtest_batch_new(Task *task, const GPtrArray *names, GtestConsole *console);
void gtest_batch_free(GtestBatch *batch);

void gtest_batch_add(GtestBatch *batch, uint32_t test);

/* The console must hold all that the process printed before it sent this line. */
void gtest_batch_event(GtestBatch *batch, const char *line);

/* Ends a test whose outcome waits only for the next event, when none may come. */
void gtest_batch_settle(GtestBatch *batch);

/* After the last event. Reports the remaining tests, and failures that belong to none. False if the
 * process died instead, or before its tests were over. */
bool gtest_batch_finish(GtestBatch *batch, const Exit *exit, const char *xml_path);
