#include "worker/mpi/door.h"

#include "proto/transport/launcher.h"
#include "proto/util/awake.h"
#include "proto/util/embedded.h"
#include "proto/util/text.h"
#include "worker/mpi/world_check.h"
#include "worker/process/keeper_link.h"
#include "worker/process/procfs.h"
#include "worker/process/scratch.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

extern const EmbeddedFile mpi_files[];

enum {
    KNOCK_US = 5000,
    ENVOY_PATIENCE_MS = 30 * 60 * 1000,
    /* The rank that has called MPI_Abort should end by itself, and so be told from the others. */
    LEFT_DELAY_MS = 300,
};

struct Door {
    const DoorEvents *events;
    void *data;
    uint32_t size;
    int socket; /* It listens, and then it is the envoy's. */
    uv_poll_t *poll;
    uv_timer_t timer;
    int64_t due_ms, limit_ms;
    char *problem;
    bool has_caller, has_arrived;

    KeeperMessage
        brought; /* Its descriptors are the envoy's variables, and those that they name. */
    char **env;
    char *step;
};

/* The name is in the abstract namespace, so it needs no folder and leaves nothing behind. */
static socklen_t make_address(struct sockaddr_un *address, const char *job, uint32_t rank)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        g_snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "testfan-%s-%u", job, rank);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

static bool is_same_user(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

/* PMI_FD and its like. */
static bool names_descriptor(const char *variable)
{
    return g_regex_match_simple("^(PMI|PALS)\\w*_FD=\\d+$", variable, G_REGEX_RAW, 0);
}

/* The envoy's side */

static int knock(const char *job, uint32_t rank)
{
    struct sockaddr_un address;
    socklen_t length = make_address(&address, job, rank);
    int door = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    for (int64_t due_ms = awake_ms() + ENVOY_PATIENCE_MS; awake_ms() < due_ms; g_usleep(KNOCK_US))
        if (connect(door, (struct sockaddr *)&address, length) == 0)
            return is_same_user(door) ? door : -1;
    return -1;
}

int envoy_main(const char *job)
{
    Launcher launcher = launcher_detect();
    int fds[PROCESS_MAX_FDS] = {scratch_nameless_file()};
    size_t n_fds = 1;
    for (char **variable = environ; *variable; variable++) {
        if (write(fds[0], *variable, strlen(*variable) + 1) < 0)
            return EXIT_FAILURE;
        if (names_descriptor(*variable) && n_fds < G_N_ELEMENTS(fds) / 2)
            fds[n_fds++] = (int)strtol(strchr(*variable, '=') + 1, NULL, 10);
    }
    g_autofree char *size = g_strdup_printf("%d", launcher.has_pmi ? launcher.size : 1);
    int door = knock(job, (uint32_t)launcher.rank);
    if (door < 0 || !keeper_link_send(door, size, fds, n_fds, 0))
        return EXIT_FAILURE;
    /* Whatever becomes of the rank is its task's to report. */
    TEMP_FAILURE_RETRY(read(door, &(char){0}, 1));
    return EXIT_SUCCESS;
}

/* The task's side */

static void free_handle(uv_handle_t *handle)
{
    g_free(handle);
}

static void hang_up(Door *door)
{
    if (!door->poll)
        return;
    uv_close((uv_handle_t *)g_steal_pointer(&door->poll), free_handle);
    close(door->socket);
}

static void on_readable(uv_poll_t *poll, int status, int events);

static void listen_to(Door *door, int socket)
{
    hang_up(door);
    door->socket = socket;
    door->poll = g_new(uv_poll_t, 1);
    uv_poll_init(door->timer.loop, door->poll, socket);
    door->poll->data = door;
    uv_poll_start(door->poll, UV_READABLE, on_readable);
}

static void on_timer(uv_timer_t *timer)
{
    Door *door = timer->data;
    if (door->has_arrived) {
        door->events->left(door->data);
    } else if (!door->problem && awake_ms() < door->due_ms) {
        uv_timer_start(timer, on_timer, (uint64_t)MAX(door->due_ms - awake_ms(), 0), 0);
    } else {
        if (!door->problem)
            door->problem = g_strconcat("the MPI job did not start within ",
                                        text_duration(door->limit_ms * 1000).text, NULL);
        door->has_arrived = true;
        hang_up(door);
        door->events->arrived(door->data, door->problem);
    }
}

void door_give_up(Door *door, const char *problem)
{
    if (door->has_arrived || door->problem)
        return;
    door->problem = g_strdup(problem);
    uv_timer_start(&door->timer, on_timer, 0, 0);
}

static char *describe_singletons(const Door *door)
{
    return g_strdup_printf(
        "its %u processes do not form one MPI world; the rule \"mpiexec\" names the launcher "
        "of the tests' own MPI, and SLURM_MPI_TYPE what srun offers",
        door->size);
}

static void welcome(Door *door)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", door->brought.fds[0]);
    door->env = procfs_read_words(path);
    const char *job = g_environ_getenv(door->env, "SLURM_JOB_ID"),
               *step = g_environ_getenv(door->env, "SLURM_STEP_ID");
    door->step = job && step ? g_strconcat(job, ".", step, NULL) : NULL;
    long size = strtol(door->brought.text, NULL, 10);
    if (size != 0 && size != door->size) {
        g_autofree char *problem = describe_singletons(door);
        door_give_up(door, problem);
    } else if (!door->problem) {
        door->has_arrived = true;
        uv_timer_stop(&door->timer);
        door->events->arrived(door->data, NULL);
    }
}

static void on_readable(uv_poll_t *poll, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED)
{
    Door *door = poll->data;
    if (!door->has_caller) {
        int caller = accept4(door->socket, NULL, NULL, SOCK_CLOEXEC);
        door->has_caller = caller >= 0 && is_same_user(caller);
        if (door->has_caller)
            listen_to(door, caller);
        else if (caller >= 0)
            close(caller);
    } else if (!door->env && keeper_link_receive(door->socket, &door->brought) &&
               door->brought.n_fds > 0) {
        welcome(door);
    } else {
        hang_up(door);
        if (door->has_arrived)
            uv_timer_start(&door->timer, on_timer, LEFT_DELAY_MS, 0);
        door_give_up(door, "the MPI job ended as it started");
    }
}

Door *door_open(uv_loop_t *loop, const char *job, const Tf__Member *member, uint64_t limit_ms,
                const DoorEvents *events, void *data)
{
    Door *door = g_new(Door, 1);
    *door = (Door){.events = events,
                   .data = data,
                   .size = (uint32_t)member->n_nodes,
                   .limit_ms = (int64_t)limit_ms,
                   .due_ms = awake_ms() + (int64_t)limit_ms};
    uv_timer_init(loop, &door->timer);
    door->timer.data = door;
    uv_timer_start(&door->timer, on_timer, limit_ms, 0);

    struct sockaddr_un address;
    socklen_t length = make_address(&address, job, member->rank);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, length) == 0 &&
        listen(listener, 1) == 0) {
        listen_to(door, listener);
        return door;
    }
    g_autofree char *problem = g_strconcat("cannot make a socket: ", g_strerror(errno), NULL);
    door_give_up(door, problem);
    if (listener >= 0)
        close(listener);
    return door;
}

static char **add_to_list(char **env, const char *name, const char *item)
{
    const char *old = g_environ_getenv(env, name);
    g_autofree char *list = g_strconcat(old ? old : "", old && *old ? ":" : "", item, NULL);
    return g_environ_setenv(env, name, list, true);
}

static char **add_world_check(char **env, uint32_t size)
{
    static const char *library;
    if (!library)
        library = scratch_share_file(mpi_files[0].text, mpi_files[0].bytes);
    g_autofree char *number = g_strdup_printf("%u", size);
    env = g_environ_setenv(env, WORLD_SIZE_VARIABLE, number, true);
    env = add_to_list(env, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return add_to_list(env, "LD_PRELOAD", library);
}

/* The launcher got the variables of rank 0's task, which must not replace this one's own. */
Process *door_start(Door *door, const Launch *launch, const ProcessEvents *events, void *data)
{
    g_auto(GStrv) env = add_world_check(g_strdupv((char **)launch->env), door->size);
    int fds[PROCESS_MAX_FDS], brought = 1;
    Launch whole = *launch;
    for (size_t i = 0; i < launch->n_fds; i++)
        fds[i] = launch->fds[i];
    g_autoptr(GRegex) launchers = g_regex_new("^(SLURM|PMI|OMPI_|PRTE_)", G_REGEX_RAW, 0, NULL);
    for (char **variable = door->env; *variable; variable++) {
        g_auto(GStrv) parts = g_strsplit(*variable, "=", 2);
        if (g_strv_length(parts) < 2 || g_str_has_prefix(*variable, "TESTFAN_"))
            continue;
        if (names_descriptor(*variable) && brought < door->brought.n_fds) {
            g_free(parts[1]);
            parts[1] = g_strdup_printf("%zu", PROCESS_FIRST_FD + whole.n_fds);
            fds[whole.n_fds++] = door->brought.fds[brought++];
        }
        env =
            g_environ_setenv(env, parts[0], parts[1], g_regex_match(launchers, *variable, 0, NULL));
    }
    whole.env = (const char *const *)env;
    whole.fds = fds;
    return process_start(door->timer.loop, &whole, events, data);
}

const char *door_slurm_step(const Door *door)
{
    return door->step;
}

char *door_explain(const Door *door, const Exit *exit)
{
    return exit->status == WORLD_WRONG_STATUS ? describe_singletons(door) : NULL;
}

static void on_closed(uv_handle_t *timer)
{
    Door *door = timer->data;
    g_strfreev(door->env);
    g_free(door->problem);
    g_free(door->step);
    g_free(door);
}

void door_close(Door *door)
{
    hang_up(door);
    for (int i = 0; i < door->brought.n_fds; i++)
        close(door->brought.fds[i]);
    uv_close((uv_handle_t *)&door->timer, on_closed);
}
