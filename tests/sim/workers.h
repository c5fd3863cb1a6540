/* workers.h - virtual workers on a virtual clock, which take real orders and give real replies.
 *
 * They run the suites of a scenario, which they find by name, and keep to proto/talk.proto.
 */
#pragma once

#include "proto/message.h"
#include "tests/sim/scenario.h"

/* What reaches the coordinator: a reply, or else an event. */
typedef struct {
    uint32_t rank;
    Tf__Reply *reply;
    uint32_t suite, test; /* What a reply is about, in the scenario's numbers. */
    Event event;
    bool stops; /* The session ends here. */
} Arrival;

typedef struct {
    uint64_t now_us;
    uint64_t starved_us; /* Loaded tasks waited this long between two tests. */
} WorkerTimes;

typedef struct Workers Workers;

/* Both are borrowed. */
Workers *workers_new(const Scenario *scenario, GRand *rand);
void workers_free(Workers *workers);

/* Forgets which suites have loaded and which tests have run. */
void workers_begin_run(Workers *workers);

/* Forgets all processes and messages, and has each rank say that it is ready. The settings must
 * last until the next call. Their last framework option, if any, selects tests as -k does. */
void workers_begin_session(Workers *workers, const Tf__Settings *settings);

void workers_order(Workers *workers, uint32_t rank, const Tf__Order *order);

/* Has something that is no reply arrive after `delay_us`. */
void workers_post(Workers *workers, uint64_t delay_us, Arrival arrival);

/* Runs the clock until the next arrival, of which there must be one. The caller frees its reply. */
Arrival workers_next(Workers *workers);

WorkerTimes workers_times(const Workers *workers);
