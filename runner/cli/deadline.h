/* deadline.h - interrupts the ranks at --time-limit, or shortly before Slurm would end the job
 * or its step. */
#pragma once

#include "runner/coordinator/ranks.h"

typedef struct Deadline Deadline;

/* `limit_ms` counts from now; zero is none. */
Deadline *deadline_new(Ranks *ranks, uint64_t limit_ms);

/* Returns the time until then, or -1 if there is no limit. It waits for Slurm's answer. */
int64_t deadline_left_ms(Deadline *deadline);

/* Frees it as the loop runs on. */
void deadline_close(Deadline *deadline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Deadline, deadline_close)

/* Reads Slurm's [[DAYS-]HOURS:]MINUTES:SECONDS. Negative for anything else, such as UNLIMITED. */
int64_t deadline_parse_slurm_time(const char *text);
