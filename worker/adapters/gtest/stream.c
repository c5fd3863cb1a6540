#include "worker/adapters/gtest/stream.h"

#include "proto/util/error.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BLOCK_BYTES = 64 << 10, MAX_LINE_BYTES = 256 << 10, MAX_BLOCKS = 16, END_WAIT_MS = 1000 };

typedef struct {
    uv_poll_t poll;
    GtestStream *stream;
    int fd;
    GString *line;
} Socket;

struct GtestStream {
    void (*readable)(void *data);
    void *data;
    uint16_t port;
    Socket *listener;
    /* The child of a death test connects too, and says nothing but its version. */
    GPtrArray *connections;
    Socket *speaker; /* The first connection that sent an event. */
    bool speaker_gone;
};

static void on_readable(uv_poll_t *poll, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
    const GtestStream *stream = ((Socket *)poll->data)->stream;
    stream->readable(stream->data);
}

static Socket *socket_watch(GtestStream *stream, uv_loop_t *loop, int fd)
{
    Socket *socket = g_new0(Socket, 1);
    *socket = (Socket){.stream = stream, .fd = fd, .line = g_string_new(NULL)};
    uv_poll_init(loop, &socket->poll, fd);
    socket->poll.data = socket;
    uv_poll_start(&socket->poll, UV_READABLE, on_readable);
    return socket;
}

static void on_closed(uv_handle_t *handle)
{
    g_free(handle->data);
}

static void socket_close(void *data)
{
    Socket *socket = data;
    uv_close((uv_handle_t *)&socket->poll, on_closed);
    close(socket->fd);
    g_string_free(socket->line, true);
}

GtestStream *gtest_stream_new(uv_loop_t *loop, void (*readable)(void *data), void *data,
                              GError **error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) != 0 ||
        listen(fd, SOMAXCONN) != 0 || getsockname(fd, (struct sockaddr *)&address, &length) != 0) {
        fail_errno(error, "cannot listen on 127.0.0.1 for GoogleTest's results");
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    GtestStream *stream = g_new0(GtestStream, 1);
    stream->readable = readable;
    stream->data = data;
    stream->port = ntohs(address.sin_port);
    stream->listener = socket_watch(stream, loop, fd);
    stream->connections = g_ptr_array_new_with_free_func(socket_close);
    return stream;
}

void gtest_stream_free(GtestStream *stream)
{
    g_ptr_array_unref(stream->connections);
    socket_close(stream->listener);
    g_free(stream);
}

char *gtest_stream_flag(const GtestStream *stream)
{
    return g_strdup_printf("--gtest_stream_result_to=127.0.0.1:%u", stream->port);
}

static void split_lines(Socket *socket, const char *bytes, size_t length, GPtrArray *lines)
{
    GtestStream *stream = socket->stream;
    GString *line = socket->line;
    for (const char *end = bytes + length; bytes < end;) {
        const char *newline = memchr(bytes, '\n', end - bytes);
        size_t part = (newline ? newline : end) - bytes;
        g_string_append_len(line, bytes, MIN(part, MAX_LINE_BYTES - line->len));
        if (!newline)
            break;
        if (!stream->speaker && !stream->speaker_gone && g_str_has_prefix(line->str, "event="))
            stream->speaker = socket;
        if (stream->speaker == socket)
            g_ptr_array_add(lines, g_strdup(line->str));
        g_string_truncate(line, 0);
        bytes = newline + 1;
    }
}

typedef enum { READ_ALL, READ_SOME, READ_ENDED } ReadState;

static ReadState socket_read(Socket *socket, GPtrArray *lines, bool to_end)
{
    char block[BLOCK_BYTES];
    for (int blocks = 0; blocks < MAX_BLOCKS; blocks++) {
        if (to_end)
            poll(&(struct pollfd){.fd = socket->fd, .events = POLLIN}, 1, END_WAIT_MS);
        ssize_t length = read(socket->fd, block, sizeof block);
        if (length > 0)
            split_lines(socket, block, length, lines);
        else if (length == 0 || errno != EINTR)
            return length < 0 && errno == EAGAIN ? READ_ALL : READ_ENDED;
    }
    return READ_SOME;
}

bool gtest_stream_read(GtestStream *stream, GPtrArray *lines, bool to_end)
{
    const Socket *listener = stream->listener;
    for (int fd; (fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;)
        g_ptr_array_add(stream->connections, socket_watch(stream, listener->poll.loop, fd));

    bool has_all = true;
    for (guint i = 0; i < stream->connections->len;) {
        Socket *socket = stream->connections->pdata[i];
        ReadState state = socket_read(socket, lines, to_end);
        has_all &= state != READ_SOME || socket != stream->speaker;
        if (state != READ_ENDED) {
            i++;
            continue;
        }
        if (socket == stream->speaker) {
            stream->speaker = NULL;
            stream->speaker_gone = true;
        }
        g_ptr_array_remove_index(stream->connections, i);
    }
    return has_all;
}
