/* outbox.h - holds back a task's replies while a signal to the whole job may be their cause.
 *
 * A test, or a child of it, can die of that signal before the rank has got its own, and must not be
 * blamed. So such replies wait for LIMIT_SIGNAL_SPREAD_MS, and later ones wait behind them. If the
 * rank gets the signal in that time, it cancels the task, and they are dropped.
 */
#pragma once

#include "proto/message.h"
#include "worker/process/process.h"

typedef struct Outbox Outbox;

Outbox *outbox_new(uv_loop_t *loop, ReplyFn send, void *data);

/* Replies keep their order. `reply` is borrowed. */
void outbox_send(Outbox *outbox, const Tf__Reply *reply);

/* Tells the outbox how the task's process ended. If such a signal may have ended it, all that the
 * adapter concludes from that is held back. */
void outbox_note_exit(Outbox *outbox, const Exit *exit);

/* Drops the replies that the signal may have caused, and sends the others now. */
void outbox_excuse(Outbox *outbox);

/* Once all has been sent, it calls `closed` from the loop, and frees itself. */
void outbox_close(Outbox *outbox, void (*closed)(void *data), void *data);
