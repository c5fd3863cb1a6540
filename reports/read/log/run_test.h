/* run_test.h - what PyTorch's run_test.py prints around its suites, from 1.x to 2.x. */
#pragma once

#include "reports/read/log/stream_results.h"

typedef struct RunTestReader RunTestReader;

RunTestReader *run_test_reader_new(StreamResults *stream);

/* Returns whether the clean line is run_test.py's own. */
bool run_test_read(RunTestReader *reader, const char *line);

/* Ends the stream's last process, marks the stream as partial unless it shows a whole run, and
 * frees the reader. */
void run_test_finish(RunTestReader *reader);
