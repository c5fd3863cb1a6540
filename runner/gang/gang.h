/* gang.h - makes the ranks of an MPI job look like one task.
 *
 * This room stands between the coordinator and the workers. For a Start that has `parts` it starts
 * a gang: one ordinary task, a member, for each MPI rank. Orders go to all members, and their
 * replies are merged into those of one task; tally.h does that for a test. Members that can wait
 * begin each test together. Once they disagree about a failure, or one dies, all are ended, and the
 * scheduler gives the remaining tests to a new gang. All other orders and replies pass through. The
 * room knows no clock, link or framework; worker/mpi starts the processes.
 */
#pragma once

#include "proto/message.h"

typedef struct {
    void (*order)(uint32_t rank, const Tf__Order *order, void *data);
    void (*reply)(uint32_t rank, const Tf__Reply *reply, void *data); /* It may give orders. */
    void *data;
} GangOutput;

typedef struct Gangs Gangs;

Gangs *gangs_new(GangOutput output);
void gangs_free(Gangs *gangs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gangs, gangs_free)

void gangs_order(Gangs *gangs, uint32_t rank, const Tf__Order *order);
void gangs_reply(Gangs *gangs, uint32_t rank, const Tf__Reply *reply);

/* Call it several times a second. */
void gangs_tick(Gangs *gangs, int64_t now_ms);

/* Ends the gangs that had a member there. The scheduler must have heard of the loss. */
void gangs_lose_rank(Gangs *gangs, uint32_t rank);
