/* keeper.h - the process between a worker and a test, which leaves nothing behind.
 *
 * A keeper is a subreaper in a session of its own, so every orphan below it becomes its child. When
 * its first child ends, or the worker closes its socket (as death does), it kills them all. No
 * signal but SIGKILL ends it. It is this program, started under KEEPER_NAME in one of two ways:
 *
 *   tf-keeper serve CPUS         The fork server (fork_server.h), which forks a keeper for each
 *                                KeeperMessage on its standard input.
 *   tf-keeper adopt SOCKET PID   The keeper of a process that a template has forked.
 *
 * A request is a file of words, each ended by a NUL: the folder ("" to stay), the number of
 * arguments in decimal, the arguments, and then the whole environment as KEY=VALUE.
 *
 * A template (process.h) reads a SOCK_SEQPACKET socket, and exits at its end. Each message is one
 * byte, with these descriptors: this program, the keeper's socket, the request, the output pipe,
 * and then the launch's `fds`. The template forks, closes them, and sees to it that no zombie
 * stays. Its child
 *   1. blocks all signals, gives SIGCHLD its default action, and calls setsid() and
 *      prctl(PR_SET_CHILD_SUBREAPER, 1);
 *   2. forks the test process, which calls setpgid(0, 0), makes the pipe its descriptors 1 and 2,
 *      closes the program, the keeper's socket and the template's, unblocks all signals, and does
 *      what the request says;
 *   3. executes the program by its descriptor, in the template's own environment, with the keeper's
 *      socket left open and the arguments KEEPER_NAME, "adopt", that socket's number, and the test
 *      process's id.
 */
#pragma once

#include "worker/process/keeper_link.h"

#include <sys/types.h>

/* These return an exit status. */
int keeper_main(int argc, char **argv);

/* For keeper_main, with all signals blocked. The first starts the child itself: the request is the
 * descriptor after `socket`, and those before it are the child's. */
int keeper_run(int socket, KeeperKind kind);
int keeper_adopt(int socket, pid_t child);

/* Binds this process to CPUs, given as in KEEPER_CPUS_VARIABLE. */
void keeper_bind(const char *list);
