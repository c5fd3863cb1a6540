/* origin.h - how this process was launched, before MPI changed anything. Any thread may ask. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes the snapshot. The other functions do so themselves if nobody has. */
void origin_remember(void);

char **origin_environment(void); /* Borrowed. */
const char *origin_getenv(const char *name);

/* The variable as a number; zero if it is not one. */
uint64_t origin_number(const char *name);

/* Whether this is the environment of a rank that mpirun started, and not srun. */
bool origin_has_mpirun_rank(char **env);

/* The node's name: Slurm's for it, or else the host name. */
const char *origin_node(void);

/* The CPUs that tests may use, as uint32_t: ours, but for pinning that nobody asked for. */
const GArray *origin_cpus(void);
