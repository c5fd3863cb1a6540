#include "worker/task/outbox.h"

#include "proto/outcome.h"

enum { HOLD_MS = 300 };

/* How a parent tells of a child that got SIGHUP, INT, KILL, USR1 or TERM. A false match only delays
 * a result. */
static const char signs_of_a_signal[] =
    "SIG(HUP|INT|KILL|USR1|TERM)|[Ss]ignal|Terminated|Killed|KeyboardInterrupt|"
    "(?<![\\w.])(-(2|9|10|15)|129|130|137|138|143)(?![\\w]|\\.\\d)|"
    "Connection (reset|closed)|Broken ?P|EOFError";

typedef struct {
    Tf__Reply *reply;
    uint64_t due_ms;
} Letter;

struct Outbox {
    ReplyFn send;
    void *data;
    GQueue letters;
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

/* The death of the test's own process has been held back already. */
static bool is_suspect(const Tf__Reply *reply)
{
    return is_failure(reply) && reply->result->attempt->outcome != TF__OUTCOME__CRASHED &&
           g_regex_match_simple(signs_of_a_signal, reply->result->attempt->message, 0, 0);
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
    for (Letter *letter; (letter = g_queue_peek_head(&outbox->letters));) {
        if (!excuse && letter->due_ms > now_ms) {
            uv_timer_start(&outbox->timer, on_due, letter->due_ms - now_ms, 0);
            return;
        }
        if (!excuse || !is_failure(letter->reply))
            outbox->send(letter->reply, outbox->data);
        message_free(letter->reply);
        g_free(g_queue_pop_head(&outbox->letters));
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
    bool suspect = is_suspect(reply);
    if (!suspect && g_queue_is_empty(&outbox->letters)) {
        outbox->send(reply, outbox->data);
        return;
    }
    Letter *letter = g_new(Letter, 1);
    *letter = (Letter){message_copy(reply), suspect ? uv_now(outbox->timer.loop) + HOLD_MS : 0};
    g_queue_push_tail(&outbox->letters, letter);
    if (outbox->letters.length == 1)
        send_due(outbox, false);
}

void outbox_excuse(Outbox *outbox)
{
    send_due(outbox, true);
}

void outbox_close(Outbox *outbox, void (*closed)(void *data), void *data)
{
    outbox->closed = closed;
    outbox->closed_data = data;
    send_due(outbox, false);
}
