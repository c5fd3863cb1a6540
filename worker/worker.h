/* worker.h - one rank's slots: it takes the orders of proto/talk.proto, and sends the replies. */
#pragma once

#include "proto/message.h"

#include <uv.h>

typedef struct Worker Worker;

/* Looks at the node. `gpus` is the setting of that name. The caller frees the result. */
Tf__Hello *worker_hello(const char *gpus);

/* `reply` must not call the worker. */
Worker *worker_new(uv_loop_t *loop, ReplyFn reply, void *data);

/* Takes any order but `stop` and `heartbeat`. One for a task that has ended is ignored. */
void worker_obey(Worker *worker, const Tf__Order *order);

/* Sends the results of tests that had already ended well, and then nothing more: tests that are cut
 * short are not blamed. Ends every process, removes the scratch folder, and frees the worker as the
 * loop runs on. */
void worker_close(Worker *worker);
