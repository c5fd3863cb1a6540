#include "proto/util/awake.h"

#include <glib.h>

/* A thread reads the clock this often, whatever the others wait for. So a much longer gap between
 * two readings is time in which no thread could run. */
enum { LOOK_US = 250 * 1000, LONGEST_GAP_US = 5 * LOOK_US };

static void *keep_looking(void *unused G_GNUC_UNUSED)
{
    for (;;) {
        g_usleep(LOOK_US);
        awake_us();
    }
    return NULL;
}

int64_t awake_us(void)
{
    static GMutex mutex;
    static GThread *watcher;
    static int64_t last_us, suspended_us;

    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&mutex);
    int64_t now_us = g_get_monotonic_time();
    if (!watcher)
        watcher = g_thread_new("awake", keep_looking, NULL);
    else if (now_us - last_us > LONGEST_GAP_US)
        suspended_us += now_us - last_us;
    last_us = now_us;
    return now_us - suspended_us;
}

int64_t awake_ms(void)
{
    return awake_us() / 1000;
}
