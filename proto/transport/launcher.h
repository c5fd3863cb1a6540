/* launcher.h - what the environment says of srun or mpirun, before MPI is started. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool present; /* Under a launcher, standard output is a pipe, whatever isatty says. */
    bool srun;
    bool has_pmi; /* The launcher offers MPI a way to find the other ranks. */
    int rank;
    int size; /* Zero if the launcher does not say. */
} Launcher;

Launcher launcher_detect(void);

/* Whether a scheduler warns with this signal that the whole job is about to end. */
bool launcher_warns_with(int signal);

/* Whether this signal stops a run in good order. SIGHUP does not under nohup. */
bool launcher_stops_with(int signal);

/* A wrapper may pass on a Ctrl-C that we got ourselves. One later than this is the user's second.
 */
enum { LAUNCHER_ECHO_MS = 2000 };
