/* rank.h - a rank's side of the team: it answers rank 0, and has a worker carry out the orders.
 *
 * Every rank is a member, rank 0 too. One that is dismissed, or gets a signal, ends its tests but
 * stays until the run is over, because a launcher may kill the job when any rank exits.
 */
#pragma once

#include "proto/transport/link.h"

typedef struct Member Member;

typedef enum {
    MEMBER_SERVING,
    MEMBER_STOPPED,  /* The run is over, and every rank is there to end MPI. */
    MEMBER_ORPHANED, /* Rank 0 has fallen silent. */
} MemberState;

/* Silence is counted in beats of this length. A clock would also count the time for which this
 * process, or the whole job, was suspended. */
enum { HEARTBEAT_MS = 250 };
enum { DEFAULT_PATIENCE_MS = 30 * 1000 };

/* Whether this beat is one on which to send a heartbeat. */
bool heartbeat_is_due(uint64_t beat, uint64_t patience_ms);

Member *member_new(uv_loop_t *loop, Link *link);
MemberState member_state(const Member *member);

/* Ends its tests, and frees it as the loop runs on. Signals are ignored from here on. */
void member_close(Member *member);
