/* stream.h - the loopback socket to which a binary streams its events, a line for each. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <uv.h>

typedef struct GtestStream GtestStream;

/* `readable` is called whenever there may be something to read. */
GtestStream *gtest_stream_new(uv_loop_t *loop, void (*readable)(void *data), void *data,
                              GError **error);
void gtest_stream_free(GtestStream *stream);

/* The flag that makes a binary connect. The caller frees it. */
char *gtest_stream_flag(const GtestStream *stream);

/* Adds whole lines to `lines`, which frees them. Returns false if it stopped before it had all that
 * has been sent. With `to_end`, for when the process is gone, it waits for what is on its way. */
bool gtest_stream_read(GtestStream *stream, GPtrArray *lines, bool to_end);
