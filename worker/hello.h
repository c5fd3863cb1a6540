/* hello.h - what a rank can see of its node.
 *
 * A GPU driver may take minutes to start, and a file server to answer. So this is found on a thread
 * of its own, for which nothing waits.
 */
#pragma once

#include "proto/message.h"

#include <uv.h>

typedef struct HelloSearch HelloSearch;

/* Both are borrowed. `unreadable` says which of the paths of the tests is, or is NULL. */
typedef void (*HelloFn)(const Tf__Hello *hello, const char *unreadable, void *data);

/* The search frees itself after `done`, or once it is cancelled. */
HelloSearch *hello_start(uv_loop_t *loop, const Tf__Settings *settings, HelloFn done, void *data);
void hello_cancel(HelloSearch *search);
