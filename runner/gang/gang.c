#include "runner/gang/gang.h"

#include "runner/gang/tally.h"

/* The other ranks get this long to report, once one has timed out or has left after a failure. A
 * time limit takes up to 2.5 s to end a process. */
enum { GRACE_MS = 3000 };

/* Members are numbered apart from the scheduler's tasks. */
#define FIRST_MEMBER 0x80000000U

typedef struct Gang Gang;

typedef struct {
    Gang *gang;
    uint32_t task, rank; /* The second is testfan's. Its MPI rank is its place in the gang. */
    uint64_t results;
    Tally *waits_at;
    bool died, ended;
} GangMember;

struct Gang {
    Gangs *all;
    uint32_t task, size;
    char *job;
    char **nodes;
    GangMember *members;

    char *hash; /* Of the list that the first member loaded. */
    uint32_t n_loaded, n_ended;
    uint64_t assigned, peak_bytes;
    GQueue tallies; /* Of the tests that lack some result, in the order in which they began. */
    Tally *exit;    /* Of faults outside any test. */
    int64_t due_ms; /* When the earliest failure is settled without the rest; or 0. */
    bool finishing, ending, cut_short;
};

struct Gangs {
    GangOutput out;
    GHashTable *by_task, *members;
    uint32_t next_member;
    int64_t now_ms;
};

static void gang_free(void *data)
{
    Gang *gang = data;
    for (uint32_t i = 0; i < gang->size; i++)
        g_hash_table_remove(gang->all->members, GUINT_TO_POINTER(gang->members[i].task));
    while (!g_queue_is_empty(&gang->tallies))
        tally_free(g_queue_pop_head(&gang->tallies));
    tally_free(gang->exit);
    g_strfreev(gang->nodes);
    g_free(gang->members);
    g_free(gang->job);
    g_free(gang->hash);
    g_free(gang);
}

Gangs *gangs_new(GangOutput output)
{
    Gangs *gangs = g_new(Gangs, 1);
    *gangs = (Gangs){output, g_hash_table_new_full(NULL, NULL, NULL, gang_free),
                     g_hash_table_new(NULL, NULL), FIRST_MEMBER, 0};
    return gangs;
}

void gangs_free(Gangs *gangs)
{
    g_hash_table_unref(gangs->by_task);
    g_hash_table_unref(gangs->members);
    g_free(gangs);
}

/* Orders */

static void tell(const GangMember *member, const Tf__Order *order)
{
    const GangOutput *out = &member->gang->all->out;
    if (!member->ended)
        out->order(member->rank, order, out->data);
}

static void start_member(GangMember *member, Tf__Start start, const Tf__Part *part)
{
    const Gang *gang = member->gang;
    Tf__Member place = TF__MEMBER__INIT;
    place.job = gang->job;
    place.rank = (uint32_t)(member - gang->members);
    place.nodes = gang->nodes;
    place.n_nodes = gang->size;
    start.member = &place;
    start.n_parts = 0;
    start.task = member->task;
    start.slot = part->slot;
    start.gpus = part->gpus;
    start.n_gpus = part->n_gpus;
    start.cpus = part->cpus;
    start.sharers = part->sharers;
    tell(member, ORDER(START, start, &start));
}

static void start_gang(Gangs *gangs, const Tf__Start *start)
{
    uint32_t size = start->suite->needs->ranks;
    Gang *gang = g_new(Gang, 1);
    *gang = (Gang){.all = gangs,
                   .task = start->task,
                   .size = size,
                   .job = g_uuid_string_random(),
                   .nodes = g_new0(char *, size + 1),
                   .members = g_new(GangMember, size),
                   .exit = tally_new(0, size)};
    g_hash_table_insert(gangs->by_task, GUINT_TO_POINTER(gang->task), gang);
    for (uint64_t i = 0; i < size; i++) {
        const Tf__Part *part = start->parts[i * start->n_parts / size];
        gang->nodes[i] = g_strdup(part->node);
        gang->members[i] =
            (GangMember){.gang = gang, .task = gangs->next_member++, .rank = part->rank};
        g_hash_table_insert(gangs->members, GUINT_TO_POINTER(gang->members[i].task),
                            &gang->members[i]);
    }
    for (uint64_t i = 0; i < size; i++)
        start_member(&gang->members[i], *start, start->parts[i * start->n_parts / size]);
}

static void end_members(Gang *gang)
{
    for (uint32_t i = 0; !gang->ending && i < gang->size; i++)
        tell(&gang->members[i], ORDER(CANCEL, cancel, gang->members[i].task));
    gang->ending = true;
}

/* Returns where an order names its task, or NULL. */
static uint32_t *task_of_order(Tf__Order *order)
{
    switch (order->kind_case) {
    case TF__ORDER__KIND_RENAME:
        return &order->rename->task;
    case TF__ORDER__KIND_ASSIGN:
        return &order->assign->task;
    case TF__ORDER__KIND_RECALL:
        return &order->recall;
    case TF__ORDER__KIND_FINISH:
        return &order->finish;
    case TF__ORDER__KIND_CANCEL:
        return &order->cancel;
    default:
        return NULL;
    }
}

/* Members would give back different tests, so a recall is answered only by the gang's end. */
static void obey(Gang *gang, const Tf__Order *order)
{
    if (order->kind_case == TF__ORDER__KIND_CANCEL) {
        gang->cut_short |= !gang->ending;
        end_members(gang);
    }
    if (gang->ending || order->kind_case == TF__ORDER__KIND_RECALL)
        return;
    gang->finishing |= order->kind_case == TF__ORDER__KIND_FINISH;
    for (size_t i = 0; order->kind_case == TF__ORDER__KIND_ASSIGN && i < order->assign->n_ranges;
         i++)
        gang->assigned += order->assign->ranges[i]->count;
    g_autoptr(Tf__Order) copy = message_copy(order);
    for (uint32_t i = 0; i < gang->size; i++) {
        *task_of_order(copy) = gang->members[i].task;
        tell(&gang->members[i], copy);
    }
}

void gangs_order(Gangs *gangs, uint32_t rank, const Tf__Order *order)
{
    const uint32_t *task = task_of_order((Tf__Order *)order);
    Gang *gang = task ? g_hash_table_lookup(gangs->by_task, GUINT_TO_POINTER(*task)) : NULL;
    if (gang)
        obey(gang, order);
    else if (order->kind_case == TF__ORDER__KIND_START && order->start->n_parts > 0)
        start_gang(gangs, order->start);
    else
        gangs->out.order(rank, order, gangs->out.data);
}

/* Replies */

static void answer(const Gang *gang, const Tf__Reply *reply)
{
    gang->all->out.reply(gang->members[0].rank, reply, gang->all->out.data);
}

static void answer_with(const Gang *gang, const Tally *tally)
{
    g_autoptr(Tf__Result) result = tally_merge(tally, gang->nodes);
    result->attempt->task = gang->task;
    answer(gang, REPLY(RESULT, result, result));
}

static uint32_t place_of(const GangMember *member)
{
    return (uint32_t)(member - member->gang->members);
}

static void fail_load(GangMember *member, const Tf__Result *result)
{
    g_autoptr(Tally) tally = tally_new(0, member->gang->size);
    tally_add(tally, place_of(member), result);
    end_members(member->gang);
    answer_with(member->gang, tally);
}

static void take_loaded(GangMember *member, const Tf__Loaded *loaded)
{
    Gang *gang = member->gang;
    if (!gang->hash)
        gang->hash = g_strdup(loaded->list->hash);
    if (!g_str_equal(gang->hash, loaded->list->hash)) {
        Tf__Attempt attempt = TF__ATTEMPT__INIT;
        attempt.phase = TF__PHASE__LOAD;
        attempt.outcome = TF__OUTCOME__ERROR;
        attempt.message = "the ranks of the MPI job collected different tests";
        Tf__Result result = TF__RESULT__INIT;
        result.attempt = &attempt;
        fail_load(member, &result);
    } else if (++gang->n_loaded == gang->size) {
        Tf__TaskLoaded load = *loaded->load;
        Tf__Loaded whole = *loaded;
        load.task = gang->task;
        whole.load = &load;
        answer(gang, REPLY(LOADED, loaded, &whole));
    }
}

/* Members go through the tests in one order, so the search is short from the first that they lack.
 */
static Tally *tally_of(Gang *gang, uint32_t test)
{
    for (GList *first = gang->tallies.head, *last = gang->tallies.tail; first;
         first = first->next, last = last->prev) {
        if (((Tally *)first->data)->test == test)
            return first->data;
        if (((Tally *)last->data)->test == test)
            return last->data;
    }
    g_queue_push_tail(&gang->tallies, tally_new(test, gang->size));
    return gang->tallies.tail->data;
}

static Tally *earliest_failure(const Gang *gang)
{
    for (const GList *link = gang->tallies.head; link; link = link->next)
        if (tally_count_failures(link->data) > 0)
            return link->data;
    return NULL;
}

/* What a rank did after it had failed counts for nothing, since it was out of step with the others.
 */
static void settle_failure(Gang *gang)
{
    Tally *failure = earliest_failure(gang);
    end_members(gang);
    if (failure)
        answer_with(gang, failure);
}

static void settle_soon(Gang *gang)
{
    const Tally *failure = earliest_failure(gang);
    bool all_have_spoken = true;
    for (uint32_t i = 0; failure && i < gang->size; i++)
        all_have_spoken &= failure->results[i] || gang->members[i].died || gang->members[i].ended;
    if (failure && all_have_spoken)
        settle_failure(gang);
    else if (failure && !gang->due_ms)
        gang->due_ms = gang->all->now_ms + GRACE_MS;
}

static void take_test(GangMember *member, const Tf__Result *result)
{
    Gang *gang = member->gang;
    const Tf__Attempt *attempt = result->attempt;
    Tally *tally = tally_of(gang, attempt->test);
    tally_add(tally, place_of(member), result);
    member->results++;
    if (member->waits_at == tally)
        member->waits_at = NULL;
    member->died |= attempt_is_death(attempt);
    if (attempt->outcome == TF__OUTCOME__CRASHED && !attempt_is_consequence(attempt)) {
        settle_failure(gang);
    } else if (member->died) {
        settle_soon(gang);
    } else if (tally->n_results == gang->size) {
        g_queue_remove(&gang->tallies, tally);
        if (tally_count_failures(tally) % gang->size != 0 || gang->due_ms)
            end_members(gang);
        answer_with(gang, tally);
        tally_free(tally);
    }
}

/* Ranks that wait at different tests would wait for ever, so then all go on. */
static void release_waiting(Gang *gang)
{
    bool all_wait = true;
    for (uint32_t i = 0; i < gang->size; i++)
        all_wait &= gang->members[i].waits_at != NULL;
    const Tally *open = NULL;
    for (GangMember *member = gang->members; member < gang->members + gang->size; member++) {
        uint32_t arrived = 0;
        while (member->waits_at && member->waits_at != open && arrived < gang->size &&
               member->waits_at->arrived[arrived])
            arrived++;
        if (arrived == gang->size)
            open = member->waits_at;
        if (member->waits_at && (all_wait || member->waits_at == open)) {
            member->waits_at = NULL;
            tell(member, ORDER(PROCEED, proceed, member->task));
        }
    }
}

/* The tests that such a member has finished may still be finished by the others. */
static void check_for_deserter(Gang *gang)
{
    for (const GangMember *member = gang->members; member < gang->members + gang->size; member++) {
        if (!member->ended)
            continue;
        bool is_early = member->results < gang->assigned || (!gang->assigned && !gang->finishing);
        const Tally *oldest = g_queue_peek_head(&gang->tallies);
        if (earliest_failure(gang))
            settle_soon(gang);
        else if (is_early && !(oldest && oldest->results[place_of(member)]))
            end_members(gang);
        if (gang->ending)
            return;
    }
}

static void review(Gang *gang)
{
    if (!gang->ending)
        check_for_deserter(gang);
    if (!gang->ending)
        release_waiting(gang);
    if (gang->n_ended < gang->size)
        return;
    const GangOutput *out = &gang->all->out;
    out->order(gang->members[0].rank, ORDER(END_JOB, end_job, gang->job), out->data);
    if (gang->exit->n_results > 0)
        answer_with(gang, gang->exit);
    Tf__TaskEnded ended = TF__TASK_ENDED__INIT;
    ended.task = gang->task;
    ended.cut_short = gang->cut_short;
    ended.peak_bytes = gang->peak_bytes;
    answer(gang, REPLY(ENDED, ended, &ended));
    g_hash_table_remove(gang->all->by_task, GUINT_TO_POINTER(gang->task));
}

static void take_end(GangMember *member)
{
    member->gang->n_ended += !member->ended;
    member->ended = true;
    member->waits_at = NULL;
}

static void take_reply(GangMember *member, const Tf__Reply *reply)
{
    Gang *gang = member->gang;
    if (reply->kind_case == TF__REPLY__KIND_ENDED) {
        gang->peak_bytes += reply->ended->peak_bytes;
        take_end(member);
    } else if (gang->ending) {
        return;
    } else if (reply->kind_case == TF__REPLY__KIND_LOADED) {
        take_loaded(member, reply->loaded);
    } else if (reply->kind_case == TF__REPLY__KIND_WAITING) {
        member->waits_at = tally_of(gang, reply->waiting->ranges[0]->first);
        member->waits_at->arrived[place_of(member)] = true;
    } else if (reply->result->attempt->phase == TF__PHASE__TEST) {
        take_test(member, reply->result);
    } else if (reply->result->attempt->phase == TF__PHASE__LOAD) {
        fail_load(member, reply->result);
    } else if (!earliest_failure(gang)) {
        tally_add(gang->exit, place_of(member), reply->result);
    }
    review(gang);
}

static uint32_t task_of_reply(const Tf__Reply *reply)
{
    switch (reply->kind_case) {
    case TF__REPLY__KIND_LOADED:
        return reply->loaded->load->task;
    case TF__REPLY__KIND_RESULT:
        return reply->result->attempt->task;
    case TF__REPLY__KIND_WAITING:
        return reply->waiting->task;
    case TF__REPLY__KIND_ENDED:
        return reply->ended->task;
    default:
        return 0;
    }
}

void gangs_reply(Gangs *gangs, uint32_t rank, const Tf__Reply *reply)
{
    uint32_t task = task_of_reply(reply);
    GangMember *member = g_hash_table_lookup(gangs->members, GUINT_TO_POINTER(task));
    if (member)
        take_reply(member, reply);
    else if (task < FIRST_MEMBER)
        gangs->out.reply(rank, reply, gangs->out.data);
}

void gangs_tick(Gangs *gangs, int64_t now_ms)
{
    gangs->now_ms = now_ms;
    g_autoptr(GList) all = g_hash_table_get_values(gangs->by_task);
    for (const GList *link = all; link; link = link->next) {
        Gang *gang = link->data;
        if (!gang->ending && gang->due_ms && now_ms >= gang->due_ms)
            settle_failure(gang);
        review(gang);
    }
}

void gangs_lose_rank(Gangs *gangs, uint32_t rank)
{
    g_autoptr(GList) all = g_hash_table_get_values(gangs->by_task);
    for (const GList *link = all; link; link = link->next) {
        Gang *gang = link->data;
        for (GangMember *member = gang->members; member < gang->members + gang->size; member++) {
            if (member->rank != rank)
                continue;
            take_end(member);
            obey(gang, ORDER(CANCEL, cancel, gang->task));
        }
        review(gang);
    }
}
