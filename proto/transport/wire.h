/* wire.h - batches of bytes between ranks, over MPI.
 *
 * MPI does not report a dead peer, and a blocking call on one hangs. So between wire_open and
 * wire_close there is no collective and no call that waits.
 */
#pragma once

#include "proto/transport/launcher.h"

#include <glib.h>

typedef struct Wire Wire;

/* Starts MPI. Fails if that does not join the ranks that the launcher started. */
Wire *wire_open(const Launcher *launcher, GError **error);

int wire_rank(const Wire *wire);
int wire_size(const Wire *wire);

/* Takes the batch over. Those to one rank arrive in order. */
void wire_send(Wire *wire, int rank, GByteArray *batch);

/* Moves things along, and delivers what has arrived. Returns whether anything is under way. */
typedef void (*WireReceiveFn)(int rank, const GByteArray *batch, void *data);
bool wire_poll(Wire *wire, WireReceiveFn receive, void *data);

/* Ends MPI together with all other ranks, and frees the wire. Should that hang, the process exits
 * with `status`. */
void wire_close(Wire *wire, int status);

/* Ends the whole job: the only way out when a rank is dead or frozen. */
G_GNUC_NORETURN void wire_abort(int status);

/* "Open MPI v4.1.4". The caller frees it. */
char *wire_library(void);

/* What srun needs to start ranks of this MPI: "--mpi=pmix". */
const char *wire_srun_flag(void);

/* Adds the options with which this MPI's mpiexec starts one unbound rank on each of the hosts,
 * which have commas between them, and passes the variables on. `words` owns its strings. */
void wire_add_mpiexec_options(GPtrArray *words, const char *hosts, const char *const *variables);
