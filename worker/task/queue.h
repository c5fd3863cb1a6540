/* queue.h - the tests that one task has collected, and which of them it is to run.
 *
 * A test has two numbers. `test` is its place in what the task collected, which the adapter knows.
 * `index` is its place in the run's list, which the coordinator knows. They are equal unless the
 * queue was given that list.
 */
#pragma once

#include "proto/message.h"

#define QUEUE_NONE UINT32_MAX

typedef struct Queue Queue;

/* Takes over `names`, which are unique, and copies the fingerprints of `list`. */
Queue *queue_new(char **names, const Tf__TestList *list);
void queue_free(Queue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Queue, queue_free)

/* From now on, indices refer to this list, whose tests are found as match.h says. Those whose
 * indices are in `exact` count as not collected if their match is a guess. */
void queue_use_list(Queue *queue, const Tf__TestList *list, const uint32_t *exact, size_t n_exact);

/* Zero if there is no such test, or it has none. */
uint64_t queue_fingerprint(const Queue *queue, uint32_t test);

/* NULL or QUEUE_NONE if there is no such test. */
const char *queue_name(const Queue *queue, uint32_t test);
uint32_t queue_index(const Queue *queue, uint32_t test);

/* Returns the test that has this index, or QUEUE_NONE. */
uint32_t queue_test(const Queue *queue, uint32_t index);

/* False if the task did not collect it. */
bool queue_add(Queue *queue, uint32_t index);

bool queue_take(Queue *queue, uint32_t *test);
void queue_untake(Queue *queue, uint32_t test);

/* Whether the test was added, and has neither ended nor been recalled. */
bool queue_owes(const Queue *queue, uint32_t test);
void queue_end(Queue *queue, uint32_t test);

uint32_t queue_waiting(const Queue *queue);
uint32_t queue_taken(const Queue *queue);

/* Removes the waiting tests, and adds their indices to `returned`, an owned message. */
void queue_recall(Queue *queue, Tf__Tests *returned);

/* The earliest taken test among `count` from `first`, or QUEUE_NONE. Sets `covers` to the indices
 * around it that are all of those tests. */
uint32_t queue_first_taken(const Queue *queue, uint32_t first, uint32_t count, Tf__Range *covers);
