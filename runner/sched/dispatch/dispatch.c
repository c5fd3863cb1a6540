#include "runner/sched/dispatch/dispatch.h"

#include "runner/sched/base/tuning.h"
#include "runner/sched/cluster/booking.h"

/* A running batch that is worth joining. */
typedef struct {
    const Batch *batch;
    double end_us;
    /* Its tests take fewer GPUs than their suite. The others would stand idle while the next such
     * suite waits for them all, so it is joined first. */
    bool is_narrow;
} JoinCandidate;

struct DispatchPass {
    const Batches *batches;
    const Estimates *estimates;
    Waiting *waiting;
    Cluster *cluster;
    int64_t now_ms;
    uint32_t blocks_left; /* How many more queues may turn out to be blocked. */
    double left_us;       /* Until the run ends, if all slots stay busy. */
    GArray *candidates;   /* Of JoinCandidate. */
    const Batch *latest;  /* It has got a task since it was last considered. */
};

/* Returns the slot time that the batch has left. */
static double consider(DispatchPass *dispatch, const Batch *batch)
{
    Outlook outlook = batches_outlook(dispatch->batches, batch, dispatch->now_ms);
    JoinCandidate candidate = {batch, outlook.end_us,
                               batches_request(batch)->demand->gpus_up_to > 0};
    if (outlook.worth_joining)
        g_array_append_val(dispatch->candidates, candidate);
    return outlook.work_us * batches_request(batch)->width;
}

DispatchPass *dispatch_new(const Batches *batches, const Estimates *estimates, Waiting *waiting,
                           Cluster *cluster, int64_t now_ms, bool thorough)
{
    DispatchPass *dispatch = g_new(DispatchPass, 1);
    *dispatch = (DispatchPass){
        .batches = batches,
        .estimates = estimates,
        .waiting = waiting,
        .cluster = cluster,
        .now_ms = now_ms,
        .blocks_left = thorough ? UINT32_MAX : MOST_BLOCKED,
        .candidates = g_array_new(false, false, sizeof(JoinCandidate)),
    };
    double work_us = estimate_not_begun_us(estimates);
    for (const GList *link = batches_joinable(batches); link; link = link->next)
        work_us += consider(dispatch, link->data);
    dispatch->left_us = work_us / cluster_slots(cluster);
    return dispatch;
}

void dispatch_free(DispatchPass *dispatch)
{
    booking_drop_reservations(dispatch->cluster);
    waiting_unblock_all(dispatch->waiting);
    g_array_unref(dispatch->candidates);
    g_free(dispatch);
}

/* Returns the candidate that would end last, among the narrow ones if there are any; or NULL. */
static JoinCandidate *last_to_end(const DispatchPass *dispatch)
{
    JoinCandidate *last = NULL;
    for (uint32_t i = 0; i < dispatch->candidates->len; i++) {
        JoinCandidate *candidate = &g_array_index(dispatch->candidates, JoinCandidate, i);
        if (!last || (candidate->is_narrow == last->is_narrow ? candidate->end_us > last->end_us
                                                              : candidate->is_narrow))
            last = candidate;
    }
    return last;
}

static bool goes_first(const DispatchPass *dispatch, const SlotRequest *waiting,
                       const JoinCandidate *running)
{
    if (running->is_narrow)
        return waiting->tier == TIER_PROBE || waiting->demand->gpus_up_to;
    double longest_us = estimate_longest_us(dispatch->estimates, waiting->suite);
    bool is_timed = estimate_of(dispatch->estimates, batches_request(running->batch)->suite)->timed;
    return running->end_us <= dispatch->left_us * (is_timed ? 1 : UNTIMED_MARGIN) ||
           waiting->tier < TIER_ORDINARY || longest_us > URGENT_SHARE * dispatch->left_us;
}

static uint64_t expected_mb(const DispatchPass *dispatch, const SlotRequest *request)
{
    return estimate_of(dispatch->estimates, request->suite)->memory_mb;
}

/* Whether the run would end late if the request had to wait for all the work that fits. */
static bool is_pressing(const DispatchPass *dispatch, const SlotRequest *request)
{
    double us = request->spec->no_split ? (double)request->spec->expected_tests_us : 0;
    us = MAX(us, estimate_longest_us(dispatch->estimates, request->suite));
    return request->holds_up_others || us > URGENT_SHARE * dispatch->left_us;
}

static void block(DispatchPass *dispatch, const SlotRequest *request)
{
    int64_t waited_ms = waiting_block(dispatch->waiting, request->demand, dispatch->now_ms);
    /* A queue that has a task needs no reservation: it is first to ask for that task's place. */
    if (!waiting_has_tasks(request->demand) &&
        (waited_ms < RESERVE_MS || is_pressing(dispatch, request)))
        booking_reserve(dispatch->cluster, request->demand, expected_mb(dispatch, request));
    dispatch->blocks_left--;
}

const SlotRequest *dispatch_next(DispatchPass *dispatch, Booking *booking)
{
    if (dispatch->latest && batches_is_joinable(dispatch->latest))
        consider(dispatch, dispatch->latest);
    dispatch->latest = NULL;

    while (cluster_free_slots(dispatch->cluster) && dispatch->blocks_left) {
        const SlotRequest *request = waiting_first(dispatch->waiting);
        JoinCandidate *running = last_to_end(dispatch);
        bool joins = running && !(request && goes_first(dispatch, request, running));
        if (joins) {
            request = batches_request(running->batch);
            g_array_remove_index_fast(dispatch->candidates,
                                      running - (JoinCandidate *)dispatch->candidates->data);
        }
        if (!request)
            break;
        if (booking_take(dispatch->cluster, request->demand, expected_mb(dispatch, request),
                         booking)) {
            dispatch->latest = request->batch;
            return request;
        }
        if (!joins)
            block(dispatch, request);
    }
    return NULL;
}
