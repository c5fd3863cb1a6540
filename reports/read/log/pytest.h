/* pytest.h - pytest's output, at any verbosity, with xdist, reruns and PyTorch's additions. */
#pragma once

#include "reports/read/log/stream_results.h"

/* Returns whether the clean line is pytest's. *rest is what is left of it for other readers. */
bool pytest_read(StreamResults *stream, const char *line, const char **rest);

/* Returns the test whose id begins the text, and adds it to the stream's process if it is new.
 * Both members are NULL if there is no id. */
LoggedTest pytest_find(StreamResults *stream, const char *text, const char **rest);

/* Reads a line of collection or progress, for pytest_read. */
bool pytest_read_progress(StreamResults *stream, const char *text, const char **rest);
