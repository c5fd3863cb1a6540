/* link.h - orders from rank 0 to every rank, and replies back, on the event loop.
 *
 * Rank 0 talks to itself in memory, so without a launcher MPI is never started. A message is
 * delivered from the loop, never from inside the call that sends it.
 */
#pragma once

#include "proto/message.h"
#include "proto/transport/launcher.h"

#include <uv.h>

typedef struct Link Link;

/* Messages are borrowed. */
typedef void (*LinkOrderFn)(const Tf__Order *order, void *data);
typedef void (*LinkReplyFn)(uint32_t rank, const Tf__Reply *reply, void *data);

Link *link_open(uv_loop_t *loop, const Launcher *launcher, GError **error);

uint32_t link_rank(const Link *link);
uint32_t link_size(const Link *link);

void link_on_order(Link *link, LinkOrderFn on_order, void *data);
void link_on_reply(Link *link, LinkReplyFn on_reply, void *data);

void link_order(Link *link, uint32_t rank, const Tf__Order *order);
void link_reply(Link *link, const Tf__Reply *reply);

/* Sends what is left. Nothing more is delivered, and the link no longer keeps the loop running. */
void link_hang_up(Link *link);

/* Follows link_hang_up, and frees the link as the loop runs on. Unless the job is `whole`, with
 * every rank making this call, it ends the job and this process with `status`. */
void link_close(Link *link, bool whole, int status);
