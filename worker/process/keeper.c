#include "worker/process/keeper.h"

#include "worker/process/process.h"
#include "worker/process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    GRACE_MS = 2000,
    /* A process that is stuck in a driver outlasts SIGKILL, and must not hold its slot for ever. */
    SWEEP_MS = 30 * 1000,
    /* Measuring memory lists the processes of the node. So it is done this often at most,
     * and takes no more than this part of a CPU. */
    MEASURE_MS = 250,
    MEASURE_DIVISOR = 500,
};

typedef struct {
    int socket;
    bool lingers;
    int deaths; /* Readable when a child has ended. */
    bool spares_keepers;
    KeeperReport report;
} Keeper;

static int64_t now_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

/* When memory runs out, the kernel should take a test rather than the rank that holds the run. */
static void volunteer_for_oom(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        dprintf(fd, "1000");
        close(fd);
    }
}

void keeper_bind(const char *list)
{
    cpu_set_t set[8] = {0};
    g_auto(GStrv) cpus = g_strsplit(list, ",", -1);
    for (char **cpu = cpus; *cpu; cpu++)
        CPU_SET_S(strtoul(*cpu, NULL, 10), sizeof set, set);
    sched_setaffinity(0, sizeof set, set);
}

/* In the child: returns only if it fails, having said why in the report. */
static void execute(char **request, KeeperReport *report)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    volunteer_for_oom();
    for (int i = 1; i < NSIG; i++)
        signal(i, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    if (*request[0] && chdir(request[0]) != 0) {
        report->folder_errno = errno;
        return;
    }
    int argc = (int)strtol(request[1], NULL, 10);
    char **argv = g_new0(char *, argc + 1);
    memcpy(argv, request + 2, argc * sizeof *argv);
    environ = request + 2 + argc;
    const char *cpus = getenv(KEEPER_CPUS_VARIABLE);
    if (cpus)
        keeper_bind(cpus);
    struct rlimit core;
    if (!getenv("TESTFAN_CORE_FILES") && getrlimit(RLIMIT_CORE, &core) == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, core.rlim_max});
    execvp(argv[0], argv);
    report->exec_errno = errno;
}

static void tell(const Keeper *keeper)
{
    send(keeper->socket, &keeper->report, sizeof keeper->report, MSG_NOSIGNAL);
}

/* Standard input is /dev/null. The worker can then tell when the last descendant closes its output.
 */
static void close_childs_fds(int socket)
{
    dup2(STDIN_FILENO, STDOUT_FILENO);
    dup2(STDIN_FILENO, STDERR_FILENO);
    for (int fd = PROCESS_FIRST_FD; fd < socket; fd++)
        close(fd);
}

static void start_child(Keeper *keeper)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", keeper->socket + 1);
    g_auto(GStrv) request = procfs_read_words(path);
    close(keeper->socket + 1);
    fcntl(keeper->socket, F_SETFD, FD_CLOEXEC);

    KeeperReport *report = &keeper->report;
    int failure[2];
    pid_t child = -1;
    if (g_strv_length(request) < 3 || pipe2(failure, O_CLOEXEC) != 0 || (child = fork()) < 0) {
        report->exec_errno = errno;
        return;
    }
    if (child == 0) {
        /* The child reports itself: once it runs, it may kill the keeper before that can speak. */
        report->child = getpid();
        tell(keeper);
        execute(request, report);
        _exit(write(failure[1], report, sizeof *report) > 0 ? 127 : 126);
    }
    close(failure[1]);
    if (read(failure[0], report, sizeof *report) <= 0)
        report->child = child;
    close(failure[0]);
    close_childs_fds(keeper->socket);
}

/* Returns whether any child is left. */
static bool reap(Keeper *keeper)
{
    struct signalfd_siginfo info;
    while (read(keeper->deaths, &info, sizeof info) > 0)
        continue;
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid == keeper->report.child) {
            keeper->report.ended = true;
            keeper->report.wait_status = status;
        }
    }
    return pid == 0;
}

/* Returns how long to wait before the next time. */
static int64_t measure_memory(Keeper *keeper, GHashTable *others)
{
    clock_t began = clock();
    uint64_t bytes = procfs_bytes_below(getpid(), others);
    keeper->report.peak_bytes = MAX(keeper->report.peak_bytes, bytes);
    return MAX((int64_t)(clock() - began) * MEASURE_DIVISOR / (CLOCKS_PER_SEC / 1000), MEASURE_MS);
}

/* Returns when the child has ended, or is to be killed. */
static void watch(Keeper *keeper)
{
    g_autoptr(GHashTable) others = g_hash_table_new(NULL, NULL);
    bool measures = keeper->socket >= 0 && !keeper->spares_keepers;
    int64_t kill_at_ms = 0, measure_at_ms = measures ? now_ms() + MEASURE_MS : 0;
    while (reap(keeper) && (!keeper->report.ended || keeper->lingers)) {
        struct pollfd fds[] = {{keeper->socket, POLLIN, 0}, {keeper->deaths, POLLIN, 0}};
        int64_t wake_at_ms = kill_at_ms ? kill_at_ms : measure_at_ms;
        if (poll(fds, 2, wake_at_ms ? (int)MAX(wake_at_ms - now_ms(), 0) : -1) == 0) {
            if (kill_at_ms)
                return;
            measure_at_ms = now_ms() + measure_memory(keeper, others);
        }
        if (!fds[0].revents)
            continue;
        int order;
        if (recv(keeper->socket, &order, sizeof order, 0) != sizeof order)
            return;
        pid_t child = keeper->report.child;
        if (order == KEEPER_RELEASE || keeper->report.ended) {
            keeper->lingers = false;
        } else if (order != KEEPER_STOP) {
            kill(child, order);
        } else if (!kill_at_ms) {
            pid_t target = getpgid(child) == child ? -child : child;
            kill(target, SIGTERM);
            kill(target, SIGCONT);
            kill_at_ms = now_ms() + GRACE_MS;
        }
    }
}

static bool is_keeper(pid_t pid)
{
    g_auto(GStrv) argv = procfs_words(pid, "cmdline");
    return g_strcmp0(argv[0], KEEPER_NAME) == 0;
}

/* Returns false if all were spared. Only children are signalled, because their ids cannot be reused
 * before we reap them. Their own children are ours in the next round. */
static bool kill_children(const Keeper *keeper)
{
    g_autoptr(GArray) children = procfs_children(getpid());
    guint spared = 0;
    for (guint i = 0; i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        if (keeper->spares_keepers && is_keeper(child)) {
            spared++;
            continue;
        }
        kill(-child, SIGKILL); /* Its group, if it leads one: that stops a storm of forks. */
        kill(child, SIGKILL);
    }
    return spared == 0 || spared < children->len;
}

static void sweep(Keeper *keeper)
{
    int64_t give_up_at_ms = now_ms() + SWEEP_MS;
    while (reap(keeper) && kill_children(keeper) && now_ms() < give_up_at_ms)
        poll(&(struct pollfd){keeper->deaths, POLLIN, 0}, 1, 100);
}

static uint64_t kills_for_memory(void)
{
    return procfs_number("/proc/vmstat", "oom_kill");
}

static int keep(Keeper *keeper)
{
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    keeper->deaths = signalfd(-1, &child_ended, SFD_NONBLOCK);

    KeeperReport *report = &keeper->report;
    report->wait_status = SIGKILL; /* Should it never be reaped. */
    if (report->child > 0) {
        uint64_t kills = kills_for_memory();
        tell(keeper);
        watch(keeper);
        report->out_of_memory = report->ended && WIFSIGNALED(report->wait_status) &&
                                WTERMSIG(report->wait_status) == SIGKILL &&
                                kills_for_memory() > kills;
    }
    sweep(keeper);
    /* The kernel knows the largest single process, however briefly it lived. */
    struct rusage usage;
    if (getrusage(RUSAGE_CHILDREN, &usage) == 0)
        report->peak_bytes = MAX(report->peak_bytes, (uint64_t)usage.ru_maxrss << 10);
    report->ended = true;
    tell(keeper);
    return EXIT_SUCCESS;
}

int keeper_run(int socket, KeeperKind kind)
{
    Keeper keeper = {.socket = socket, .spares_keepers = kind == KEEPER_TEMPLATE};
    /* A test may kill its parent. So that is a second keeper, and this one sweeps up after it. It
     * says nothing on the socket, but holds it open, so that the worker waits for the sweep. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t inner = fork();
    if (inner > 0) {
        close_childs_fds(socket);
        keeper.socket = -1;
        keeper.report.child = inner;
        return keep(&keeper);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    keeper.lingers = kind == KEEPER_LINGER;
    start_child(&keeper);
    return keep(&keeper);
}

int keeper_adopt(int socket, pid_t child)
{
    return keep(&(Keeper){.socket = socket, .report.child = child});
}
