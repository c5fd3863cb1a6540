#include "worker/process/fork_server.h"

#include "worker/process/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    int socket;
    pid_t pid;
    int start_errno;
} ForkServer;

static char *list_cpus(void)
{
    const GArray *cpus = origin_cpus();
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < cpus->len; i++)
        g_string_append_printf(list, "%s%u", i ? "," : "", g_array_index(cpus, uint32_t, i));
    return g_string_free(list, false);
}

/* Returns an errno. libuv is not used, because the server belongs to no loop. */
static int spawn(pid_t *pid, int socket)
{
    /* A launcher waits until nobody holds our output. */
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

    g_autofree char *cpus = list_cpus();
    char *argv[] = {KEEPER_NAME, "serve", cpus, NULL};
    int problem = posix_spawn(pid, KEEPER_PROGRAM, &files, &attributes, argv, origin_environment());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return problem;
}

static void *start(void *data)
{
    ForkServer *server = data;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        server->start_errno = errno;
        return server;
    }
    server->socket = ends[0];
    server->start_errno = spawn(&server->pid, ends[1]);
    close(ends[1]);
    return server;
}

static const ForkServer *get(void)
{
    static ForkServer server;
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, start, &server);
}

void fork_server_start(void)
{
    get();
}

bool fork_server_is_lost(void)
{
    return get()->start_errno || poll(&(struct pollfd){.fd = get()->socket}, 1, 0) == 1;
}

bool fork_server_ask(KeeperKind kind, const char *folder, const int *fds, size_t n_fds)
{
    g_autofree char *text = g_strdup_printf("%c%s", kind, folder);
    errno = get()->start_errno;
    /* This waits only if hundreds of requests are queued, and then for the time of one fork. */
    return !errno && keeper_link_send(get()->socket, text, fds, n_fds, 0);
}

void fork_server_stop(void)
{
    if (get()->start_errno)
        return;
    shutdown(get()->socket, SHUT_WR);
    TEMP_FAILURE_RETRY(waitpid(get()->pid, NULL, 0));
}
