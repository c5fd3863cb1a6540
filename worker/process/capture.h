/* capture.h - runs a command to its end, under a keeper. It blocks, and suits any thread. */
#pragma once

#include "proto/util/excerpt.h"
#include "worker/process/process.h"

#include <glib.h>
#include <stdint.h>

typedef struct {
    GString *out;       /* All of standard output. */
    Excerpt last_words; /* The end of standard error or, if that is empty, of standard output. */
    Exit exit;          /* With `timed_out` set if it passed the limit. */
} Capture;

/* Fails only if the command cannot be started, floods its output, or is cancelled. A limit of zero
 * is none. The caller frees the result. */
Capture *capture_run(const Launch *launch, uint64_t limit_ms, GError **error);
void capture_free(Capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)

/* Whether it exited with status 0. If not, the error says how `what` ended, and its last words. */
bool capture_succeeded(const Capture *capture, const char *what, GError **error);

/* From any thread: makes every capture fail soon, those to come included. */
void capture_cancel_all(void);
