#include "proto/transport/link.h"

#include "proto/transport/wire.h"

/* MPI has no descriptor to wait on, and its own waiting spins. Polling that backs off from 1 to
 * 16 ms costs an idle rank 0.3% of a core. */
enum { POLL_MIN_MS = 1, POLL_MAX_MS = 16 };

struct Link {
    Wire *wire; /* NULL when alone. */
    uint32_t rank, size;
    uv_timer_t timer;
    uint64_t wait_ms;
    bool hung_up;

    /* What is said within a millisecond travels as one batch. NULL while there is nothing. */
    GByteArray **orders; /* For each rank. */
    GByteArray *replies;

    LinkOrderFn on_order;
    LinkReplyFn on_reply;
    void *order_data, *reply_data;
};

static void deliver_orders(const Link *link, const GByteArray *batch)
{
    size_t position = 0;
    for (Tf__Order *order;
         (order = message_next_packed(&tf__order__descriptor, batch->data, batch->len, &position));
         message_free(order))
        link->on_order(order, link->order_data);
}

static void deliver_replies(const Link *link, uint32_t rank, const GByteArray *batch)
{
    size_t position = 0;
    for (Tf__Reply *reply;
         (reply = message_next_packed(&tf__reply__descriptor, batch->data, batch->len, &position));
         message_free(reply))
        link->on_reply(rank, reply, link->reply_data);
}

static void on_batch(int rank, const GByteArray *batch, void *data)
{
    Link *link = data;
    link->wait_ms = POLL_MIN_MS;
    if (link->rank == 0)
        deliver_replies(link, (uint32_t)rank, batch);
    else
        deliver_orders(link, batch);
}

static void deliver_own(Link *link)
{
    g_autoptr(GByteArray) replies = g_steal_pointer(&link->replies);
    if (replies)
        deliver_replies(link, 0, replies);
    g_autoptr(GByteArray) orders = g_steal_pointer(&link->orders[0]);
    if (orders)
        deliver_orders(link, orders);
}

static void send_batches(Link *link)
{
    if (link->rank > 0 && link->replies)
        wire_send(link->wire, 0, g_steal_pointer(&link->replies));
    for (uint32_t rank = 1; link->rank == 0 && rank < link->size; rank++)
        if (link->orders[rank])
            wire_send(link->wire, (int)rank, g_steal_pointer(&link->orders[rank]));
}

static void on_timer(uv_timer_t *timer)
{
    Link *link = timer->data;
    link->wait_ms = MIN(2 * link->wait_ms, POLL_MAX_MS);
    if (link->wire && wire_poll(link->wire, on_batch, link))
        link->wait_ms = POLL_MIN_MS;
    if (link->wire) /* First, so that the others do not wait while rank 0 carries out its orders. */
        send_batches(link);
    if (link->rank == 0)
        deliver_own(link);
    if (link->wire) {
        send_batches(link);
        uv_timer_start(timer, on_timer, link->wait_ms, 0);
    }
}

static void post(Link *link, GByteArray **batch, const void *message)
{
    if (link->hung_up)
        return;
    if (!*batch)
        *batch = g_byte_array_new();
    message_append_packed(*batch, message);
    if (link->wait_ms > POLL_MIN_MS) {
        link->wait_ms = POLL_MIN_MS;
        /* A rank that is alone has no messages to save, and a slot may be waiting for the answer.
         */
        uv_timer_start(&link->timer, on_timer, link->wire ? POLL_MIN_MS : 0, 0);
    }
}

Link *link_open(uv_loop_t *loop, const Launcher *launcher, GError **error)
{
    Wire *wire = NULL;
    if (launcher->size != 1 && !(wire = wire_open(launcher, error)))
        return NULL;

    Link *link = g_new(Link, 1);
    *link = (Link){.wire = wire,
                   .rank = wire ? (uint32_t)wire_rank(wire) : 0,
                   .size = wire ? (uint32_t)wire_size(wire) : 1,
                   .wait_ms = POLL_MIN_MS};
    link->orders = g_new0(GByteArray *, link->size);
    uv_timer_init(loop, &link->timer);
    link->timer.data = link;
    uv_timer_start(&link->timer, on_timer, 0, 0);
    return link;
}

uint32_t link_rank(const Link *link)
{
    return link->rank;
}

uint32_t link_size(const Link *link)
{
    return link->size;
}

void link_on_order(Link *link, LinkOrderFn on_order, void *data)
{
    link->on_order = on_order;
    link->order_data = data;
}

void link_on_reply(Link *link, LinkReplyFn on_reply, void *data)
{
    link->on_reply = on_reply;
    link->reply_data = data;
}

void link_order(Link *link, uint32_t rank, const Tf__Order *order)
{
    post(link, &link->orders[rank], order);
}

void link_reply(Link *link, const Tf__Reply *reply)
{
    post(link, &link->replies, reply);
}

static void on_closed(uv_handle_t *timer)
{
    Link *link = timer->data;
    g_clear_pointer(&link->replies, g_byte_array_unref);
    g_clear_pointer(&link->orders[0], g_byte_array_unref);
    g_free(link->orders);
    g_free(link);
}

void link_hang_up(Link *link)
{
    if (link->wire)
        send_batches(link);
    uv_timer_stop(&link->timer);
    link->hung_up = true;
}

void link_close(Link *link, bool whole, int status)
{
    if (link->wire && !whole)
        wire_abort(status);
    if (link->wire)
        wire_close(link->wire, status);
    uv_close((uv_handle_t *)&link->timer, on_closed);
}
