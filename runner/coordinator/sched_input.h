/* sched_input.h - a run's plan, past and timings, in the scheduler's terms. */
#pragma once

#include "reports/model/run.h"
#include "runner/sched/sched.h"

typedef struct Agenda Agenda;

/* All three are borrowed. `settings` are those of this session; `timings` may be NULL. */
Agenda *agenda_new(const Run *run, const Tf__Settings *settings, const Run *timings);
void agenda_free(Agenda *agenda);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agenda, agenda_free)

/* A scheduler that takes up where the run stands. The agenda must outlive it. */
Sched *agenda_schedule(Agenda *agenda, const SchedRank *ranks, uint32_t n_ranks);

/* The suite's list, which lasts until the next call. */
SchedList agenda_list(Agenda *agenda, uint32_t index);

/* A borrowed copy of the suite, with its limits filled in from the settings. */
Tf__Suite agenda_suite(const Agenda *agenda, uint32_t index);
