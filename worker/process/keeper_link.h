/* keeper_link.h - how a worker starts a keeper, and what they say on their socket.
 *
 *   tf-keeper run SOCKET OPEN_FILES CPUS   The request is the descriptor after SOCKET, and those
 *                                          before SOCKET are the child's.
 *   tf-keeper adopt SOCKET PID             See keeper.h.
 *   tf-keeper clean FOLDER                 Removes it when standard input ends.
 *
 * "template" is like "run", but leaves other keepers alive.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

/* testfan is a keeper when it is started under this name. */
#define KEEPER_NAME "tf-keeper"

/* This program, even after its file was replaced or moved. */
#define KEEPER_PROGRAM "/proc/self/exe"

/* The worker sends an int: a signal for the child, or this. Closing the socket kills at once. */
enum { KEEPER_STOP = 0 };

/* The keeper sends one when it has a child, and one when nothing is left. */
typedef struct {
    int32_t child;
    int32_t ended;
    int32_t wait_status;
    int32_t out_of_memory;
    int32_t folder_errno, exec_errno; /* Why the child could not be started. */
    uint64_t peak_bytes;
} KeeperReport;

/* Starts a keeper that has `fds` as its descriptors from 0 on; -1 stands for /dev/null. Returns a
 * libuv error, and the handle must be closed in either case. */
int keeper_spawn(uv_loop_t *loop, uv_process_t *handle, const char *const *argv, const int *fds,
                 int n_fds, uv_exit_cb exited);
