/* pytest.h - pytest's output, at any verbosity, with xdist, reruns and PyTorch's additions. */
#pragma once

#include "reports/read/log/stream_results.h"

/* Returns whether the clean line is pytest's. *rest is what is left of it for other readers. */
bool pytest_read(StreamResults *stream, const char *line, const char **rest);

/* The test that an id names in the stream's process, made if need be; all NULL if it is no id. */
LoggedTest pytest_find(StreamResults *stream, const char *text, const char **rest);

/* The part of pytest_read that reads what comes before the failures are told. */
bool pytest_read_progress(StreamResults *stream, const char *text, const char **rest);
