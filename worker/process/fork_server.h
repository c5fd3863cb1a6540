/* fork_server.h - the one child of a rank, which forks all its keepers.
 *
 * A process that has opened a fabric such as EFA or Slingshot must not fork: memory that it has
 * registered with the card may go astray. So a rank starts this server before MPI, and afterwards
 * only sends it messages. The server is this program, as keeper.h describes. It ends with the rank.
 *
 * A server that has died is not replaced, because that would take a fork. Any thread may call these
 * functions.
 */
#pragma once

#include "worker/process/keeper_link.h"

#include <stdbool.h>
#include <stddef.h>

/* Starts the server, unless that has been tried. The other functions do so themselves. */
void fork_server_start(void);

/* Whether the server has died, or could not be started. */
bool fork_server_is_lost(void);

/* Asks for a keeper, which gets copies of `fds`. `folder` is for KEEPER_CLEAN, and otherwise "".
 * Returns false with errno set. */
bool fork_server_ask(KeeperKind kind, const char *folder, const int *fds, size_t n_fds);

/* Waits until the server and all that it has forked have ended. Nothing can be started after it. */
void fork_server_stop(void);
