#include "worker/adapters/python/pipes.h"

#include "proto/util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Some fifty empty tests fit in it, and nobody notices the delay. */
enum { REST_MS = 2 };

struct PythonPipes {
    char *folder;
    int events, queue, go;
    uv_poll_t poll;
    uv_timer_t rest;
    int open_handles;
    void (*readable)(void *data);
    void *data;
};

/* Holding both ends keeps a pipe from ever reporting its end, or raising SIGPIPE. */
static bool open_pipe(const char *folder, const char *name, int *fd, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    unlink(path);
    if (mkfifo(path, 0600) != 0 || (*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot make the pipe %s", path);
    return true;
}

static void close_pipes(PythonPipes *pipes)
{
    const int fds[] = {pipes->events, pipes->queue, pipes->go};
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    g_free(pipes->folder);
}

static void on_readable(uv_poll_t *poll, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED)
{
    PythonPipes *pipes = poll->data;
    pipes->readable(pipes->data);
}

PythonPipes *python_pipes_new(uv_loop_t *loop, const char *folder, void (*readable)(void *data),
                              void *data, GError **error)
{
    PythonPipes *pipes = g_new(PythonPipes, 1);
    *pipes = (PythonPipes){.folder = g_strdup(folder),
                           .events = -1,
                           .queue = -1,
                           .go = -1,
                           .open_handles = 2,
                           .readable = readable,
                           .data = data};
    g_autofree char *stack = g_build_filename(folder, "stack", NULL);
    unlink(stack);
    bool made = open_pipe(folder, "events", &pipes->events, error) &&
                open_pipe(folder, "queue", &pipes->queue, error) &&
                open_pipe(folder, "go", &pipes->go, error);
    int problem = made ? uv_poll_init(loop, &pipes->poll, pipes->events) : 0;
    if (problem)
        made = fail(error, "cannot watch a pipe in %s: %s", folder, uv_strerror(problem));
    if (!made) {
        close_pipes(pipes);
        g_free(pipes);
        return NULL;
    }
    uv_timer_init(loop, &pipes->rest);
    pipes->poll.data = pipes->rest.data = pipes;
    uv_poll_start(&pipes->poll, UV_READABLE, on_readable);
    return pipes;
}

static void on_closed(uv_handle_t *handle)
{
    PythonPipes *pipes = handle->data;
    if (--pipes->open_handles == 0)
        g_free(pipes);
}

void python_pipes_free(PythonPipes *pipes)
{
    uv_close((uv_handle_t *)&pipes->poll, on_closed);
    uv_close((uv_handle_t *)&pipes->rest, on_closed);
    close_pipes(pipes);
}

static size_t read_now(int fd, void *buffer, size_t size)
{
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, buffer, size));
    return length > 0 ? (size_t)length : 0;
}

static bool write_now(int fd, const void *bytes, size_t length)
{
    return TEMP_FAILURE_RETRY(write(fd, bytes, length)) == (ssize_t)length;
}

size_t python_pipes_read(PythonPipes *pipes, char *buffer, size_t size)
{
    return read_now(pipes->events, buffer, size);
}

static void on_rested(uv_timer_t *timer)
{
    PythonPipes *pipes = timer->data;
    uv_poll_start(&pipes->poll, UV_READABLE, on_readable);
    pipes->readable(pipes->data);
}

void python_pipes_rest(PythonPipes *pipes)
{
    uv_poll_stop(&pipes->poll);
    uv_timer_start(&pipes->rest, on_rested, REST_MS, 0);
}

bool python_pipes_queue(PythonPipes *pipes, const uint32_t *tests, size_t count)
{
    uint32_t words[PYTHON_BATCH];
    g_assert(count <= PYTHON_BATCH);
    for (size_t i = 0; i < count; i++)
        words[i] = GUINT32_TO_LE(tests[i]);
    return write_now(pipes->queue, words, count * sizeof *words);
}

size_t python_pipes_unqueue(PythonPipes *pipes, uint32_t *tests)
{
    size_t count = read_now(pipes->queue, tests, PYTHON_BATCH * sizeof *tests) / sizeof *tests;
    for (size_t i = 0; i < count; i++)
        tests[i] = GUINT32_FROM_LE(tests[i]);
    return count;
}

void python_pipes_go(PythonPipes *pipes)
{
    write_now(pipes->go, "g", 1); /* The pipe cannot be full: the agent waits for each byte. */
}

char *python_pipes_stack(const PythonPipes *pipes)
{
    g_autofree char *path = g_build_filename(pipes->folder, "stack", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !*text)
        return NULL;
    return g_steal_pointer(&text);
}
