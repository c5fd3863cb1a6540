#include "worker/task/outbox.h"

#include "proto/outcome.h"
#include "proto/transport/launcher.h"
#include "proto/util/limits.h"
#include "worker/task/signs.h"

#include <signal.h>

typedef struct {
    Tf__Reply *reply;
    uint64_t due_ms; /* Zero if it only waits behind another. */
} HeldReply;

struct Outbox {
    ReplyFn send;
    void *data;
    GQueue waiting;
    uint64_t exit_due_ms; /* Until then, replies may follow from a death by the job's signal. */
    uv_timer_t timer;
    void (*closed)(void *data);
    void *closed_data;
};

Outbox *outbox_new(uv_loop_t *loop, ReplyFn send, void *data)
{
    Outbox *outbox = g_new(Outbox, 1);
    *outbox = (Outbox){.send = send, .data = data};
    uv_timer_init(loop, &outbox->timer);
    outbox->timer.data = outbox;
    return outbox;
}

static bool is_failure(const Tf__Reply *reply)
{
    return reply->kind_case == TF__REPLY__KIND_RESULT &&
           outcome_fails(reply->result->attempt->outcome, reply->result->attempt->strict);
}

/* Returns the time before which the reply must not be sent, or zero. */
static uint64_t find_due_ms(const Outbox *outbox, const Tf__Reply *reply)
{
    uint64_t now_ms = uv_now(outbox->timer.loop);
    if (now_ms < outbox->exit_due_ms)
        return outbox->exit_due_ms;
    /* A false sign only delays a result. */
    bool tells_of_signal = is_failure(reply) && signs_of_signal(reply->result->attempt);
    return tells_of_signal ? now_ms + LIMIT_SIGNAL_SPREAD_MS : 0;
}

static void on_closed(uv_handle_t *timer)
{
    Outbox *outbox = timer->data;
    outbox->closed(outbox->closed_data);
    g_free(outbox);
}

static void on_due(uv_timer_t *timer);

static void send_due(Outbox *outbox, bool excuse)
{
    uint64_t now_ms = uv_now(outbox->timer.loop);
    uv_timer_stop(&outbox->timer);
    for (HeldReply *held; (held = g_queue_peek_head(&outbox->waiting));) {
        if (!excuse && held->due_ms > now_ms) {
            uv_timer_start(&outbox->timer, on_due, held->due_ms - now_ms, 0);
            return;
        }
        if (!excuse || !(held->due_ms || is_failure(held->reply)))
            outbox->send(held->reply, outbox->data);
        message_free(held->reply);
        g_free(g_queue_pop_head(&outbox->waiting));
    }
    if (outbox->closed && !uv_is_closing((uv_handle_t *)&outbox->timer))
        uv_close((uv_handle_t *)&outbox->timer, on_closed);
}

static void on_due(uv_timer_t *timer)
{
    send_due(timer->data, false);
}

void outbox_send(Outbox *outbox, const Tf__Reply *reply)
{
    uint64_t due_ms = find_due_ms(outbox, reply);
    if (!due_ms && g_queue_is_empty(&outbox->waiting)) {
        outbox->send(reply, outbox->data);
        return;
    }
    HeldReply *held = g_new(HeldReply, 1);
    *held = (HeldReply){message_copy(reply), due_ms};
    g_queue_push_tail(&outbox->waiting, held);
    if (outbox->waiting.length == 1)
        send_due(outbox, false);
}

void outbox_note_exit(Outbox *outbox, const Exit *exit)
{
    /* A shell reports its child's signal as 128 plus its number. */
    int signal = exit->signal ? exit->signal : exit->status - 128;
    if (!exit->timed_out && (signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
                             signal == SIGKILL || launcher_warns_with(signal)))
        outbox->exit_due_ms = uv_now(outbox->timer.loop) + LIMIT_SIGNAL_SPREAD_MS;
}

void outbox_excuse(Outbox *outbox)
{
    outbox->exit_due_ms = 0;
    send_due(outbox, true);
}

void outbox_close(Outbox *outbox, void (*closed)(void *data), void *data)
{
    outbox->closed = closed;
    outbox->closed_data = data;
    send_due(outbox, false);
}
