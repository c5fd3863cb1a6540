/* guest.h - the variables that keep a test's own mpiexec or srun within what its task has. */
#pragma once

#include <glib.h>

/* Adds them to a task's environment, which has its GPUs and perhaps KEEPER_CPUS_VARIABLE. Those
 * that the user has set stay. Like g_environ_setenv, these take `env` over. */
char **guest_confine(char **env);

/* Removes those that would hold a launcher of testfan's own to one node. */
char **guest_let_out(char **env);
