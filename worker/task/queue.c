#include "worker/task/queue.h"

#include "worker/task/match.h"

typedef enum { IDLE, WAITING, TAKEN } QueueState;

typedef struct {
    QueueState state;
    uint32_t index;
    uint32_t place; /* In `order`, unless it is idle. */
} QueueEntry;

struct Queue {
    char **names;
    uint64_t *fingerprints;
    QueueEntry *entries; /* By test. */
    uint32_t n_tests;
    GArray *tests; /* By index. */

    GArray *order; /* The tests as they were added. None before `next` is waiting. */
    uint32_t next;
    uint32_t counts[TAKEN + 1];
};

Queue *queue_new(char **names, const Tf__TestList *list)
{
    Queue *queue = g_new0(Queue, 1);
    queue->names = names;
    queue->n_tests = queue->counts[IDLE] = g_strv_length(names);
    queue->fingerprints = g_new(uint64_t, queue->n_tests);
    queue->entries = g_new0(QueueEntry, queue->n_tests);
    queue->tests = g_array_sized_new(false, false, sizeof(uint32_t), queue->n_tests);
    queue->order = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t test = 0; test < queue->n_tests; test++) {
        queue->entries[test].index = test;
        queue->fingerprints[test] = match_fingerprint(list, test);
        g_array_append_val(queue->tests, test);
    }
    return queue;
}

void queue_free(Queue *queue)
{
    g_strfreev(queue->names);
    g_free(queue->fingerprints);
    g_free(queue->entries);
    g_array_unref(queue->tests);
    g_array_unref(queue->order);
    g_free(queue);
}

void queue_use_list(Queue *queue, const Tf__TestList *list, const uint32_t *exact, size_t n_exact)
{
    Tf__TestList collected = TF__TEST_LIST__INIT;
    collected.names = queue->names;
    collected.fingerprints = queue->fingerprints;
    collected.n_names = collected.n_fingerprints = queue->n_tests;
    g_autofree Match *matches = match_lists(list, &collected);
    for (size_t i = 0; i < n_exact; i++)
        if (exact[i] < list->n_names && matches[exact[i]].is_guess)
            matches[exact[i]].test = MATCH_NONE;

    for (uint32_t test = 0; test < queue->n_tests; test++)
        queue->entries[test].index = QUEUE_NONE;
    g_array_set_size(queue->tests, 0);
    for (uint32_t index = 0; index < list->n_names; index++) {
        uint32_t test = matches[index].test == MATCH_NONE ? QUEUE_NONE : matches[index].test;
        if (test != QUEUE_NONE)
            queue->entries[test].index = index;
        g_array_append_val(queue->tests, test);
    }
}

uint64_t queue_fingerprint(const Queue *queue, uint32_t test)
{
    return test < queue->n_tests ? queue->fingerprints[test] : 0;
}

const char *queue_name(const Queue *queue, uint32_t test)
{
    return test < queue->n_tests ? queue->names[test] : NULL;
}

uint32_t queue_index(const Queue *queue, uint32_t test)
{
    return test < queue->n_tests ? queue->entries[test].index : QUEUE_NONE;
}

uint32_t queue_test(const Queue *queue, uint32_t index)
{
    return index < queue->tests->len ? g_array_index(queue->tests, uint32_t, index) : QUEUE_NONE;
}

/* Test numbers come from test processes, so they may be anything. */
static QueueState state_of(const Queue *queue, uint32_t test)
{
    return test < queue->n_tests ? queue->entries[test].state : IDLE;
}

static void set_state(Queue *queue, uint32_t test, QueueState state)
{
    queue->counts[queue->entries[test].state]--;
    queue->counts[state]++;
    queue->entries[test].state = state;
}

bool queue_add(Queue *queue, uint32_t index)
{
    uint32_t test = queue_test(queue, index);
    if (test == QUEUE_NONE)
        return false;
    set_state(queue, test, WAITING);
    queue->entries[test].place = queue->order->len;
    g_array_append_val(queue->order, test);
    return true;
}

bool queue_take(Queue *queue, uint32_t *test)
{
    for (; queue->counts[WAITING] > 0; queue->next++) {
        *test = g_array_index(queue->order, uint32_t, queue->next);
        if (state_of(queue, *test) == WAITING && queue->entries[*test].place == queue->next) {
            set_state(queue, *test, TAKEN);
            return true;
        }
    }
    return false;
}

void queue_untake(Queue *queue, uint32_t test)
{
    if (state_of(queue, test) != TAKEN)
        return;
    set_state(queue, test, WAITING);
    queue->next = MIN(queue->next, queue->entries[test].place);
}

bool queue_owes(const Queue *queue, uint32_t test)
{
    return state_of(queue, test) != IDLE;
}

void queue_end(Queue *queue, uint32_t test)
{
    set_state(queue, test, IDLE);
}

uint32_t queue_waiting(const Queue *queue)
{
    return queue->counts[WAITING];
}

uint32_t queue_taken(const Queue *queue)
{
    return queue->counts[TAKEN];
}

void queue_recall(Queue *queue, Tf__Tests *returned)
{
    Tf__Range *range = NULL;
    for (uint32_t test; queue_take(queue, &test);) {
        set_state(queue, test, IDLE);
        uint32_t index = queue->entries[test].index;
        if (!range || range->first + range->count != index) {
            range = message_new(&tf__range__descriptor);
            range->first = index;
            MESSAGE_APPEND(returned, ranges, range);
        }
        range->count++;
    }
}

static bool is_within(uint32_t test, uint32_t first, uint32_t count)
{
    return test != QUEUE_NONE && test >= first && test - first < count;
}

uint32_t queue_first_taken(const Queue *queue, uint32_t first, uint32_t count, Tf__Range *covers)
{
    const QueueEntry *found = NULL;
    for (uint32_t test = first; test < queue->n_tests && is_within(test, first, count); test++) {
        const QueueEntry *entry = &queue->entries[test];
        if (entry->state == TAKEN && (!found || entry->place < found->place))
            found = entry;
    }
    if (!found)
        return QUEUE_NONE;

    uint32_t start = found->index, end = found->index + 1;
    while (start > 0 && is_within(queue_test(queue, start - 1), first, count))
        start--;
    while (is_within(queue_test(queue, end), first, count))
        end++;
    covers->first = start;
    covers->count = end - start;
    return (uint32_t)(found - queue->entries);
}
