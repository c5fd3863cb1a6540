/* keeper_main.c - the fork server's own side, and the way into every keeper. */
#include "worker/process/keeper.h"
#include "worker/process/scratch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static void close_inherited(void)
{
    g_autoptr(GArray) fds = g_array_new(false, false, sizeof(int));
    GDir *folder = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        int fd = number(name);
        if (fd > STDERR_FILENO)
            g_array_append_val(fds, fd);
    }
    g_clear_pointer(&folder, g_dir_close);
    for (guint i = 0; i < fds->len; i++)
        close(g_array_index(fds, int, i));
}

/* Ignoring SIGCHLD would leave no zombies either, but the job would not be credited with the CPU
 * time of its tests. */
static void reap_keepers(int signal G_GNUC_UNUSED)
{
    int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved;
}

/* With NULL, all signals are blocked. Otherwise all but SIGCHLD are, and it has this handler. */
static void block_signals(void (*on_child)(int))
{
    sigset_t blocked;
    sigfillset(&blocked);
    if (on_child)
        sigdelset(&blocked, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child ? on_child : SIG_DFL}, NULL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

/* In a child of the server: does what the message asks, and returns an exit status. */
static int obey(const KeeperMessage *message)
{
    block_signals(NULL);
    setsid();
    bool cleans = message->text[0] == KEEPER_CLEAN;
    dup2(STDOUT_FILENO, STDIN_FILENO); /* /dev/null takes the place of the server's socket. */
    /* They arrived in rising order, and above their places, so none is overwritten too early. */
    for (int i = 0; i < message->n_fds; i++) {
        dup2(message->fds[i], cleans ? STDIN_FILENO : STDOUT_FILENO + i);
        close(message->fds[i]);
    }
    return cleans ? scratch_janitor(message->text + 1)
                  : keeper_run(message->n_fds - 1, (KeeperKind)message->text[0]);
}

static int serve(const char *cpus)
{
    close_inherited();
    keeper_bind(cpus);
    block_signals(reap_keepers);
    for (KeeperMessage message; keeper_link_receive(STDIN_FILENO, &message);) {
        pid_t keeper = message.is_whole ? fork() : -1;
        if (keeper == 0)
            return obey(&message);
        if (keeper < 0 && message.is_whole && message.text[0] != KEEPER_CLEAN)
            send(message.fds[message.n_fds - 2],
                 &(KeeperReport){.ended = true, .exec_errno = errno}, sizeof(KeeperReport), 0);
        for (int i = 0; i < message.n_fds; i++)
            close(message.fds[i]);
    }
    block_signals(NULL);
    while (wait(NULL) > 0)
        continue;
    return EXIT_SUCCESS;
}

int keeper_main(int argc, char **argv)
{
    block_signals(NULL);
    prctl(PR_SET_NAME, KEEPER_NAME);
    if (argc == 3 && strcmp(argv[1], "serve") == 0)
        return serve(argv[2]);
    if (argc == 4 && strcmp(argv[1], "adopt") == 0)
        return keeper_adopt(number(argv[2]), number(argv[3]));
    return EXIT_FAILURE;
}
