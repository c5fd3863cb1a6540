/* roll_call.h - finds the nodes of a job on which testfan can still be started. */
#pragma once

#include "runner/launch/job.h"

/* Asks the nodes side by side. Returns those that answered, as JobNode pointers in the job's order.
 */
GPtrArray *roll_call(const Job *job, char *const *users_options, const char *program);
