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

typedef struct Team Team;

typedef struct {
    Tf__Hello *hello; /* NULL if it never answered. */
    Tf__Setup *setup; /* Its share; NULL before team_muster. */
    Tf__Ready *ready; /* NULL until it has checked itself. */
    char *gone;       /* Why it is out of the run, or NULL. */
} TeamRank;

/* Joins the other ranks. On all but rank 0 it serves until the run is over, and returns NULL with
 * no error. */
Team *team_join(const Launcher *launcher, GError **error);

/* Ends the job. If a rank was lost it does not return, but exits with `status`. */
void team_close(Team *team, int status);

uv_loop_t *team_loop(Team *team);
int64_t team_age_ms(const Team *team);
uint32_t team_size(const Team *team);
const TeamRank *team_rank(const Team *team, uint32_t rank);

/* "rank 2 on n3". The caller frees it. */
char *team_describe(const Team *team, uint32_t rank);

/* Asks what each rank has, shares that out, and has the ranks begin their checks. A rank that is
 * silent for `patience_ms` is lost. */
void team_muster(Team *team, const Tf__Settings *settings, uint64_t patience_ms);

/* Hears a rank's replies about its work and its Ready, and NULL once it is `gone`. */
typedef void (*TeamListener)(uint32_t rank, const Tf__Reply *reply, void *data);
void team_listen(Team *team, TeamListener listener, void *data);

void team_order(Team *team, uint32_t rank, const Tf__Order *order);

/* Takes a rank out of the run, ending its tests. The listener is not told. */
void team_dismiss(Team *team, uint32_t rank, const char *why);

/* Waits for something to happen. */
void team_turn(Team *team);

/* Runs a job that blocks on another thread, and waits for it. */
typedef bool (*TeamJob)(void *data, GError **error);
bool team_offload(Team *team, TeamJob job, void *data, GError **error);

/* Dismisses every rank, and keeps the first reason given. Signals do this by themselves. */
void team_interrupt(Team *team, const char *reason);

/* That reason, or NULL. */
const char *team_interruption(const Team *team);
