/* log.h - reads test results from console output.
 *
 * One log may hold several formats, so log_read offers each clean line to every reader:
 * run_test.h, pytest.h, unittest.h, easybuild.h and dump.h. A "stream" is the lines of one rank,
 * or those without a rank's label, and has readers of its own. Within a stream, unittest or
 * pytest may run many times. A ProcessLog (process_log.h) collects what one such process
 * printed. When the process ends, its tests move to the StreamResults (stream_results.h), and at
 * the end of the log the streams are merged. This room knows nothing of encodings, prefixes or
 * records. */
#pragma once

#include "reports/read/junit/junit_xml.h"
#include "reports/read/results/results.h"
#include "reports/read/text/input.h"

/* The caller frees the results, and *xml, which is the first JUnit document that was pasted into
 * the text, or NULL. */
Results *log_read(Input *input, JunitXml **xml);
