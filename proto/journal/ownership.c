#include "proto/journal/ownership.h"

#include "proto/journal/journal.h"
#include "proto/util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_PREFIX JOURNAL_FILE_NAME ".next."

/* Some parallel file systems refuse sendfile and copy_file_range. */
bool ownership_copy(int from, int to, uint64_t bytes)
{
    enum { BUFFER_BYTES = 1 << 20 };
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    for (uint64_t done = 0; done < bytes;) {
        ssize_t moved = pread(from, buffer, MIN(bytes - done, BUFFER_BYTES), (off_t)done);
        if (moved == 0)
            break;
        if (moved > 0)
            moved = pwrite(to, buffer, (size_t)moved, (off_t)done);
        if (moved < 0 && errno != EINTR)
            return false;
        done += (uint64_t)MAX(moved, 0);
    }
    return true;
}

static bool fail_in_use(const char *folder, GError **error)
{
    return fail(error, "the run folder %s is in use by another testfan", folder);
}

bool ownership_lock(int fd, const char *folder, GError **error)
{
    /* Some file systems are mounted without locks, which is no reason to refuse the run. */
    struct flock whole = {.l_type = F_WRLCK};
    bool taken = fcntl(fd, F_OFD_SETLK, &whole) != 0 && (errno == EAGAIN || errno == EACCES);
    return !taken || fail_in_use(folder, error);
}

bool ownership_is_lost(int fd, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, JOURNAL_FILE_NAME, NULL);
    struct stat ours, named;
    return stat(path, &named) == 0 && fstat(fd, &ours) == 0 && ours.st_ino != named.st_ino;
}

/* A process that froze while it made its copy must not put that in place when it thaws. */
static void remove_other_copies(const char *folder, const char *ours)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_str_has_prefix(name, COPY_PREFIX) && !g_str_equal(path, ours))
            unlink(path);
    }
}

static bool put_in_place(int fd, int copy, const char *from, const char *folder, uint64_t bytes)
{
    g_autofree char *to = g_build_filename(folder, JOURNAL_FILE_NAME, NULL);
    struct stat status;
    if (fstat(fd, &status) == 0)
        fchmod(copy, status.st_mode);
    /* The copy is on disk first, or a node that fails could leave neither file. */
    return ownership_copy(fd, copy, bytes) &&
           (bytes == 0 || fdatasync(copy) == 0 || errno == EINVAL) && rename(from, to) == 0;
}

bool ownership_take(int *fd, const char *folder, uint64_t bytes, GError **error)
{
    g_autofree char *path = g_build_filename(folder, COPY_PREFIX "XXXXXX", NULL);
    int copy = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0666);
    if (copy < 0)
        return fail_errno(error, "cannot write to the run folder %s", folder);
    ownership_lock(copy, folder, NULL);
    remove_other_copies(folder, path);

    bool taken = ownership_is_lost(*fd, folder)
                     ? fail_in_use(folder, error)
                     : put_in_place(*fd, copy, path, folder, bytes) ||
                           fail_errno(error, "cannot copy the journal in %s", folder);
    close(taken ? *fd : copy);
    if (taken)
        *fd = copy;
    else
        unlink(path);
    return taken;
}
