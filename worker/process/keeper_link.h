/* keeper_link.h - how a worker asks for a keeper, and what the two say on their socket. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* testfan is the fork server, or a keeper, when it is started under this name. */
#define KEEPER_NAME "tf-keeper"

/* This program, even after its file was replaced or moved. */
#define KEEPER_PROGRAM "/proc/self/exe"

/* In the environment of a request, a list like "0,1,5" binds the process to those CPUs. */
#define KEEPER_CPUS_VARIABLE "TESTFAN_CPUS"

/* What the fork server is asked to fork. */
typedef enum {
    /* A keeper. Its descriptors are the child's from 1 on, then its socket, then the request. */
    KEEPER_RUN = 'r',
    /* Likewise, but it leaves other keepers alive. */
    KEEPER_TEMPLATE = 't',
    /* Like KEEPER_RUN, but what the child leaves running lives on until KEEPER_RELEASE. */
    KEEPER_LINGER = 'l',
    /* The janitor of a scratch folder (scratch.h). Its one descriptor is its socket. */
    KEEPER_CLEAN = 'c',
} KeeperKind;

enum { KEEPER_MAX_FDS = 16 };

/* A message to the fork server or to a template, on a SOCK_SEQPACKET socket. */
typedef struct {
    char text[1 + PATH_MAX]; /* A KeeperKind, and the janitor's folder. */
    int fds[KEEPER_MAX_FDS];
    int n_fds;
    bool is_whole; /* It is not if the receiver had too few descriptors left. */
} KeeperMessage;

/* `flags` are those of sendmsg. Returns false with errno set. */
bool keeper_link_send(int socket, const char *text, const int *fds, size_t n_fds, int flags);

/* Waits for a message. Returns false once the other end is closed. */
bool keeper_link_receive(int socket, KeeperMessage *received);

/* The worker sends an int: a signal for the child, or one of these. Closing the socket kills at
 * once. */
enum { KEEPER_STOP = 0, KEEPER_RELEASE = -1 };

/* The keeper sends one when it has a child, and one when nothing is left. */
typedef struct {
    int32_t child;
    int32_t ended;
    int32_t wait_status;
    int32_t out_of_memory;
    int32_t folder_errno, exec_errno; /* Why the child could not be started. */
    uint64_t peak_bytes;
} KeeperReport;
