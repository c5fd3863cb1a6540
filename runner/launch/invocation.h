/* invocation.h - the srun or mpiexec command that starts testfan on some of a job's nodes. */
#pragma once

#include "runner/launch/job.h"

/* Returns the words that start one rank of `command` on each of `nodes`, which holds JobNode
 * pointers. `users` are the user's own options for the launcher. Free the result with g_strfreev.
 */
char **invocation_words(const Job *job, const GPtrArray *nodes, char *const *users,
                        const char *const *command);

/* Returns the launcher's environment. Free it with g_strfreev. */
char **invocation_environment(void);
