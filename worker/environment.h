/* environment.h - the variables that child processes get. Free the results with g_strfreev. */
#pragma once

#include "proto/message.h"

/* Ours as it was at the launch, without what the launcher added. */
char **environment_clean(void);

/* Takes `env` over, and returns it changed: KEY=VALUE sets a variable, and KEY alone unsets it. */
char **environment_change(char **env, const char *const *changes, size_t n_changes);
