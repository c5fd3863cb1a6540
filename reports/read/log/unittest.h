/* unittest.h - the output of unittest's text runner and of xmlrunner, verbose or not. */
#pragma once

#include "reports/read/log/stream_results.h"

/* Reads a clean line. Returns what is left of it for all readers to see, or NULL. */
const char *unittest_read(StreamResults *stream, const char *line);
