#include "worker/process/process.h"

#include "worker/process/environment.h"
#include "worker/process/fork_server.h"
#include "worker/process/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT, ERRORS, KEEPER, N_CHANNELS };
enum { CHUNK_BYTES = 64 << 10 };

/* Our end of a pipe or socket. */
typedef struct {
    int fd; /* -1 if there is none. */
    uv_poll_t poll;
} Channel;

struct Process {
    uv_loop_t *loop;
    const ProcessEvents *events;
    void *data;
    char *program, *cwd; /* For messages. */

    Channel channels[N_CHANNELS];
    int requests;     /* Of a template; else -1. */
    uv_timer_t timer; /* Ends a rest, or defers the news that it could not be started. */
    int open_handles;

    KeeperReport report;
    char *problem;
    bool lingers, forked, killed, delivering;
};

static void handle_closed(uv_handle_t *handle)
{
    Process *process = handle->data;
    if (--process->open_handles > 0)
        return;
    g_free(process->program);
    g_free(process->cwd);
    g_free(process->problem);
    g_free(process);
}

static void hold_handle(Process *process, void *handle)
{
    ((uv_handle_t *)handle)->data = process;
    process->open_handles++;
}

/* Returns how many bytes there were. */
static size_t deliver(Process *process, int which)
{
    Channel *channel = &process->channels[which];
    char bytes[CHUNK_BYTES];
    ssize_t length = read(channel->fd, bytes, sizeof bytes);
    if (length == 0)
        uv_poll_stop(&channel->poll);
    if (length == 0 && process->lingers)
        process_signal(process, KEEPER_RELEASE);
    if (length <= 0)
        return 0;
    process->delivering = true;
    (which == OUTPUT ? process->events->output : process->events->errors)(process->data, bytes,
                                                                          (size_t)length);
    process->delivering = false;
    return (size_t)length;
}

void process_drain(Process *process)
{
    for (int which = OUTPUT; which <= ERRORS && !process->delivering; which++) {
        /* Read only what is there now, since a flood of output would never end. */
        int waiting, fd = process->channels[which].fd;
        if (fd < 0 || ioctl(fd, FIONREAD, &waiting) != 0)
            continue;
        for (size_t length = 1; waiting > 0 && length > 0; waiting -= (int)length)
            length = deliver(process, which);
    }
}

static Exit find_exit(Process *process)
{
    const KeeperReport *report = &process->report;
    if (report->folder_errno)
        process->problem = g_strdup_printf("cannot enter the folder %s: %s", process->cwd,
                                           g_strerror(report->folder_errno));
    else if (report->exec_errno)
        process->problem =
            g_strdup_printf("cannot run %s: %s", process->program, g_strerror(report->exec_errno));
    else if (!report->child && !process->killed)
        process->problem = g_strdup_printf("cannot run %s: its %s ended first", process->program,
                                           process->forked ? "template" : "fork server");
    /* The rank is about to leave if its fork server is lost. The signal says that this is no fault
     * of the process. */
    if (process->problem)
        return (Exit){.status = 127,
                      .signal = fork_server_is_lost() ? SIGKILL : 0,
                      .problem = process->problem};

    if (!report->ended) {
        /* The keeper was killed. The group is all that we can still find. */
        if (report->child > 0)
            kill(-report->child, SIGKILL);
        return (Exit){.signal = SIGKILL};
    }
    if (WIFSIGNALED(report->wait_status))
        return (Exit){.signal = WTERMSIG(report->wait_status),
                      .out_of_memory = report->out_of_memory};
    return (Exit){.status = WEXITSTATUS(report->wait_status)};
}

static void finish(Process *process)
{
    Exit exit = find_exit(process);
    exit.peak_bytes = process->report.peak_bytes;
    process_drain(process);
    for (Channel *channel = process->channels; channel < process->channels + N_CHANNELS;
         channel++) {
        if (channel->fd < 0)
            continue;
        uv_close((uv_handle_t *)&channel->poll, handle_closed);
        close(channel->fd);
        channel->fd = -1;
    }
    if (process->requests >= 0)
        close(process->requests);
    process->requests = -1;
    uv_close((uv_handle_t *)&process->timer, handle_closed);
    process->events->exited(process->data, &exit);
}

static void hear_keeper(Process *process)
{
    ssize_t length;
    /* A keeper that left an order unread resets the socket, but its report is still there. */
    do
        length = recv(process->channels[KEEPER].fd, &process->report, sizeof process->report, 0);
    while (length > 0 ? !process->report.ended : length < 0 && errno == ECONNRESET);
    if (length >= 0 || (errno != EAGAIN && errno != EINTR))
        finish(process);
}

static void on_readable(uv_poll_t *poll, int status, int events);

static void on_rested(uv_timer_t *timer)
{
    Process *process = timer->data;
    uv_poll_start(&process->channels[OUTPUT].poll, UV_READABLE, on_readable);
}

/* A trickle of output is left to gather, so that each little write does not wake us. */
static void read_output(Process *process)
{
    enum { TRICKLE_BYTES = 4096, REST_MS = 2 };
    size_t length = deliver(process, OUTPUT);
    if (length > 0 && length < TRICKLE_BYTES) {
        uv_poll_stop(&process->channels[OUTPUT].poll);
        uv_timer_start(&process->timer, on_rested, REST_MS, 0);
    }
}

static void on_readable(uv_poll_t *poll, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED)
{
    Process *process = poll->data;
    if (poll == &process->channels[KEEPER].poll)
        hear_keeper(process);
    else if (poll == &process->channels[ERRORS].poll)
        deliver(process, ERRORS);
    else
        read_output(process);
}

static void on_failure(uv_timer_t *timer)
{
    finish(timer->data);
}

/* Returns the other end, or -1. */
static int open_channel(Process *process, int which)
{
    int ends[2];
    if (which == KEEPER ? socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)
                        : pipe2(ends, O_CLOEXEC))
        return -1;
    Channel *channel = &process->channels[which];
    channel->fd = ends[0];
    uv_poll_init(process->loop, &channel->poll, channel->fd);
    hold_handle(process, &channel->poll);
    uv_poll_start(&channel->poll, UV_READABLE, on_readable);
    return ends[1];
}

static int open_requests(Process *process)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    process->requests = ends[0];
    return ends[1];
}

static void append_word(GString *words, const char *word)
{
    g_string_append_len(words, word, (gssize)strlen(word) + 1);
}

/* Returns the descriptor of a request as keeper.h describes it, or -1. */
static int write_request(const Launch *launch)
{
    g_auto(GStrv) env = launch->env ? g_strdupv((char **)launch->env) : environment_clean();
    g_autofree char *argc = g_strdup_printf("%u", g_strv_length((char **)launch->argv));
    g_autoptr(GString) words = g_string_new(NULL);
    append_word(words, launch->cwd ? launch->cwd : "");
    append_word(words, argc);
    for (const char *const *word = launch->argv; *word; word++)
        append_word(words, *word);
    for (char **word = env; *word; word++)
        append_word(words, *word);

    int fd = scratch_nameless_file();
    if (fd < 0 || pwrite(fd, words->str, words->len, 0) == (ssize_t)words->len)
        return fd;
    close(fd);
    return -1;
}

/* The descriptors that the other side gets, and we close. */
typedef struct {
    int output, errors, keeper, request, requests, program;
} Handover;

static bool open_handover(Process *process, const Launch *launch, Handover *fds)
{
    return (fds->output = open_channel(process, OUTPUT)) >= 0 &&
           (!process->events->errors || (fds->errors = open_channel(process, ERRORS)) >= 0) &&
           (fds->keeper = open_channel(process, KEEPER)) >= 0 &&
           (fds->request = write_request(launch)) >= 0 &&
           (!launch->is_template || (fds->requests = open_requests(process)) >= 0) &&
           (!launch->template || (fds->program = open(KEEPER_PROGRAM, O_PATH | O_CLOEXEC)) >= 0);
}

static void close_handover(const Handover *fds)
{
    int all[] = {fds->output, fds->errors, fds->keeper, fds->request, fds->requests, fds->program};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (all[i] >= 0)
            close(all[i]);
}

/* This and the next return false with errno set. */
static bool ask_fork_server(const Launch *launch, const Handover *own)
{
    int fds[KEEPER_MAX_FDS] = {own->output, own->errors < 0 ? own->output : own->errors};
    size_t n_fds = 2;
    for (size_t i = 0; i < launch->n_fds; i++)
        fds[n_fds++] = launch->fds[i];
    if (launch->is_template)
        fds[n_fds++] = own->requests;
    fds[n_fds++] = own->keeper;
    fds[n_fds++] = own->request;
    KeeperKind kind = launch->is_template ? KEEPER_TEMPLATE
                      : launch->lingers   ? KEEPER_LINGER
                                          : KEEPER_RUN;
    return fork_server_ask(kind, "", fds, n_fds);
}

static bool ask_template(const Launch *launch, const Handover *own)
{
    int fds[KEEPER_MAX_FDS] = {own->program, own->keeper, own->request, own->output};
    size_t n_fds = 4;
    for (size_t i = 0; i < launch->n_fds; i++)
        fds[n_fds++] = launch->fds[i];
    return keeper_link_send(launch->template->requests, "f", fds, n_fds, MSG_DONTWAIT);
}

Process *process_start(uv_loop_t *loop, const Launch *launch, const ProcessEvents *events,
                       void *data)
{
    g_assert(launch->argv[0] && launch->n_fds <= PROCESS_MAX_FDS);
    Process *process = g_new(Process, 1);
    *process = (Process){.loop = loop,
                         .events = events,
                         .data = data,
                         .program = g_strdup(launch->argv[0]),
                         .cwd = g_strdup(launch->cwd),
                         .channels = {{.fd = -1}, {.fd = -1}, {.fd = -1}},
                         .requests = -1,
                         .lingers = launch->lingers,
                         .forked = launch->template != NULL};
    uv_timer_init(loop, &process->timer);
    hold_handle(process, &process->timer);

    Handover fds = {-1, -1, -1, -1, -1, -1};
    if (!open_handover(process, launch, &fds) ||
        !(process->forked ? ask_template(launch, &fds) : ask_fork_server(launch, &fds))) {
        if (errno != EPIPE) /* For that, find_exit says who has ended. */
            process->report.exec_errno = errno;
        uv_timer_start(&process->timer, on_failure, 0, 0);
    }
    close_handover(&fds);
    return process;
}

void process_signal(Process *process, int signal)
{
    if (process->channels[KEEPER].fd >= 0)
        send(process->channels[KEEPER].fd, &signal, sizeof signal, MSG_NOSIGNAL);
}

void process_stop(Process *process)
{
    /* A template that is still loading would keep us waiting for a process that we do not want. */
    if (process->forked && !process->report.child)
        process_kill(process);
    else
        process_signal(process, KEEPER_STOP);
}

void process_kill(Process *process)
{
    process->killed = true;
    /* With no keeper yet there is no report to wait for. One that comes later finds the socket
     * closed, and sweeps. */
    bool unborn = process->forked && !process->report.child;
    if (process->channels[KEEPER].fd >= 0)
        shutdown(process->channels[KEEPER].fd, unborn ? SHUT_RDWR : SHUT_WR);
}

const char *process_signal_name(int signal)
{
#define NAME(name) [name] = #name
    static const char *const names[] = {
        NAME(SIGHUP),  NAME(SIGINT),  NAME(SIGQUIT),   NAME(SIGILL),  NAME(SIGTRAP), NAME(SIGABRT),
        NAME(SIGBUS),  NAME(SIGFPE),  NAME(SIGKILL),   NAME(SIGUSR1), NAME(SIGSEGV), NAME(SIGUSR2),
        NAME(SIGPIPE), NAME(SIGALRM), NAME(SIGTERM),   NAME(SIGXCPU), NAME(SIGXFSZ), NAME(SIGSYS),
        NAME(SIGIO),   NAME(SIGPROF), NAME(SIGVTALRM), NAME(SIGPWR)};
#undef NAME
    return (size_t)signal < G_N_ELEMENTS(names) ? names[signal] : NULL;
}

char *exit_describe(const Exit *exit)
{
    if (exit->problem)
        return g_strdup_printf("did not start: %s", exit->problem);
    if (exit->timed_out)
        return g_strdup("did not end in time");
    if (!exit->signal)
        return g_strdup_printf("exited with status %d", exit->status);
    const char *name = process_signal_name(exit->signal);
    if (!name)
        return g_strdup_printf("was killed by signal %d", exit->signal);
    return g_strdup_printf("was killed by %s (%s)", name,
                           exit->out_of_memory ? "out of memory" : g_strsignal(exit->signal));
}
