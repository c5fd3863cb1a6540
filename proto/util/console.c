#include "proto/util/console.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { MOST_KEPT_BYTES = 1 << 20, PATIENCE_MS = 10 * 1000 };

static struct {
    GMutex mutex;
    GCond changed;
    GThread *writer;
    GQueue texts; /* The first is being written. */
    size_t bytes, dropped;
    int64_t moved_us; /* When the writing of that one began. */
} console;

static void write_whole(const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        ssize_t wrote = write(STDERR_FILENO, text, left);
        if (wrote < 0 && errno == EAGAIN) /* Another process has made it non-blocking. */
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (wrote < 0 && errno != EINTR)
            return;
        text += MAX(wrote, 0);
        left -= (size_t)MAX(wrote, 0);
    }
}

static void enqueue(char *text)
{
    if (g_queue_is_empty(&console.texts))
        console.moved_us = g_get_monotonic_time();
    console.bytes += strlen(text);
    g_queue_push_tail(&console.texts, text);
    g_cond_broadcast(&console.changed);
}

static void *keep_writing(void *unused G_GNUC_UNUSED)
{
    g_mutex_lock(&console.mutex);
    for (;;) {
        while (g_queue_is_empty(&console.texts))
            g_cond_wait(&console.changed, &console.mutex);
        g_autofree char *text = g_queue_peek_head(&console.texts);
        g_mutex_unlock(&console.mutex);
        write_whole(text);
        g_mutex_lock(&console.mutex);

        g_queue_pop_head(&console.texts);
        console.bytes -= strlen(text);
        console.moved_us = g_get_monotonic_time();
        if (console.dropped && console.bytes <= MOST_KEPT_BYTES) {
            enqueue(
                g_strdup_printf("testfan: %zu messages were dropped here, while nobody read them\n",
                                console.dropped));
            console.dropped = 0;
        }
        g_cond_broadcast(&console.changed);
    }
    return NULL;
}

void console_printf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);

    g_mutex_lock(&console.mutex);
    if (!console.writer)
        console.writer = g_thread_new("console", keep_writing, NULL);
    if (console.bytes > MOST_KEPT_BYTES)
        console.dropped++;
    else
        enqueue(g_steal_pointer(&text));
    g_mutex_unlock(&console.mutex);
}

void console_wait(int64_t patience_ms)
{
    g_mutex_lock(&console.mutex);
    while (
        !g_queue_is_empty(&console.texts) &&
        g_cond_wait_until(&console.changed, &console.mutex, console.moved_us + patience_ms * 1000))
        continue;
    g_mutex_unlock(&console.mutex);
}

void console_flush(void)
{
    console_wait(PATIENCE_MS);
}
