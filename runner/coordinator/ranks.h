/* ranks.h - the ranks of the job, as rank 0 sees them: who is there, what they have, and whether
 * they are fit to work.
 *
 * Rank 0 is written as a sequence of steps. Whenever one waits, it turns the event loop, so that
 * heartbeats, signals and rank 0's own tests go on.
 */
#pragma once

#include "proto/message.h"
#include "proto/transport/launcher.h"

#include <uv.h>

typedef struct Ranks Ranks;

typedef struct {
    Tf__Hello *hello;           /* NULL if it never answered. */
    Tf__Setup *setup;           /* Its share; NULL before ranks_gather. */
    Tf__Ready *ready;           /* NULL until it has checked itself. */
    Tf__Inspection *inspection; /* NULL unless it was asked for. */
    char *gone;                 /* Why it is out of the run, or NULL. */
} RankReport;

/* Joins the other ranks. On all but rank 0 it serves until the run is over, and returns NULL with
 * no error. */
Ranks *ranks_join(const Launcher *launcher, GError **error);

/* Ends the job. If a rank was lost it does not return, but exits with `status`. */
void ranks_close(Ranks *ranks, int status);

uv_loop_t *ranks_loop(Ranks *ranks);
int64_t ranks_age_ms(const Ranks *ranks);
uint32_t ranks_count(const Ranks *ranks);
const RankReport *ranks_get(const Ranks *ranks, uint32_t rank);

/* "rank 2 on n3". The caller frees it. */
char *ranks_describe(const Ranks *ranks, uint32_t rank);

/* Asks what each rank has, shares that out, and has the ranks set themselves up. A rank that is
 * silent for `patience_ms` is lost. */
void ranks_gather(Ranks *ranks, const Tf__Settings *settings, uint64_t patience_ms);

/* Hears a rank's replies about its work and its Ready, and NULL once it is `gone`. One that was
 * only silent may come back with `idle`. */
typedef void (*RanksListener)(uint32_t rank, const Tf__Reply *reply, void *data);
void ranks_listen(Ranks *ranks, RanksListener listener, void *data);

void ranks_order(Ranks *ranks, uint32_t rank, const Tf__Order *order);

/* Takes a rank out of the run, ending its tests. The listener is not told. */
void ranks_dismiss(Ranks *ranks, uint32_t rank, const char *why);

/* Waits for something to happen. */
void ranks_turn(Ranks *ranks);

/* Runs a job that blocks on another thread, and waits for it. */
typedef bool (*RanksJob)(void *data, GError **error);
bool ranks_offload(Ranks *ranks, RanksJob job, void *data, GError **error);

/* Dismisses every rank, and keeps the first reason given. Signals do this by themselves. */
void ranks_interrupt(Ranks *ranks, const char *reason);

/* The same, for a reason that need not hold in another step of --launch. */
void ranks_halt(Ranks *ranks, const char *reason);

/* That reason, or NULL. */
const char *ranks_interruption(const Ranks *ranks);
