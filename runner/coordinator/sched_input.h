/* sched_input.h - a run's plan, past and timings, in the scheduler's terms. */
#pragma once

#include "reports/model/run.h"
#include "runner/sched/sched.h"

typedef struct SchedInput SchedInput;

/* All three are borrowed. `settings` are those of this session; `timings` may be NULL. */
SchedInput *sched_input_new(const Run *run, const Tf__Settings *settings, const Run *timings);
void sched_input_free(SchedInput *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SchedInput, sched_input_free)

const Tf__Settings *sched_input_settings(const SchedInput *input);

/* A scheduler that takes up where the run stands. The input must outlive it. */
Sched *sched_input_schedule(SchedInput *input, const SchedRank *ranks, uint32_t n_ranks);

/* The suite's list, which lasts until the next call. */
SchedList sched_input_list(SchedInput *input, uint32_t index);

/* Returns an entry for each listed test of the suite. The caller frees the array. */
SchedPast *sched_input_past(const RunSuite *suite);

/* A borrowed copy of the suite, with its limits filled in from the settings. */
Tf__Suite sched_input_suite(const SchedInput *input, uint32_t index);
