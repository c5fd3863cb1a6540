#include "runner/coordinator/rank.h"

#include "worker/worker.h"

#include <signal.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGHUP};
enum { N_SIGNALS = G_N_ELEMENTS(stop_signals) };

struct Member {
    Link *link;
    Worker *worker; /* NULL once it works no more. */
    MemberState state;
    uint64_t patience_ms, silent_ms, beats;
    uv_timer_t heart;
    uv_signal_t signals[N_SIGNALS];
    int open_handles;
};

static void on_worker_reply(const Tf__Reply *reply, void *data)
{
    const Member *member = data;
    link_reply(member->link, reply);
}

static void stop_working(Member *member)
{
    g_clear_pointer(&member->worker, worker_close);
}

static void greet(Member *member, const Tf__Greeting *greeting)
{
    member->patience_ms = greeting->patience_ms;
    g_autoptr(Tf__Hello) hello = worker_hello(greeting->gpus);
    link_reply(member->link, REPLY(HELLO, hello, hello));
}

static void on_order(const Tf__Order *order, void *data)
{
    Member *member = data;
    member->silent_ms = 0;
    if (order->kind_case == TF__ORDER__KIND_GREETING) {
        greet(member, order->greeting);
    } else if (order->kind_case == TF__ORDER__KIND_DISMISS) {
        stop_working(member);
    } else if (order->kind_case == TF__ORDER__KIND_STOP) {
        stop_working(member);
        member->state = MEMBER_STOPPED;
    } else if (order->kind_case == TF__ORDER__KIND_ROLL_CALL) {
        link_reply(member->link, REPLY(PRESENT, present, true));
    } else if (order->kind_case != TF__ORDER__KIND_HEARTBEAT && member->worker) {
        worker_obey(member->worker, order);
    }
}

static void on_beat(uv_timer_t *heart)
{
    Member *member = heart->data;
    if (heartbeat_is_due(++member->beats, member->patience_ms))
        link_reply(member->link, REPLY(HEARTBEAT, heartbeat, true));

    /* Longer than rank 0's patience: giving up on it ends the whole run. */
    member->silent_ms += HEARTBEAT_MS;
    if (member->silent_ms > member->patience_ms * 3 / 2 && member->state == MEMBER_SERVING) {
        stop_working(member);
        member->state = MEMBER_ORPHANED;
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    Member *member = handle->data;
    stop_working(member);
    link_reply(member->link, REPLY(SIGNALLED, signalled, (uint32_t)number));
}

bool heartbeat_is_due(uint64_t beat, uint64_t patience_ms)
{
    enum { BEATS_PER_PATIENCE = 10 };
    uint64_t period_ms = MIN(patience_ms, DEFAULT_PATIENCE_MS) / BEATS_PER_PATIENCE;
    return beat % MAX(1, period_ms / HEARTBEAT_MS) == 0;
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

Member *member_new(uv_loop_t *loop, Link *link)
{
    Member *member = g_new(Member, 1);
    *member = (Member){.link = link,
                       .worker = worker_new(loop, on_worker_reply, member),
                       .patience_ms = DEFAULT_PATIENCE_MS,
                       .open_handles = 1 + N_SIGNALS};
    link_on_order(link, on_order, member);

    uv_timer_init(loop, &member->heart);
    member->heart.data = member;
    if (link_rank(link) > 0)
        uv_timer_start(&member->heart, on_beat, HEARTBEAT_MS, HEARTBEAT_MS);

    for (int i = 0; i < N_SIGNALS; i++) {
        uv_signal_init(loop, &member->signals[i]);
        member->signals[i].data = member;
        if (stop_signals[i] != SIGHUP || !is_ignored(SIGHUP)) /* Respect nohup. */
            uv_signal_start(&member->signals[i], on_signal, stop_signals[i]);
    }
    return member;
}

MemberState member_state(const Member *member)
{
    return member->state;
}

static void on_closed(uv_handle_t *handle)
{
    Member *member = handle->data;
    if (--member->open_handles == 0)
        g_free(member);
}

void member_close(Member *member)
{
    stop_working(member);
    uv_close((uv_handle_t *)&member->heart, on_closed);
    for (int i = 0; i < N_SIGNALS; i++) {
        uv_close((uv_handle_t *)&member->signals[i], on_closed);
        signal(stop_signals[i], SIG_IGN);
    }
}
