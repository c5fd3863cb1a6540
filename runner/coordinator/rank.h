/* rank.h - one rank's side of the job: it answers rank 0, and has a worker carry out the orders.
 *
 * Rank 0 has one too. A rank that is dismissed, or gets a signal, ends its tests but
 * stays until the run is over, because a launcher may kill the job when any rank exits. Under
 * --launch that is no harm, so there a signal that is no warning makes it leave.
 */
#pragma once

#include "proto/transport/link.h"

typedef struct Rank Rank;

typedef enum {
    RANK_SERVING,
    RANK_STOPPED,  /* The run is over, and every rank is there to end MPI. */
    RANK_DOOMED,   /* Its step of --launch is being ended, and the next waits for that. */
    RANK_ORPHANED, /* Rank 0 has fallen silent. */
} RankStage;

/* Silence is counted in beats of this length. A clock would also count the time for which this
 * process, or the whole job, was suspended. */
enum { HEARTBEAT_MS = 250 };
enum { DEFAULT_PATIENCE_MS = 30 * 1000 };

/* Whether this beat is one on which to send a heartbeat. */
bool heartbeat_is_due(uint64_t beat, uint64_t patience_ms);

Rank *rank_new(uv_loop_t *loop, Link *link);
RankStage rank_stage(const Rank *rank);

/* Ends its tests, and frees it as the loop runs on. Signals are ignored from here on. */
void rank_close(Rank *rank);
