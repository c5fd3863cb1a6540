#include "proto/util/file.h"

#include "proto/util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITER_PATIENCE_MS = 3000 };

/* A writer may well be silent for longer. Unlike read, tee tells of it without taking a byte. */
static bool has_writer(int fifo)
{
    int ends[2];
    if (poll(&(struct pollfd){.fd = fifo, .events = POLLIN}, 1, WRITER_PATIENCE_MS) != 0 ||
        pipe2(ends, O_CLOEXEC) != 0)
        return true;
    bool has = tee(fifo, ends[1], 1, SPLICE_F_NONBLOCK) != 0;
    close(ends[0]);
    close(ends[1]);
    return has;
}

static const char *find_fault(int fd)
{
    struct stat status, null;
    if (fstat(fd, &status) != 0 || stat("/dev/null", &null) != 0)
        return NULL;
    if (S_ISFIFO(status.st_mode) && !has_writer(fd))
        return "it is a FIFO that nobody writes to";
    bool is_device = S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode);
    return is_device && status.st_rdev != null.st_rdev && !isatty(fd) ? "it is a device" : NULL;
}

int file_open(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    const char *fault = fd < 0 ? g_strerror(errno) : find_fault(fd);
    if (!fault) {
        fcntl(fd, F_SETFL, 0);
        return fd;
    }
    if (fd >= 0)
        close(fd);
    fail(error, "cannot read %s: %s", path, fault);
    return -1;
}

char *file_read(const char *path, size_t max_bytes, size_t *length, GError **error)
{
    int fd = file_open(path, error);
    if (fd < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    char block[64 << 10];
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0 && text->len <= max_bytes)
        g_string_append_len(text, block, got);
    bool whole = got < 0 ? fail_errno(error, "cannot read %s", path)
                         : text->len <= max_bytes ||
                               fail(error, "%s is too large: it may have at most %zu MB", path,
                                    max_bytes >> 20);
    close(fd);
    *length = text->len;
    return g_string_free(text, !whole);
}
