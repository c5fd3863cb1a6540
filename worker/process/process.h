/* process.h - a process under a keeper, which ends all its descendants with it.
 *
 * This room starts every process of a rank, and knows nothing of tests or of MPI. The rank itself
 * never forks: it sends descriptors to its fork server (fork_server.h) or to a template, which
 * forks a keeper (keeper.h) with the process below it. process_start begins that, events follow on
 * the loop, and `exited` is the last. capture.h does the same for a caller that may block.
 *
 * A process gets /dev/null for input, one pipe for output and errors, default signals, a process
 * group of its own, the CPUs that tests may use, and no descriptor but those given here.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <uv.h>

typedef struct Process Process;

enum { PROCESS_FIRST_FD = 3, PROCESS_MAX_FDS = 8 };

/* How a process ended. */
typedef struct {
    int status, signal;
    bool timed_out;      /* The process was ended at a limit. */
    const char *problem; /* Why it could not be started, or NULL. */
    bool out_of_memory;  /* The process got SIGKILL while the kernel was killing for memory. */
    uint64_t peak_bytes; /* The most memory that it held with its descendants; 0 if unknown. */
} Exit;

/* What to run. Nothing here is used after the call that takes it. */
typedef struct {
    const char *const *argv; /* argv[0] is looked for on the PATH of `env`. */
    const char *const *env;  /* NULL for environment_clean(). */
    const char *cwd;         /* NULL or "" for ours. */

    /* The process gets copies of these, numbered from PROCESS_FIRST_FD. The caller closes its own.
     */
    const int *fds;
    size_t n_fds;

    /* Its descendants are left alone for as long as one of them holds its output. */
    bool lingers;

    /* A template serves requests to fork, as keeper.h describes, on the descriptor after its `fds`.
     * What was forked from it lives on if it ends. */
    bool is_template;
    /* If set, the process is forked from this template, which may still be loading. Should the
     * template end first, the Exit has a `problem`. */
    Process *template;
} Launch;

/* Neither is called from within process_start. */
typedef struct {
    void (*output)(void *data, const char *bytes, size_t length);
    /* Optional: standard error then has a pipe of its own. */
    void (*errors)(void *data, const char *bytes, size_t length);
    /* The process and its descendants are gone, and all output is delivered. This follows in any
     * case, also if it could not be started, and the Process frees itself afterwards. */
    void (*exited)(void *data, const Exit *exit);
} ProcessEvents;

/* `events` must outlive the process. */
Process *process_start(uv_loop_t *loop, const Launch *launch, const ProcessEvents *events,
                       void *data);

/* Delivers now all that it has written so far. From within `output` it does nothing. */
void process_drain(Process *process);

/* Sends a signal to the process alone. */
void process_signal(Process *process, int signal);

/* Ends it and its descendants: SIGTERM, a grace period, then SIGKILL. */
void process_stop(Process *process);

/* Ends it and its descendants with SIGKILL, at once. */
void process_kill(Process *process);

/* "SIGTERM"; NULL for a signal that does not end a process, or has no name. */
const char *process_signal_name(int signal);

/* "was killed by SIGSEGV (Segmentation fault)", "exited with status 1". The caller frees it. */
char *exit_describe(const Exit *exit);
