#include "runner/coordinator/rank.h"

#include "proto/transport/uplink.h"
#include "runner/plan/inspection.h"
#include "worker/process/fork_server.h"
#include "worker/worker.h"

#include <signal.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM};
enum { N_SIGNALS = G_N_ELEMENTS(stop_signals) };

struct Rank {
    Link *link;
    Worker *worker; /* NULL once it works no more. */
    RankStage state;
    uint64_t patience_ms, silent_ms, beats;
    uv_timer_t heart;
    uv_signal_t signals[N_SIGNALS];
    int open_handles;
};

static void on_worker_reply(const Tf__Reply *reply, void *data)
{
    const Rank *rank = data;
    link_reply(rank->link, reply);
}

static void stop_working(Rank *rank)
{
    g_clear_pointer(&rank->worker, worker_close);
}

static void on_inspected(const Tf__Inspection *inspection, void *data)
{
    link_reply(data, REPLY(INSPECTION, inspection, (Tf__Inspection *)inspection));
}

static void on_order(const Tf__Order *order, void *data)
{
    Rank *rank = data;
    rank->silent_ms = 0;
    if (order->kind_case == TF__ORDER__KIND_GREETING)
        rank->patience_ms = order->greeting->patience_ms;
    if (order->kind_case == TF__ORDER__KIND_INSPECT) {
        inspection_start(rank->heart.loop, order->inspect, on_inspected, rank->link);
    } else if (order->kind_case == TF__ORDER__KIND_DISMISS) {
        stop_working(rank);
    } else if (order->kind_case == TF__ORDER__KIND_STOP) {
        stop_working(rank);
        rank->state = RANK_STOPPED;
    } else if (order->kind_case == TF__ORDER__KIND_ROLL_CALL) {
        link_reply(rank->link, REPLY(PRESENT, present, true));
    } else if (order->kind_case != TF__ORDER__KIND_HEARTBEAT && rank->worker) {
        worker_obey(rank->worker, order);
    }
}

static void give_up(Rank *rank, int signal)
{
    stop_working(rank);
    link_reply(rank->link, REPLY(SIGNALLED, signalled, (uint32_t)signal));
    if (uplink_step() && !launcher_warns_with(signal))
        rank->state = RANK_DOOMED;
}

static void on_beat(uv_timer_t *heart)
{
    Rank *rank = heart->data;
    if (rank->worker && fork_server_is_lost())
        give_up(rank, SIGCHLD);
    if (link_rank(rank->link) == 0)
        return;
    if (heartbeat_is_due(++rank->beats, rank->patience_ms))
        link_reply(rank->link, REPLY(HEARTBEAT, heartbeat, true));

    /* Longer than rank 0's patience: giving up on it ends the whole run. */
    rank->silent_ms += HEARTBEAT_MS;
    if (rank->silent_ms > rank->patience_ms * 3 / 2 && rank->state == RANK_SERVING) {
        stop_working(rank);
        rank->state = RANK_ORPHANED;
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    give_up(handle->data, number);
}

bool heartbeat_is_due(uint64_t beat, uint64_t patience_ms)
{
    enum { BEATS_PER_PATIENCE = 10 };
    uint64_t period_ms = MIN(patience_ms, DEFAULT_PATIENCE_MS) / BEATS_PER_PATIENCE;
    return beat % MAX(1, period_ms / HEARTBEAT_MS) == 0;
}

Rank *rank_new(uv_loop_t *loop, Link *link)
{
    Rank *rank = g_new(Rank, 1);
    *rank = (Rank){.link = link,
                   .worker = worker_new(loop, on_worker_reply, rank),
                   .patience_ms = DEFAULT_PATIENCE_MS,
                   .open_handles = 1 + N_SIGNALS};
    link_on_order(link, on_order, rank);

    uv_timer_init(loop, &rank->heart);
    rank->heart.data = rank;
    uv_timer_start(&rank->heart, on_beat, HEARTBEAT_MS, HEARTBEAT_MS);

    for (int i = 0; i < N_SIGNALS; i++) {
        uv_signal_init(loop, &rank->signals[i]);
        rank->signals[i].data = rank;
        if (launcher_stops_with(stop_signals[i]))
            uv_signal_start(&rank->signals[i], on_signal, stop_signals[i]);
    }
    return rank;
}

RankStage rank_stage(const Rank *rank)
{
    return rank->state;
}

static void on_closed(uv_handle_t *handle)
{
    Rank *rank = handle->data;
    if (--rank->open_handles == 0)
        g_free(rank);
}

void rank_close(Rank *rank)
{
    stop_working(rank);
    uv_close((uv_handle_t *)&rank->heart, on_closed);
    for (int i = 0; i < N_SIGNALS; i++) {
        uv_close((uv_handle_t *)&rank->signals[i], on_closed);
        signal(stop_signals[i], SIG_IGN);
    }
}
