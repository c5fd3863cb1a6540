#include "runner/coordinator/dispatch.h"

#include "runner/coordinator/coordinator.h"
#include "runner/coordinator/fitness.h"
#include "runner/gang/gang.h"
#include "runner/progress/bulletin.h"

enum { TICK_MS = 100 };

typedef struct {
    DispatchParts parts;
    Coordinator *coordinator;
    Gangs *gangs; /* Every order and reply goes through them. */
    uv_timer_t ticker;
    bool has_lost_ranks;
    GQueue *held; /* For each rank: the orders that wait for the journal to catch up. */
    bool is_holding;
} Dispatch;

/* The coordinator's output */

static void record(const Tf__Record *record, void *data)
{
    const DispatchParts *parts = &((Dispatch *)data)->parts;
    recorder_add(parts->recorder, record);
    if (record->kind_case == TF__RECORD__KIND_NOTICE)
        progress_say(parts->progress, "%s", record->notice->text);
    else if (record->kind_case == TF__RECORD__KIND_ATTEMPT && !recorder_has_failed(parts->recorder))
        progress_attempt(parts->progress, record->attempt);
    else if (record->kind_case == TF__RECORD__KIND_BLAME && !recorder_has_failed(parts->recorder))
        progress_blame(parts->progress, record->blame);
}

static void order(uint32_t rank, const Tf__Order *order, void *data)
{
    gangs_order(((Dispatch *)data)->gangs, rank, order);
}

static void send_order(uint32_t rank, const Tf__Order *order, void *data)
{
    Dispatch *dispatch = data;
    if (!dispatch->is_holding && recorder_is_behind(dispatch->parts.recorder)) {
        dispatch->is_holding = true;
        progress_say(dispatch->parts.progress, "the journal is stalled, and the tests wait for it");
    }
    if (dispatch->is_holding)
        g_queue_push_tail(&dispatch->held[rank], message_copy(order));
    else
        ranks_order(dispatch->parts.ranks, rank, order);
}

static void drop_held_orders(Dispatch *dispatch, uint32_t rank)
{
    while (!g_queue_is_empty(&dispatch->held[rank]))
        message_free(g_queue_pop_head(&dispatch->held[rank]));
}

static void release_held_orders(Dispatch *dispatch)
{
    dispatch->is_holding = false;
    for (uint32_t rank = 0; rank < ranks_count(dispatch->parts.ranks); rank++) {
        for (const GList *link = dispatch->held[rank].head; link; link = link->next)
            ranks_order(dispatch->parts.ranks, rank, link->data);
        drop_held_orders(dispatch, rank);
    }
}

static void say(const char *text, void *data)
{
    progress_say(((Dispatch *)data)->parts.progress, "%s", text);
}

/* Its input */

/* Returns the coordinator, having told it the time and whether the run is interrupted. */
static Coordinator *coordinator_now(const Dispatch *dispatch)
{
    coordinator_set_time(dispatch->coordinator, recorder_now_ms(dispatch->parts.recorder));
    if (ranks_interruption(dispatch->parts.ranks))
        coordinator_interrupt(dispatch->coordinator);
    return dispatch->coordinator;
}

static void on_gone(Dispatch *dispatch, uint32_t rank)
{
    Coordinator *coordinator = coordinator_now(dispatch);
    const RankReport *state = ranks_get(dispatch->parts.ranks, rank);
    g_autofree char *who = ranks_describe(dispatch->parts.ranks, rank);
    bool is_unfit = state->hello && *state->hello->problem;
    dispatch->has_lost_ranks |= !is_unfit;
    drop_held_orders(dispatch, rank);
    if (is_unfit)
        coordinator_announce(coordinator, TF__NOTICE__KIND__UNFIT, rank, "", "%s gets no work: %s",
                             who, state->gone);
    else
        coordinator_announce(coordinator, TF__NOTICE__KIND__RANK_LOST, rank, "",
                             "%s %s, and is lost; its work goes to the others", who, state->gone);
    coordinator_step(coordinator, (Event){.kind = EVENT_RANK_LOST, .rank = rank});
    gangs_lose_rank(dispatch->gangs, rank);
}

static void on_ready(Dispatch *dispatch, uint32_t rank, const Tf__Ready *ready)
{
    Coordinator *coordinator = coordinator_now(dispatch);
    Ranks *ranks = dispatch->parts.ranks;
    g_autofree char *who = ranks_describe(ranks, rank);
    g_autofree char *problem = fitness_problem(ready, dispatch->parts.reference);
    if (problem) {
        ranks_dismiss(ranks, rank, problem);
        coordinator_announce(coordinator, TF__NOTICE__KIND__UNFIT, rank, "", "%s gets no work: %s",
                             who, problem);
        coordinator_step(coordinator, (Event){.kind = EVENT_RANK_LOST, .rank = rank});
        return;
    }

    /* A node is described by its first rank, unless that one failed. */
    const Tf__Setup *share = ranks_get(ranks, rank)->setup;
    if (share->local_rank == 0 ||
        !run_find_environment(recorder_run(dispatch->parts.recorder), ready->environment->node))
        record(RECORD(ENVIRONMENT, environment, ready->environment), dispatch);

    g_autofree uint32_t *bad_gpus = g_new(uint32_t, ready->n_bad_gpus);
    for (size_t i = 0; i < ready->n_bad_gpus; i++) {
        bad_gpus[i] = ready->bad_gpus[i]->gpu;
        const char *gpu = share->gpus[bad_gpus[i]];
        coordinator_announce(coordinator, TF__NOTICE__KIND__UNFIT, rank, gpu,
                             "GPU %s of %s gets no work: %s", gpu, who,
                             ready->bad_gpus[i]->problem);
    }
    coordinator_step(coordinator, (Event){.kind = EVENT_RANK_READY,
                                          .rank = rank,
                                          .ready = {bad_gpus, (uint32_t)ready->n_bad_gpus}});
}

static void on_back(Dispatch *dispatch, uint32_t rank)
{
    g_autofree char *who = ranks_describe(dispatch->parts.ranks, rank);
    coordinator_announce(coordinator_now(dispatch), TF__NOTICE__KIND__OTHER, rank, "", "%s is back",
                         who);
    if (ranks_get(dispatch->parts.ranks, rank)->ready)
        on_ready(dispatch, rank, ranks_get(dispatch->parts.ranks, rank)->ready);
}

static void take_reply(uint32_t rank, const Tf__Reply *reply, void *data)
{
    coordinator_take_reply(coordinator_now(data), rank, reply);
}

static void on_reply(uint32_t rank, const Tf__Reply *reply, void *data)
{
    Dispatch *dispatch = data;
    if (!reply)
        on_gone(dispatch, rank);
    else if (reply->kind_case == TF__REPLY__KIND_IDLE)
        on_back(dispatch, rank);
    else if (reply->kind_case == TF__REPLY__KIND_READY)
        on_ready(dispatch, rank, reply->ready);
    else
        gangs_reply(dispatch->gangs, rank, reply);
}

static void on_tick(uv_timer_t *ticker)
{
    Dispatch *dispatch = ticker->data;
    if (dispatch->is_holding && !recorder_is_behind(dispatch->parts.recorder))
        release_held_orders(dispatch);
    gangs_tick(dispatch->gangs, recorder_now_ms(dispatch->parts.recorder));
    coordinator_step(coordinator_now(dispatch), (Event){.kind = EVENT_TICK});
    Recorder *recorder = dispatch->parts.recorder;
    const Sched *sched = coordinator_sched(dispatch->coordinator);
    int64_t now_ms = recorder_now_ms(recorder);
    progress_tick(dispatch->parts.progress, sched, now_ms);
    if (recorder_wants_bulletin(recorder))
        recorder_post_bulletin(recorder, bulletin_text(recorder_run(recorder), sched, now_ms));
}

static Coordinator *make_coordinator(Dispatch *dispatch)
{
    const DispatchParts *parts = &dispatch->parts;
    uint32_t size = ranks_count(parts->ranks);
    g_autofree uint64_t *memory_mb = g_new(uint64_t, size);
    for (uint32_t i = 0; i < size; i++) {
        const Tf__Hello *hello = ranks_get(parts->ranks, i)->hello;
        memory_mb[i] = hello ? hello->memory_mb : 0;
    }
    CoordinatorOutput output = {.record = record, .order = order, .say = say, .data = dispatch};
    return coordinator_new(recorder_run(parts->recorder), parts->input, memory_mb, parts->list_only,
                           output);
}

static void on_closed(uv_handle_t *ticker)
{
    g_free(ticker->data);
}

bool dispatch_run(const DispatchParts *parts)
{
    Ranks *ranks = parts->ranks;
    g_autofree GQueue *held = g_new0(GQueue, ranks_count(ranks));
    Dispatch *dispatch = g_new(Dispatch, 1);
    *dispatch = (Dispatch){.parts = *parts, .held = held};
    g_autoptr(Gangs) gangs = gangs_new((GangOutput){send_order, take_reply, dispatch});
    dispatch->gangs = gangs;
    g_autoptr(Coordinator) coordinator = make_coordinator(dispatch);
    dispatch->coordinator = coordinator;
    const Sched *sched = coordinator_sched(coordinator);
    uv_timer_init(ranks_loop(ranks), &dispatch->ticker);
    dispatch->ticker.data = dispatch;
    uv_timer_start(&dispatch->ticker, on_tick, 0, TICK_MS);

    /* What happened while the plan was made. */
    for (uint32_t rank = 0; rank < ranks_count(ranks); rank++) {
        if (ranks_get(ranks, rank)->gone)
            on_gone(dispatch, rank);
        else if (ranks_get(ranks, rank)->ready)
            on_ready(dispatch, rank, ranks_get(ranks, rank)->ready);
    }
    ranks_listen(ranks, on_reply, dispatch);
    while (sched_state(sched) == SCHED_WORKING && !ranks_interruption(ranks) &&
           !recorder_has_failed(parts->recorder))
        ranks_turn(ranks);
    ranks_listen(ranks, NULL, NULL);
    for (uint32_t rank = 0; rank < ranks_count(ranks); rank++)
        drop_held_orders(dispatch, rank);
    uv_close((uv_handle_t *)&dispatch->ticker, on_closed);

    bool complete = sched_state(sched) == SCHED_DONE && !ranks_interruption(ranks);
    const char *reason = "the ranks and GPUs that are left cannot run what remains";
    if (complete || dispatch->has_lost_ranks)
        ranks_halt(ranks, reason);
    else
        ranks_interrupt(ranks, reason);
    return complete;
}
