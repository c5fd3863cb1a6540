#include "runner/coordinator/ranks.h"

#include "proto/transport/uplink.h"
#include "proto/util/awake.h"
#include "proto/util/console.h"
#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "runner/coordinator/rank.h"
#include "worker/adapters/adapters.h"
#include "worker/node/share.h"
#include "worker/process/fork_server.h"
#include "worker/process/origin.h"
#include "worker/process/process.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* An interrupted run can only be resumed if it has its plan, so that is waited for. */
    PLANNING_GRACE_MS = 20 * 1000,
    STATUS_CUT_SHORT = 3,
};

typedef struct {
    RankReport public;
    uint64_t silent_ms;
    bool silent;     /* Dead or frozen, for all we know. It gets only the orders that set it up. */
    bool may_return; /* Its silence is all that it is gone for. */
    bool present;    /* It answered the roll call. */
    int signal;      /* It got this, `signalled_ms` ago. */
    uint64_t signalled_ms;
} RankWatch;

struct Ranks {
    uv_loop_t loop;
    Link *link;
    Rank *own;
    RankWatch *each;
    uint32_t size;
    uv_timer_t heart;
    int64_t joined_ms;
    uint64_t patience_ms, beats;
    RanksListener listener;
    void *listener_data;
    char *interruption;
    uint64_t interrupted_ms; /* How long ago. */
    int64_t first_sigint_us;
    bool calling_roll;
};

void ranks_order(Ranks *ranks, uint32_t rank, const Tf__Order *order)
{
    bool sets_up =
        order->kind_case == TF__ORDER__KIND_SETUP || order->kind_case == TF__ORDER__KIND_CHECK;
    if (!ranks->each[rank].silent || sets_up)
        link_order(ranks->link, rank, order);
}

void ranks_dismiss(Ranks *ranks, uint32_t rank, const char *why)
{
    if (!ranks->each[rank].public.gone)
        ranks->each[rank].public.gone = g_strdup(why);
    ranks->each[rank].may_return = false;
    ranks_order(ranks, rank, ORDER(DISMISS, dismiss, true));
}

void ranks_halt(Ranks *ranks, const char *reason)
{
    if (ranks->interruption)
        return;
    ranks->interruption = g_strdup(reason);
    for (uint32_t rank = 0; rank < ranks->size; rank++)
        ranks_order(ranks, rank, ORDER(DISMISS, dismiss, true));
}

void ranks_interrupt(Ranks *ranks, const char *reason)
{
    if (!ranks->interruption)
        uplink_say(UPLINK_STOP, 0, reason);
    ranks_halt(ranks, reason);
}

static void lose(Ranks *ranks, uint32_t rank, const char *why)
{
    if (ranks->each[rank].public.gone || ranks->interruption)
        return;
    ranks_dismiss(ranks, rank, why);
    if (ranks->listener)
        ranks->listener(rank, NULL, ranks->listener_data);
}

/* Someone is waiting at a terminal. A step that blocks, on a huge tree or a dead file server,
 * cannot be cancelled; but the journal and the keepers make it safe to leave at any moment. */
static void heed_sigint(Ranks *ranks)
{
    adapter_cancel_discovery();
    int64_t now_us = g_get_monotonic_time();
    if (!ranks->first_sigint_us)
        ranks->first_sigint_us = now_us;
    if (ranks->size == 1 && now_us - ranks->first_sigint_us > LAUNCHER_ECHO_MS * 1000) {
        console_printf("testfan: stopped at once, because it got SIGINT again\n");
        console_flush();
        _exit(STATUS_CUT_SHORT);
    }
}

/* Returns what became of a rank, which the caller frees. */
static char *describe_signal(int number)
{
    return number == SIGCHLD ? g_strdup("lost its fork server")
                             : g_strconcat("got ", process_signal_name(number), NULL);
}

static void on_signalled(Ranks *ranks, uint32_t rank, int number)
{
    g_autofree char *what = describe_signal(number);
    g_autofree char *reason = g_strconcat("it ", what, NULL);
    if (rank == 0 && number == SIGINT)
        heed_sigint(ranks);
    if ((rank == 0 && number == SIGINT) || launcher_warns_with(number))
        ranks_interrupt(ranks, reason);
    else if (rank == 0)
        ranks_halt(ranks, reason);
    else if (!ranks->each[rank].signal)
        ranks->each[rank].signal = number;
}

/* Its work has gone to others, so it must end that before it gets any more. */
static void on_thawed(Ranks *ranks, uint32_t number)
{
    RankWatch *rank = &ranks->each[number];
    rank->silent = false;
    bool is_wanted = rank->may_return && !ranks->interruption;
    ranks_order(ranks, number,
                is_wanted ? ORDER(RESET, reset, true) : ORDER(DISMISS, dismiss, true));
    if (ranks->calling_roll)
        ranks_order(ranks, number, ORDER(ROLL_CALL, roll_call, true));
}

/* One that was silent when the nodes were shared out has no share to come back to. */
static bool readmit(RankWatch *rank)
{
    if (!rank->may_return || rank->signal || (rank->public.setup && !rank->public.setup->slots))
        return false;
    rank->may_return = false;
    g_clear_pointer(&rank->public.gone, g_free);
    return true;
}

static void on_reply(uint32_t number, const Tf__Reply *reply, void *data)
{
    Ranks *ranks = data;
    RankWatch *rank = &ranks->each[number];
    rank->silent_ms = 0;
    if (rank->silent)
        on_thawed(ranks, number);
    if (reply->kind_case == TF__REPLY__KIND_SIGNALLED)
        on_signalled(ranks, number, (int)reply->signalled);
    else if (reply->kind_case == TF__REPLY__KIND_PRESENT)
        rank->present = true;
    else if (reply->kind_case == TF__REPLY__KIND_HELLO)
        rank->public.hello = message_copy(reply->hello);
    else if (reply->kind_case == TF__REPLY__KIND_READY)
        rank->public.ready = message_copy(reply->ready);
    else if (reply->kind_case == TF__REPLY__KIND_INSPECTION)
        rank->public.inspection = message_copy(reply->inspection);
    else if (reply->kind_case == TF__REPLY__KIND_HEARTBEAT ||
             (reply->kind_case == TF__REPLY__KIND_IDLE && !readmit(rank)))
        return;

    if (ranks->listener && !rank->public.gone)
        ranks->listener(number, reply, ranks->listener_data);
}

static void say_alive(const Ranks *ranks)
{
    uplink_say(UPLINK_ALIVE, ranks->patience_ms, "");
}

static void on_beat(uv_timer_t *heart)
{
    Ranks *ranks = heart->data;
    if (ranks->interruption && (ranks->interrupted_ms += HEARTBEAT_MS) == PLANNING_GRACE_MS)
        adapter_cancel_discovery();
    bool due = heartbeat_is_due(++ranks->beats, ranks->patience_ms);
    if (due)
        say_alive(ranks);
    for (uint32_t number = 1; number < ranks->size; number++) {
        RankWatch *rank = &ranks->each[number];
        if (due)
            ranks_order(ranks, number, ORDER(HEARTBEAT, heartbeat, true));
        /* The signal was for that rank alone if rank 0 has still had none. */
        if (rank->signal && (rank->signalled_ms += HEARTBEAT_MS) > LIMIT_SIGNAL_SPREAD_MS) {
            g_autofree char *why = describe_signal(rank->signal);
            lose(ranks, number, why);
        }
        if (!rank->silent && (rank->silent_ms += HEARTBEAT_MS) > ranks->patience_ms) {
            rank->silent = true;
            bool may_return = rank->may_return || !rank->public.gone;
            g_autofree char *why = g_strconcat(
                "was silent for ", text_duration((int64_t)ranks->patience_ms * 1000).text, NULL);
            lose(ranks, number, why);
            rank->may_return = may_return;
        }
    }
}

/* Waits until rank 0's own tests are gone, and then ends the link. */
static void leave(Ranks *ranks, bool whole, int status)
{
    bool is_doomed = rank_stage(ranks->own) == RANK_DOOMED;
    rank_close(ranks->own);
    link_hang_up(ranks->link);
    uv_run(&ranks->loop, UV_RUN_DEFAULT);
    fork_server_stop();
    console_flush();
    if (is_doomed) /* An abort would not leave the others the time to clear up. */
        _exit(STATUS_CUT_SHORT);
    uplink_close();
    link_close(ranks->link, whole, status);
    uv_run(&ranks->loop, UV_RUN_DEFAULT);
    uv_loop_close(&ranks->loop);
}

static void serve(Ranks *ranks)
{
    while (rank_stage(ranks->own) == RANK_SERVING)
        ranks_turn(ranks);
    bool orphaned = rank_stage(ranks->own) == RANK_ORPHANED;
    if (orphaned)
        console_printf("testfan: rank %u gives up, because rank 0 has fallen silent\n",
                       link_rank(ranks->link));
    leave(ranks, !orphaned, orphaned ? STATUS_CUT_SHORT : 0);
}

Ranks *ranks_join(const Launcher *launcher, GError **error)
{
    origin_remember();
    uplink_open(origin_node());
    fork_server_start(); /* Before MPI opens the fabric. */
    /* Over TCP, a send to a dead rank raises the first; a full quota may raise the second. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    g_autofree Ranks *ranks = g_new0(Ranks, 1);
    int problem = uv_loop_init(&ranks->loop);
    if (problem) {
        fail(error, "cannot start: %s", uv_strerror(problem));
        return NULL;
    }
    ranks->joined_ms = awake_ms();
    ranks->link = link_open(&ranks->loop, launcher, error);
    if (!ranks->link) {
        uv_loop_close(&ranks->loop);
        return NULL;
    }
    ranks->own = rank_new(&ranks->loop, ranks->link);
    if (link_rank(ranks->link) > 0) {
        serve(ranks);
        return NULL;
    }
    ranks->size = link_size(ranks->link);
    ranks->each = g_new0(RankWatch, ranks->size);
    ranks->patience_ms = DEFAULT_PATIENCE_MS;
    link_on_reply(ranks->link, on_reply, ranks);
    uv_timer_init(&ranks->loop, &ranks->heart);
    ranks->heart.data = ranks;
    uv_timer_start(&ranks->heart, on_beat, HEARTBEAT_MS, HEARTBEAT_MS);
    say_alive(ranks);
    return g_steal_pointer(&ranks);
}

/* MPI can only be ended in good order if every rank is there now, not just a while ago. */
static bool call_roll(Ranks *ranks)
{
    ranks->calling_roll = true;
    for (uint32_t rank = 1; rank < ranks->size; rank++)
        ranks_order(ranks, rank, ORDER(ROLL_CALL, roll_call, true));
    bool whole = true;
    for (uint32_t rank = 1; rank < ranks->size; rank++) {
        while (!ranks->each[rank].present && !ranks->each[rank].silent &&
               rank_stage(ranks->own) != RANK_DOOMED)
            ranks_turn(ranks);
        whole &= ranks->each[rank].present;
    }
    return whole;
}

void ranks_close(Ranks *ranks, int status)
{
    ranks_listen(ranks, NULL, NULL);
    ranks_halt(ranks, "the run is over");
    adapter_cancel_discovery();
    bool whole = rank_stage(ranks->own) != RANK_DOOMED && call_roll(ranks);
    for (uint32_t rank = 1; whole && rank < ranks->size; rank++)
        ranks_order(ranks, rank, ORDER(STOP, stop, true));
    uv_close((uv_handle_t *)&ranks->heart, NULL);
    leave(ranks, whole, status);

    for (uint32_t i = 0; i < ranks->size; i++) {
        RankReport *rank = &ranks->each[i].public;
        message_free(rank->hello);
        message_free(rank->setup);
        message_free(rank->ready);
        message_free(rank->inspection);
        g_free(rank->gone);
    }
    g_free(ranks->each);
    g_free(ranks->interruption);
    g_free(ranks);
}

void ranks_gather(Ranks *ranks, const Tf__Settings *settings, uint64_t patience_ms)
{
    Tf__Greeting greeting = TF__GREETING__INIT;
    greeting.settings = (Tf__Settings *)settings;
    greeting.patience_ms = ranks->patience_ms = patience_ms;
    for (uint32_t rank = 0; rank < ranks->size; rank++) {
        ranks->each[rank].silent_ms = 0;
        ranks_order(ranks, rank, ORDER(GREETING, greeting, &greeting));
    }

    g_autofree Tf__Hello **hellos = g_new0(Tf__Hello *, ranks->size);
    for (uint32_t i = 0; i < ranks->size; i++) {
        const RankReport *rank = ranks_get(ranks, i);
        while (!rank->hello && !rank->gone && !ranks->interruption)
            ranks_turn(ranks);
        hellos[i] = rank->hello;
    }

    g_autoptr(GPtrArray) shares = share_out(hellos, ranks->size, settings);
    for (uint32_t i = 0; i < ranks->size; i++) {
        Tf__Setup setup = *(Tf__Setup *)shares->pdata[i];
        ranks->each[i].public.setup = message_copy(&setup);
        setup.settings = (Tf__Settings *)settings;
        if (hellos[i] && *hellos[i]->problem)
            ranks_dismiss(ranks, i, hellos[i]->problem);
        else if (hellos[i])
            ranks_order(ranks, i, ORDER(SETUP, setup, &setup));
    }
}

typedef struct {
    uv_work_t work;
    RanksJob job;
    void *data;
    GError **error;
    bool succeeded, done;
} Offload;

static void do_job(uv_work_t *work)
{
    Offload *offload = work->data;
    offload->succeeded = offload->job(offload->data, offload->error);
}

static void after_job(uv_work_t *work, int status G_GNUC_UNUSED)
{
    Offload *offload = work->data;
    offload->done = true;
}

bool ranks_offload(Ranks *ranks, RanksJob job, void *data, GError **error)
{
    Offload offload = {.work.data = &offload, .job = job, .data = data, .error = error};
    uv_queue_work(&ranks->loop, &offload.work, do_job, after_job);
    while (!offload.done)
        ranks_turn(ranks);
    return offload.succeeded;
}

void ranks_turn(Ranks *ranks)
{
    uv_run(&ranks->loop, UV_RUN_ONCE);
}

void ranks_listen(Ranks *ranks, RanksListener listener, void *data)
{
    ranks->listener = listener;
    ranks->listener_data = data;
}

uv_loop_t *ranks_loop(Ranks *ranks)
{
    return &ranks->loop;
}

int64_t ranks_age_ms(const Ranks *ranks)
{
    return awake_ms() - ranks->joined_ms;
}

uint32_t ranks_count(const Ranks *ranks)
{
    return ranks->size;
}

const RankReport *ranks_get(const Ranks *ranks, uint32_t rank)
{
    return &ranks->each[rank].public;
}

char *ranks_describe(const Ranks *ranks, uint32_t rank)
{
    const Tf__Hello *hello = ranks_get(ranks, rank)->hello;
    return g_strdup_printf("rank %u%s%s", rank, hello ? " on " : "", hello ? hello->node : "");
}

const char *ranks_interruption(const Ranks *ranks)
{
    return ranks->interruption;
}
