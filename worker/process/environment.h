/* environment.h - the variables that child processes get. Free the results with g_strfreev. */
#pragma once

#include <stddef.h>

/* Ours as it was at the launch, without what the launcher added. */
char **environment_clean(void);

/* A copy of `env` without what would make a test's own MPI take itself for a part of this job. */
char **environment_without_launcher(char **env);

/* Takes `env` over, and returns it changed: KEY=VALUE sets a variable, and KEY alone unsets it. */
char **environment_change(char **env, const char *const *changes, size_t n_changes);
