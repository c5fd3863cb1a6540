/* outbox.h - a task's replies, which wait a moment behind a failure that a signal may have caused.
 *
 * Slurm ends a job by signalling all its processes, in no order. A test whose child got the signal
 * can report a failure before the rank has its own, and must not be blamed for that.
 */
#pragma once

#include "proto/message.h"

#include <uv.h>

typedef struct Outbox Outbox;

Outbox *outbox_new(uv_loop_t *loop, ReplyFn send, void *data);

/* Replies keep their order. `reply` is borrowed. */
void outbox_send(Outbox *outbox, const Tf__Reply *reply);

/* Sends what is waiting, but for the failures. */
void outbox_excuse(Outbox *outbox);

/* Once all has been sent, it calls `closed` from the loop, and frees itself. */
void outbox_close(Outbox *outbox, void (*closed)(void *data), void *data);
