#include "worker/hello.h"

#include "proto/util/awake.h"
#include "proto/util/text.h"
#include "worker/check.h"
#include "worker/node/allowance.h"
#include "worker/node/gpus.h"
#include "worker/process/origin.h"
#include "worker/process/procfs.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    LOOK_MS = 2,
    DESCRIPTORS_PER_SLOT = 8, /* As many again go to each GPU's template and check. */
    SPARE_DESCRIPTORS = 40,
};

struct HelloSearch {
    Tf__Settings *settings;
    HelloFn done;
    void *data;
    uv_timer_t timer;
    int64_t limit_ms, due_ms;
    int users; /* The thread and the timer. */

    Tf__Hello *hello; /* The thread sets this last. */
    char *unreadable;
};

static uint64_t find_memory_mb(void)
{
    uint64_t slurm_mb = origin_number("SLURM_MEM_PER_NODE");
    if (!slurm_mb)
        slurm_mb = origin_number("SLURM_MEM_PER_CPU") * origin_number("SLURM_CPUS_ON_NODE");
    return allowance_tighter(slurm_mb, allowance_memory("/").total_mb);
}

/* The usual soft limit is 1024. Tests come from the fork server, which keeps that. */
static void claim_descriptors(Tf__Hello *hello)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    uint64_t most = MIN(files.rlim_max, UINT32_MAX);
    uint64_t others = SPARE_DESCRIPTORS + DESCRIPTORS_PER_SLOT * hello->n_gpus;
    hello->most_slots = (uint32_t)((most - MIN(most, others)) / DESCRIPTORS_PER_SLOT);
    if (hello->most_slots > 0)
        return;
    g_autofree char *problem = g_strdup_printf(
        "too few open files are allowed: \"ulimit -n\" is %" PRIu64 ", and one slot needs %" PRIu64,
        most, others + DESCRIPTORS_PER_SLOT);
    message_set(&hello->problem, problem);
}

static Tf__Hello *look_around(const Tf__Settings *settings)
{
    Tf__Hello *hello = message_new(&tf__hello__descriptor);
    message_set(&hello->node, origin_node());
    gpus_find(hello, settings->gpus, origin_environment(), driver_get());
    const GArray *cpus = origin_cpus();
    for (guint i = 0; i < cpus->len; i++)
        MESSAGE_APPEND(hello, cpus, g_array_index(cpus, uint32_t, i));
    hello->cpu_limit =
        (uint32_t)allowance_tighter(origin_number("SLURM_CPUS_ON_NODE"), allowance_cpus("/"));
    hello->memory_mb = find_memory_mb();
    hello->node_cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    hello->node_memory_mb = procfs_number("/proc/meminfo", "MemTotal") >> 10;
    claim_descriptors(hello);
    return hello;
}

static char *find_unreadable(const Tf__Settings *settings)
{
    /* Commands only have to enter the current folder. Discovery checks it, if it searches there. */
    int mode = settings->path_is_default ? X_OK : R_OK;
    for (size_t i = 0; i < settings->n_paths; i++)
        if (access(settings->paths[i], mode) != 0)
            return g_strdup_printf("cannot read %s: %s", settings->paths[i], g_strerror(errno));
    return NULL;
}

static void release(HelloSearch *search)
{
    if (!g_atomic_int_dec_and_test(&search->users))
        return;
    message_free(search->settings);
    message_free(search->hello);
    g_free(search->unreadable);
    g_free(search);
}

static void *search_on_thread(void *data)
{
    HelloSearch *search = data;
    search->unreadable = find_unreadable(search->settings);
    g_atomic_pointer_set(&search->hello, look_around(search->settings));
    release(search);
    return NULL;
}

static void give_up(const HelloSearch *search)
{
    Tf__Hello hello = TF__HELLO__INIT;
    hello.node = (char *)origin_node();
    g_autofree char *problem G_GNUC_UNUSED = hello.problem =
        g_strconcat("its GPU driver, or the file system of the tests, gave no answer in ",
                    text_duration(search->limit_ms * 1000).text, NULL);
    search->done(&hello, NULL, search->data);
}

static void on_timer(uv_timer_t *timer)
{
    HelloSearch *search = timer->data;
    const Tf__Hello *hello = g_atomic_pointer_get(&search->hello);
    if (!hello && awake_ms() < search->due_ms)
        return;
    if (hello)
        search->done(hello, search->unreadable, search->data);
    else
        give_up(search);
    hello_cancel(search);
}

HelloSearch *hello_start(uv_loop_t *loop, const Tf__Settings *settings, HelloFn done, void *data)
{
    HelloSearch *search = g_new(HelloSearch, 1);
    *search = (HelloSearch){.settings = message_copy(settings),
                            .done = done,
                            .data = data,
                            .limit_ms = check_limit_ms(settings),
                            .due_ms = awake_ms() + check_limit_ms(settings),
                            .users = 2};
    uv_timer_init(loop, &search->timer);
    search->timer.data = search;
    uv_timer_start(&search->timer, on_timer, LOOK_MS, LOOK_MS);
    g_thread_unref(g_thread_new("hello", search_on_thread, search));
    return search;
}

static void on_closed(uv_handle_t *timer)
{
    release(timer->data);
}

void hello_cancel(HelloSearch *search)
{
    uv_close((uv_handle_t *)&search->timer, on_closed);
}
