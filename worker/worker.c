#include "worker/worker.h"

#include "proto/util/error.h"
#include "worker/check.h"
#include "worker/hello.h"
#include "worker/node/allowance.h"
#include "worker/node/gpus.h"
#include "worker/process/origin.h"
#include "worker/process/scratch.h"
#include "worker/task/orders.h"
#include "worker/task/signs.h"

enum { MEMORY_LOOK_MS = 250 };

struct Worker {
    ReplyFn reply;
    void *data;
    bool has_warned, resetting, closing;
    HelloSearch *search; /* While it runs. */
    char *unreadable;    /* What it found of the paths of the tests. */
    GHashTable *tasks;   /* By id. */

    Tf__Setup *setup;
    GPtrArray *poison;
    Scratch *scratch;

    /* The rest is there only if the rank can work, which `slots` tells. */
    Slots *slots;
    Host host;
    TaskOwner owner;
    void *shared[N_ADAPTERS];
    Check *check;             /* While it runs. */
    uv_timer_t *memory_timer; /* From the first task on. */
    bool short_of_memory;
};

Worker *worker_new(uv_loop_t *loop, ReplyFn reply, void *data)
{
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){
        .reply = reply, .data = data, .tasks = g_hash_table_new(NULL, NULL), .host.loop = loop};
    return worker;
}

static void send_reply(const Tf__Reply *reply, void *data)
{
    Worker *worker = data;
    if (!worker->closing)
        worker->reply(reply, worker->data);
}

static void free_handle(uv_handle_t *handle)
{
    g_free(handle);
}

static void free_if_closed(Worker *worker)
{
    if (!worker->closing || worker->check || g_hash_table_size(worker->tasks) > 0)
        return;
    for (size_t i = 0; worker->slots && i < N_ADAPTERS; i++)
        if (adapters[i]->close)
            adapters[i]->close(worker->shared[i]);
    if (worker->memory_timer)
        uv_close((uv_handle_t *)worker->memory_timer, free_handle);
    g_clear_pointer(&worker->owner.starters, starters_close);
    g_strfreev((char **)worker->host.env);
    g_clear_pointer(&worker->slots, slots_free);
    g_clear_pointer(&worker->scratch, scratch_close);
    g_clear_pointer(&worker->poison, g_ptr_array_unref);
    g_hash_table_unref(worker->tasks);
    message_free(worker->setup);
    g_free(worker->unreadable);
    g_free(worker);
}

static void answer_reset(Worker *worker)
{
    if (!worker->resetting || g_hash_table_size(worker->tasks) > 0)
        return;
    worker->resetting = worker->short_of_memory = false;
    send_reply(REPLY(IDLE, idle, true), worker);
}

static void on_task_ended(const Tf__TaskEnded *ended, void *data)
{
    Worker *worker = data;
    g_hash_table_remove(worker->tasks, GUINT_TO_POINTER(ended->task));
    slots_release(worker->slots, ended->task);
    send_reply(REPLY(ENDED, ended, (Tf__TaskEnded *)ended), worker);
    answer_reset(worker);
    free_if_closed(worker);
}

static void on_checked(const Tf__Ready *ready, void *data)
{
    Worker *worker = data;
    worker->check = NULL;
    send_reply(REPLY(READY, ready, (Tf__Ready *)ready), worker);
    free_if_closed(worker);
}

static void on_hello(const Tf__Hello *hello, const char *unreadable, void *data)
{
    Worker *worker = data;
    worker->search = NULL;
    worker->unreadable = g_strdup(unreadable);
    send_reply(REPLY(HELLO, hello, (Tf__Hello *)hello), worker);
}

static bool prepare(Worker *worker, GError **error)
{
    const Tf__Settings *settings = worker->setup->settings;
    if (worker->unreadable)
        return fail(error, "%s", worker->unreadable);
    if (!(worker->poison = signs_compile_poison(settings, error)) ||
        !(worker->scratch = scratch_new(worker->host.loop, error)))
        return false;
    worker->host.setup = worker->setup;
    worker->host.scratch = scratch_path(worker->scratch);
    worker->slots = slots_new(worker->setup, worker->host.scratch);
    worker->host.env = (const char *const *)slots_ordinary_environment(worker->slots, 0);
    worker->owner = (TaskOwner){&worker->host, worker->poison, send_reply,
                                on_task_ended, worker,         starters_new(worker->host.loop)};
    for (size_t i = 0; i < N_ADAPTERS; i++)
        if (adapters[i]->set_up)
            worker->shared[i] = adapters[i]->set_up(&worker->host);
    return true;
}

static void set_up(Worker *worker, const Tf__Setup *setup)
{
    g_assert(!worker->setup);
    worker->setup = message_copy(setup);
    g_autoptr(GError) error = NULL;
    if (!prepare(worker, &error)) {
        g_autofree char *problem = g_utf8_make_valid(error->message, -1);
        Tf__Ready ready = TF__READY__INIT;
        ready.problem = problem;
        send_reply(REPLY(READY, ready, &ready), worker);
    }
}

/* The warning waits for the first task, because until then the run has no report to hold it. */
static void warn_of_unused_gpus(Worker *worker)
{
    if (worker->has_warned || worker->setup->local_rank != 0)
        return;
    worker->has_warned = true;
    g_autofree char *warning = gpus_warning(origin_node(), worker->setup->settings->gpus,
                                            origin_environment(), driver_get());
    if (warning)
        send_reply(REPLY(NOTICE, notice, warning), worker);
}

static void look_at_memory(uv_timer_t *timer)
{
    Worker *worker = timer->data;
    bool is_short = allowance_is_short(allowance_memory("/"));
    if (is_short != worker->short_of_memory)
        send_reply(REPLY(SHORT_OF_MEMORY, short_of_memory, is_short), worker);
    worker->short_of_memory = is_short;
}

static void watch_memory(Worker *worker)
{
    if (worker->memory_timer)
        return;
    worker->memory_timer = g_new(uv_timer_t, 1);
    uv_timer_init(worker->host.loop, worker->memory_timer);
    worker->memory_timer->data = worker;
    uv_timer_start(worker->memory_timer, look_at_memory, 0, MEMORY_LOOK_MS);
    uv_unref((uv_handle_t *)worker->memory_timer);
}

static void start_task(Worker *worker, const Tf__Start *start)
{
    g_assert(worker->slots);
    warn_of_unused_gpus(worker);
    watch_memory(worker);
    const Adapter *adapter = adapter_find(start->suite->adapter);
    void *shared = NULL;
    for (size_t i = 0; i < N_ADAPTERS; i++)
        if (adapters[i] == adapter)
            shared = worker->shared[i];
    char **env = slots_environment(worker->slots, start);
    g_hash_table_insert(worker->tasks, GUINT_TO_POINTER(start->task),
                        task_start(&worker->owner, start, env, adapter, shared));
}

static Task *find_task(const Worker *worker, uint32_t id)
{
    return g_hash_table_lookup(worker->tasks, GUINT_TO_POINTER(id));
}

static void cancel_tasks(const Worker *worker)
{
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, worker->tasks);
    for (void *task; g_hash_table_iter_next(&iter, NULL, &task);)
        task_cancel(task);
}

void worker_obey(Worker *worker, const Tf__Order *order)
{
    Task *task;
    switch (order->kind_case) {
    case TF__ORDER__KIND_GREETING:
        worker->search =
            hello_start(worker->host.loop, order->greeting->settings, on_hello, worker);
        break;
    case TF__ORDER__KIND_RESET:
        worker->resetting = true;
        cancel_tasks(worker);
        if (worker->slots)
            starters_end(worker->owner.starters, "");
        answer_reset(worker);
        break;
    case TF__ORDER__KIND_SETUP:
        set_up(worker, order->setup);
        break;
    case TF__ORDER__KIND_CHECK:
        if (worker->slots)
            worker->check = check_start(&worker->host, worker->slots, order->check, worker->shared,
                                        on_checked, worker);
        break;
    case TF__ORDER__KIND_START:
        start_task(worker, order->start);
        break;
    case TF__ORDER__KIND_RENAME:
        if ((task = find_task(worker, order->rename->task)))
            task_rename(task, order->rename);
        break;
    case TF__ORDER__KIND_ASSIGN:
        if ((task = find_task(worker, order->assign->task)))
            task_assign(task, order->assign);
        break;
    case TF__ORDER__KIND_RECALL:
        if ((task = find_task(worker, order->recall)))
            task_recall(task);
        break;
    case TF__ORDER__KIND_FINISH:
        if ((task = find_task(worker, order->finish)))
            task_finish(task);
        break;
    case TF__ORDER__KIND_PROCEED:
        if ((task = find_task(worker, order->proceed)))
            task_proceed(task);
        break;
    case TF__ORDER__KIND_END_JOB:
        starters_end(worker->owner.starters, order->end_job);
        break;
    case TF__ORDER__KIND_CANCEL:
        if ((task = find_task(worker, order->cancel)))
            task_cancel(task);
        break;
    default: /* The others are for the rank. */
        break;
    }
}

void worker_close(Worker *worker)
{
    cancel_tasks(worker);
    g_clear_pointer(&worker->search, hello_cancel);
    if (worker->check)
        check_cancel(worker->check);
    worker->closing = true;
    free_if_closed(worker);
}
