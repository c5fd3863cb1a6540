#include "runner/coordinator/ranks.h"

#include "proto/util/text.h"
#include "runner/coordinator/rank.h"
#include "worker/adapters/adapters.h"
#include "worker/node/share.h"
#include "worker/process/origin.h"
#include "worker/process/process.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* A signal to the job reaches the ranks at slightly different times. A rank has left by itself
     * only if rank 0 has still had none this much later. */
    SIGNAL_SPREAD_MS = 2000,
    /* An interrupted run can only be resumed if it has its plan, so that is waited for. */
    PLANNING_GRACE_MS = 20 * 1000,
    /* A wrapper may pass on a Ctrl-C that we got ourselves. A later one is the user's second. */
    IMPATIENCE_MS = 2000,
    STATUS_CUT_SHORT = 3,
};

typedef struct {
    TeamRank public;
    uint64_t silent_ms;
    bool silent;  /* Dead or frozen, for all we know. Nothing is sent to it. */
    bool present; /* It answered the roll call. */
    int signal;   /* It got this, `signalled_ms` ago. */
    uint64_t signalled_ms;
} Rank;

struct Team {
    uv_loop_t loop;
    Link *link;
    Member *member;
    Rank *ranks;
    uint32_t size;
    uv_timer_t heart;
    uint64_t joined_ms, patience_ms, beats;
    TeamListener listener;
    void *listener_data;
    char *interruption;
    uint64_t interrupted_ms; /* How long ago. */
    int64_t first_sigint_us;
    bool calling_roll;
};

void team_order(Team *team, uint32_t rank, const Tf__Order *order)
{
    if (!team->ranks[rank].silent)
        link_order(team->link, rank, order);
}

void team_dismiss(Team *team, uint32_t rank, const char *why)
{
    if (!team->ranks[rank].public.gone)
        team->ranks[rank].public.gone = g_strdup(why);
    team_order(team, rank, ORDER(DISMISS, dismiss, true));
}

void team_interrupt(Team *team, const char *reason)
{
    if (team->interruption)
        return;
    team->interruption = g_strdup(reason);
    for (uint32_t rank = 0; rank < team->size; rank++)
        team_order(team, rank, ORDER(DISMISS, dismiss, true));
}

static void lose(Team *team, uint32_t rank, const char *why)
{
    if (team->ranks[rank].public.gone || team->interruption)
        return;
    team_dismiss(team, rank, why);
    if (team->listener)
        team->listener(rank, NULL, team->listener_data);
}

/* Someone is waiting at a terminal. A step that blocks, on a huge tree or a dead file server,
 * cannot be cancelled; but the journal and the keepers make it safe to leave at any moment. */
static void heed_sigint(Team *team)
{
    adapter_cancel_discovery();
    int64_t now_us = g_get_monotonic_time();
    if (!team->first_sigint_us)
        team->first_sigint_us = now_us;
    if (team->size == 1 && now_us - team->first_sigint_us > IMPATIENCE_MS * 1000) {
        fputs("testfan: stopped at once, because it got SIGINT again\n", stderr);
        _exit(STATUS_CUT_SHORT);
    }
}

static void on_signalled(Team *team, uint32_t rank, int number)
{
    g_autofree char *reason = g_strconcat("it got ", process_signal_name(number), NULL);
    if (rank == 0 && number == SIGINT)
        heed_sigint(team);
    if (rank == 0 || number == SIGUSR1)
        team_interrupt(team, reason);
    else if (!team->ranks[rank].signal)
        team->ranks[rank].signal = number;
}

static void on_reply(uint32_t number, const Tf__Reply *reply, void *data)
{
    Team *team = data;
    Rank *rank = &team->ranks[number];
    rank->silent_ms = 0;
    if (rank->silent) { /* It has thawed, but its work has gone to others. */
        rank->silent = false;
        team_order(team, number, ORDER(DISMISS, dismiss, true));
        if (team->calling_roll)
            team_order(team, number, ORDER(ROLL_CALL, roll_call, true));
    }
    if (reply->kind_case == TF__REPLY__KIND_SIGNALLED)
        on_signalled(team, number, (int)reply->signalled);
    else if (reply->kind_case == TF__REPLY__KIND_PRESENT)
        rank->present = true;
    else if (rank->public.gone || reply->kind_case == TF__REPLY__KIND_HEARTBEAT)
        return;
    else if (reply->kind_case == TF__REPLY__KIND_HELLO)
        rank->public.hello = message_copy(reply->hello);
    else if (reply->kind_case == TF__REPLY__KIND_READY)
        rank->public.ready = message_copy(reply->ready);

    if (team->listener && !rank->public.gone)
        team->listener(number, reply, team->listener_data);
}

static void on_beat(uv_timer_t *heart)
{
    Team *team = heart->data;
    if (team->interruption && (team->interrupted_ms += HEARTBEAT_MS) == PLANNING_GRACE_MS)
        adapter_cancel_discovery();
    bool due = heartbeat_is_due(++team->beats, team->patience_ms);
    for (uint32_t number = 1; number < team->size; number++) {
        Rank *rank = &team->ranks[number];
        if (due)
            team_order(team, number, ORDER(HEARTBEAT, heartbeat, true));
        if (rank->signal && (rank->signalled_ms += HEARTBEAT_MS) == SIGNAL_SPREAD_MS) {
            g_autofree char *why = g_strconcat("got ", process_signal_name(rank->signal), NULL);
            lose(team, number, why);
        }
        if (!rank->silent && (rank->silent_ms += HEARTBEAT_MS) > team->patience_ms) {
            rank->silent = true;
            g_autofree char *why = g_strconcat(
                "was silent for ", text_duration((int64_t)team->patience_ms * 1000).text, NULL);
            lose(team, number, why);
        }
    }
}

/* Waits until the member's tests are gone, and then ends the link. */
static void leave(Team *team, bool whole, int status)
{
    member_close(team->member);
    link_hang_up(team->link);
    uv_run(&team->loop, UV_RUN_DEFAULT);
    link_close(team->link, whole, status);
    uv_run(&team->loop, UV_RUN_DEFAULT);
    uv_loop_close(&team->loop);
}

static void serve(Team *team)
{
    while (member_state(team->member) == MEMBER_SERVING)
        team_turn(team);
    bool orphaned = member_state(team->member) == MEMBER_ORPHANED;
    if (orphaned)
        fprintf(stderr, "testfan: rank %u gives up, because rank 0 has fallen silent\n",
                link_rank(team->link));
    leave(team, !orphaned, orphaned ? STATUS_CUT_SHORT : 0);
}

Team *team_join(const Launcher *launcher, GError **error)
{
    origin_remember();
    /* Over TCP, a send to a dead rank raises the first; a full quota may raise the second. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    g_autofree Team *team = g_new0(Team, 1);
    uv_loop_init(&team->loop);
    team->joined_ms = uv_now(&team->loop);
    team->link = link_open(&team->loop, launcher, error);
    if (!team->link) {
        uv_loop_close(&team->loop);
        return NULL;
    }
    team->member = member_new(&team->loop, team->link);
    if (link_rank(team->link) > 0) {
        serve(team);
        return NULL;
    }
    team->size = link_size(team->link);
    team->ranks = g_new0(Rank, team->size);
    team->patience_ms = DEFAULT_PATIENCE_MS;
    link_on_reply(team->link, on_reply, team);
    uv_timer_init(&team->loop, &team->heart);
    team->heart.data = team;
    uv_timer_start(&team->heart, on_beat, HEARTBEAT_MS, HEARTBEAT_MS);
    return g_steal_pointer(&team);
}

/* MPI can only be ended in good order if every rank is there now, not just a while ago. */
static bool call_roll(Team *team)
{
    team->calling_roll = true;
    for (uint32_t rank = 1; rank < team->size; rank++)
        team_order(team, rank, ORDER(ROLL_CALL, roll_call, true));
    bool whole = true;
    for (uint32_t rank = 1; rank < team->size; rank++) {
        while (!team->ranks[rank].present && !team->ranks[rank].silent)
            team_turn(team);
        whole &= team->ranks[rank].present;
    }
    return whole;
}

void team_close(Team *team, int status)
{
    team_listen(team, NULL, NULL);
    team_interrupt(team, "the run is over");
    adapter_cancel_discovery();
    bool whole = call_roll(team);
    for (uint32_t rank = 1; whole && rank < team->size; rank++)
        team_order(team, rank, ORDER(STOP, stop, true));
    uv_close((uv_handle_t *)&team->heart, NULL);
    leave(team, whole, status);

    for (uint32_t i = 0; i < team->size; i++) {
        TeamRank *rank = &team->ranks[i].public;
        message_free(rank->hello);
        message_free(rank->setup);
        message_free(rank->ready);
        g_free(rank->gone);
    }
    g_free(team->ranks);
    g_free(team->interruption);
    g_free(team);
}

void team_muster(Team *team, const Tf__Settings *settings, uint64_t patience_ms)
{
    Tf__Greeting greeting = TF__GREETING__INIT;
    greeting.gpus = settings->gpus;
    greeting.patience_ms = team->patience_ms = patience_ms;
    for (uint32_t rank = 0; rank < team->size; rank++) {
        team->ranks[rank].silent_ms = 0;
        team_order(team, rank, ORDER(GREETING, greeting, &greeting));
    }

    g_autofree Tf__Hello **hellos = g_new0(Tf__Hello *, team->size);
    for (uint32_t i = 0; i < team->size; i++) {
        const TeamRank *rank = team_rank(team, i);
        while (!rank->hello && !rank->gone && !team->interruption)
            team_turn(team);
        hellos[i] = rank->hello;
    }

    g_autoptr(GPtrArray) shares = share_out(hellos, team->size, settings);
    for (uint32_t i = 0; i < team->size; i++) {
        Tf__Setup setup = *(Tf__Setup *)shares->pdata[i];
        team->ranks[i].public.setup = message_copy(&setup);
        setup.settings = (Tf__Settings *)settings;
        if (hellos[i] && *hellos[i]->problem)
            team_dismiss(team, i, hellos[i]->problem);
        else
            team_order(team, i, ORDER(SETUP, setup, &setup));
    }
}

typedef struct {
    uv_work_t work;
    TeamJob job;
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

bool team_offload(Team *team, TeamJob job, void *data, GError **error)
{
    Offload offload = {.work.data = &offload, .job = job, .data = data, .error = error};
    uv_queue_work(&team->loop, &offload.work, do_job, after_job);
    while (!offload.done)
        team_turn(team);
    return offload.succeeded;
}

void team_turn(Team *team)
{
    uv_run(&team->loop, UV_RUN_ONCE);
}

void team_listen(Team *team, TeamListener listener, void *data)
{
    team->listener = listener;
    team->listener_data = data;
}

uv_loop_t *team_loop(Team *team)
{
    return &team->loop;
}

int64_t team_age_ms(const Team *team)
{
    return (int64_t)(uv_now(&team->loop) - team->joined_ms);
}

uint32_t team_size(const Team *team)
{
    return team->size;
}

const TeamRank *team_rank(const Team *team, uint32_t rank)
{
    return &team->ranks[rank].public;
}

char *team_describe(const Team *team, uint32_t rank)
{
    const Tf__Hello *hello = team_rank(team, rank)->hello;
    return g_strdup_printf("rank %u%s%s", rank, hello ? " on " : "", hello ? hello->node : "");
}

const char *team_interruption(const Team *team)
{
    return team->interruption;
}
