#include "worker/process/scratch.h"

#include "proto/util/error.h"
#include "worker/process/fork_server.h"
#include "worker/process/origin.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

struct Scratch {
    char *path;
    int lifeline; /* The janitor sets to work at a byte or the end of this, and then closes it. */
    uv_poll_t janitor;
};

static bool remove_at(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    struct stat status, above;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode))
        return false;
    if (fstat(parent, &above) == 0 && above.st_dev != status.st_dev)
        return false; /* What a test has mounted here is not ours. */

    fchmodat(parent, name, S_IRWXU, 0); /* Tests of permissions leave closed folders. */
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_at(fd, entry->d_name);
    closedir(folder);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool scratch_remove(const char *path)
{
    return remove_at(AT_FDCWD, path);
}

static void remove_on_thread(uv_work_t *work)
{
    scratch_remove(work->data);
}

static void removed(uv_work_t *work, int status G_GNUC_UNUSED)
{
    g_free(work->data);
    g_free(work);
}

void scratch_remove_later(uv_loop_t *loop, const char *path)
{
    uv_work_t *work = g_new0(uv_work_t, 1);
    work->data = g_strdup(path);
    uv_queue_work(loop, work, remove_on_thread, removed);
}

int scratch_nameless_file(void)
{
    const unsigned close_on_exec = 1; /* glibc names this, and the call, only from 2.27 on. */
    return (int)syscall(SYS_memfd_create, "testfan", close_on_exec);
}

const char *scratch_share_file(const char *bytes, size_t length)
{
    int writer = scratch_nameless_file();
    g_autofree char *own = g_strdup_printf("/proc/self/fd/%d", writer);
    /* A file that is open for writing cannot be run. */
    int reader =
        write(writer, bytes, length) == (ssize_t)length ? open(own, O_RDONLY | O_CLOEXEC) : -1;
    close(writer);
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", getpid(), reader);
    return g_intern_string(path);
}

int scratch_janitor(const char *path)
{
    enum { PAUSE_US = 100 * 1000, TRIES = 20 };
    char farewell;
    if (read(STDIN_FILENO, &farewell, 1) != 1) {
        /* The worker died. The launcher may kill us next, so start at once; but its tests are still
         * being killed, and may write more. */
        scratch_remove(path);
        g_usleep(3 * PAUSE_US);
    }
    for (int i = 0; i < TRIES; i++, g_usleep(PAUSE_US))
        if (scratch_remove(path))
            return EXIT_SUCCESS;
    return EXIT_FAILURE;
}

static bool has_room(const char *folder)
{
    enum { LEAST_BYTES = 4 << 20 }; /* The agent takes half a megabyte. */
    struct statvfs status;
    bool has = statvfs(folder, &status) != 0 || status.f_blocks == 0 ||
               (uint64_t)status.f_bavail * status.f_frsize >= LEAST_BYTES;
    errno = ENOSPC;
    return has;
}

static char *make_folder_in(const char *parent)
{
    char *absolute = parent ? realpath(parent, NULL) : NULL;
    if (!absolute)
        return NULL;
    /* The name is short because tests put Unix sockets below it, whose paths may have 107 bytes. */
    g_autofree char *path = g_build_filename(absolute, "tf-XXXXXX", NULL);
    free(absolute);
    return has_room(parent) && g_mkdtemp(path) ? g_steal_pointer(&path) : NULL;
}

char *scratch_make(GError **error)
{
    /* A TMPDIR that was exported from a login node often does not exist on the others. */
    char *path = make_folder_in(origin_getenv("TMPDIR"));
    if (!path && !(path = make_folder_in("/tmp")))
        fail_errno(error, "cannot make a temporary folder in TMPDIR or in /tmp");
    return path;
}

static void free_scratch(uv_handle_t *janitor)
{
    Scratch *scratch = janitor->data;
    close(scratch->lifeline);
    scratch_remove(scratch->path); /* In case the janitor was killed. */
    g_free(scratch->path);
    g_free(scratch);
}

static void janitor_exited(uv_poll_t *janitor, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED)
{
    uv_close((uv_handle_t *)janitor, free_scratch);
}

Scratch *scratch_new(uv_loop_t *loop, GError **error)
{
    g_autofree char *path = scratch_make(error);
    if (!path)
        return NULL;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        fail_errno(error, "cannot make a socket");
        rmdir(path);
        return NULL;
    }
    Scratch *scratch = g_new0(Scratch, 1);
    scratch->path = g_steal_pointer(&path);
    scratch->lifeline = ends[0];
    fork_server_ask(KEEPER_CLEAN, scratch->path, &ends[1], 1);
    uv_poll_init(loop, &scratch->janitor, scratch->lifeline);
    scratch->janitor.data = scratch;
    close(ends[1]);
    return scratch;
}

const char *scratch_path(const Scratch *scratch)
{
    return scratch->path;
}

void scratch_close(Scratch *scratch)
{
    send(scratch->lifeline, "", 1, MSG_NOSIGNAL);
    uv_poll_start(&scratch->janitor, UV_READABLE, janitor_exited);
}
