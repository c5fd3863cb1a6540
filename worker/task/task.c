/* task.c - a task's life, its queue, and the worker's orders. */
#include "worker/task/task.h"

#include "proto/transport/uplink.h"
#include "proto/util/awake.h"
#include "proto/util/sample.h"
#include "worker/process/scratch.h"
#include "worker/task/names.h"
#include "worker/task/state.h"

#include <sys/stat.h>

bool task_is_trial(const Task *task)
{
    return task->start->is_trial;
}

uint32_t task_count_gpus(const Task *task)
{
    return (uint32_t)task->start->n_gpus;
}

const Tf__Suite *task_suite(const Task *task)
{
    return task->start->suite;
}

const Tf__Settings *task_settings(const Task *task)
{
    return task->owner->host->setup->settings;
}

uv_loop_t *task_loop(const Task *task)
{
    return task->owner->host->loop;
}

void *task_shared(const Task *task)
{
    return task->shared;
}

const char *const *task_environment(const Task *task)
{
    return (const char *const *)task->env;
}

const char *task_scratch(const Task *task)
{
    g_mkdir_with_parents(task->scratch, S_IRWXU);
    return task->scratch;
}

Task *task_start(const TaskOwner *owner, const Tf__Start *start, char **env, const Adapter *adapter,
                 void *shared)
{
    Task *task = g_new(Task, 1);
    *task = (Task){.owner = owner,
                   .adapter = adapter,
                   .shared = shared,
                   .outbox = outbox_new(owner->host->loop, owner->reply, owner->data),
                   .start = message_copy(start),
                   .env = env,
                   .scratch = g_strdup_printf("%s/task%u", owner->host->scratch, start->task),
                   .started_us = awake_us(),
                   .running = QUEUE_NONE,
                   .output = excerpt_for_output()};
    task->since_us = task->started_us;
    task->shortcuts = shortcuts_new(task_suite(task), task_leaves_out, task);
    uv_timer_init(task_loop(task), &task->timer);
    task->timer.data = task;
    if (!*task->start->suite->cwd)
        message_set(&task->start->suite->cwd, task_settings(task)->cwd);

    if (uplink_is_killer(start->suite->name, NULL)) {
        task->adapter = NULL;
        task_refuse(task,
                    "the job step died again and again while this suite ran, so it is left out");
    } else if (adapter) {
        if (!*start->known_hash) /* A load that has gone well before is not in doubt. */
            uplink_say_running(start->task, start->suite->name, NULL);
        task->state = adapter->open(task);
    } else {
        g_autofree char *message =
            g_strdup_printf("this testfan has no adapter \"%s\"", start->suite->adapter);
        task_refuse(task, message);
    }
    return task;
}

static void free_task(void *data)
{
    Task *task = data;
    Tf__TaskEnded ended = TF__TASK_ENDED__INIT;
    ended.task = task->start->task;
    ended.cut_short = task->cut_short;
    ended.peak_bytes = task->peak_bytes;
    uplink_say_running(ended.task, NULL, NULL);
    task->owner->ended(&ended, task->owner->data);

    g_clear_pointer(&task->queue, queue_free);
    shortcuts_free(task->shortcuts);
    excerpt_clear(&task->output);
    message_free(task->start);
    g_strfreev(task->env);
    g_free(task->scratch);
    g_free(task->stack);
    g_free(task);
}

static void on_closed(uv_handle_t *timer)
{
    Task *task = timer->data;
    if (task->adapter)
        task->adapter->free(task->state);
    if (g_file_test(task->scratch, G_FILE_TEST_EXISTS))
        scratch_remove_later(task_loop(task), task->scratch);
    outbox_close(task->outbox, free_task, task);
}

void task_end(Task *task)
{
    if (task->stage == TASK_OVER)
        return;
    task->stage = task->process ? TASK_ENDING : TASK_OVER;
    uv_timer_stop(&task->timer);
    if (task->process) {
        process_stop(task->process);
        return;
    }
    task_leave_job(task);
    uv_close((uv_handle_t *)&task->timer, on_closed);
}

void task_done(Task *task)
{
    if (!task->queue && !task->load_failed)
        task_refuse(task, "the suite ended without listing its tests");
    task_end(task);
}

bool task_is_stopping(const Task *task)
{
    return task->stage != TASK_WORKING;
}

void task_set_shortcuts(Task *task, uint32_t shortcuts)
{
    shortcuts_set_common(task->shortcuts, shortcuts);
}

static void send_loaded(const Task *task, Tf__TestList *list, const char *framework)
{
    Tf__TaskLoaded load = TF__TASK_LOADED__INIT;
    load.task = task->start->task;
    load.load_us = (uint64_t)(awake_us() - task->started_us);
    g_autofree char *valid_framework = g_utf8_make_valid(framework, -1);
    load.framework = valid_framework;
    load.preloaded = (shortcuts_common(task->shortcuts) & TF__SHORTCUT__TEMPLATE) != 0;

    g_autofree uint64_t *fingerprints = g_new(uint64_t, list->n_names);
    list->fingerprints = fingerprints;
    list->n_fingerprints = 0;
    for (uint32_t i = 0; i < list->n_names; i++)
        if ((fingerprints[i] = queue_fingerprint(task->queue, queue_test(task->queue, i))))
            list->n_fingerprints = i + 1;
    g_autofree char *hash = names_hash(list);
    list->hash = hash;
    if (g_str_equal(hash, task->start->known_hash))
        list->n_names = list->n_alone = list->n_gpus_up_to = list->n_fingerprints = 0;
    Tf__Loaded loaded = TF__LOADED__INIT;
    loaded.load = &load;
    loaded.list = list;
    outbox_send(task->outbox, REPLY(LOADED, loaded, &loaded));
}

/* Returns the names that are in the run's sample, in their order. The caller frees only the array.
 */
static char **take_sample(char *const *names, size_t count, size_t size)
{
    g_autofree bool *chosen = sample_choose(names, count, size);
    char **sample = g_new(char *, size);
    for (size_t i = 0, taken = 0; i < count; i++)
        if (chosen[i])
            sample[taken++] = names[i];
    return sample;
}

/* Returns the indices in the run's list of the tests that must be alone on their GPUs. */
static GArray *find_alone(const Task *task, const Tf__TestList *list)
{
    const Tf__Suite *suite = task_suite(task);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < suite->n_alone_tests; i++)
        g_hash_table_add(named, suite->alone_tests[i]);
    g_autofree bool *marked = g_new0(bool, list->n_names);
    for (size_t i = 0; i < list->n_alone; i++)
        if (list->alone[i] < list->n_names)
            marked[list->alone[i]] = true;

    GArray *alone = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t test = 0; test < list->n_names; test++) {
        uint32_t index = queue_index(task->queue, test);
        if (index != QUEUE_NONE &&
            (marked[test] ||
             (suite->n_alone_tests && g_hash_table_contains(named, queue_name(task->queue, test)))))
            g_array_append_val(alone, index);
    }
    return alone;
}

void task_loaded(Task *task, const Tf__TestList *list, const char *framework)
{
    if (task_is_stopping(task) || task->queue || task->load_failed)
        return;
    g_autoptr(GError) error = NULL;
    char **names = names_settle(list->names, list->n_names, &error);
    if (!names) {
        task_refuse(task, error->message);
        return;
    }
    task->queue = queue_new(names, list);

    const Tf__Suite *suite = task_suite(task);
    /* The run spells the name of a suite's one test as it was planned, and not as it is settled. */
    bool is_cut_down = suite->n_only && !suite->one_test;
    Tf__TestList settled = TF__TEST_LIST__INIT;
    settled.names = is_cut_down ? suite->only : names;
    settled.n_names = is_cut_down ? suite->n_only : list->n_names;
    settled.fingerprints = suite->only_fingerprints;
    settled.n_fingerprints = suite->n_only_fingerprints;
    uint32_t sample_size = suite->n_only || suite->runs_on_load ? 0 : task_settings(task)->sample;
    g_autofree char **sample = NULL;
    if (sample_size > 0 && sample_size < list->n_names) {
        settled.names = sample = take_sample(names, list->n_names, sample_size);
        settled.n_names = sample_size;
        settled.unsampled = (uint32_t)list->n_names - sample_size;
    }
    if (settled.names != names)
        queue_use_list(task->queue, &settled, NULL, 0);
    g_autoptr(GArray) alone = find_alone(task, list);
    settled.alone = (uint32_t *)alone->data;
    settled.n_alone = alone->len;
    g_autofree uint32_t *gpus_up_to = g_new0(uint32_t, settled.n_names);
    settled.gpus_up_to = gpus_up_to;
    for (uint32_t i = 0; i < settled.n_names; i++) {
        uint32_t test = queue_test(task->queue, i);
        if (test < list->n_gpus_up_to && (gpus_up_to[i] = list->gpus_up_to[test]))
            settled.n_gpus_up_to = i + 1;
    }
    send_loaded(task, &settled, framework);
    uplink_say_running(task->start->task, NULL, NULL);

    task->process_is_loading = false;
    excerpt_clear(&task->output);
    task_restart_clock(task);
}

bool task_take(Task *task, uint32_t *test)
{
    if (task_suite(task)->forgoes & TF__SHORTCUT__SPLIT && !task->told_to_finish)
        return false;
    return task->queue && !task_is_stopping(task) && queue_take(task->queue, test);
}

void task_untake(Task *task, uint32_t test)
{
    if (task->queue && test != task->running)
        queue_untake(task->queue, test);
}

bool task_is_finished(const Task *task)
{
    return task->told_to_finish && (!task->queue || queue_waiting(task->queue) == 0);
}

static bool takes_orders(const Task *task)
{
    return task->queue && task->stage <= TASK_TIMED_OUT;
}

static bool is_idle(const Task *task)
{
    return !task->told_to_finish && queue_waiting(task->queue) + queue_taken(task->queue) == 0;
}

/* The time that a task spent waiting for the coordinator does not count. */
static void feed(Task *task, bool was_idle)
{
    if (was_idle)
        task_restart_clock(task);
    if (!task_is_stopping(task))
        task->adapter->feed(task->state);
}

void task_rename(Task *task, const Tf__Rename *rename)
{
    Tf__TestList list = TF__TEST_LIST__INIT;
    list.names = rename->names;
    list.n_names = rename->n_names;
    list.fingerprints = rename->fingerprints;
    list.n_fingerprints = rename->n_fingerprints;
    if (takes_orders(task))
        queue_use_list(task->queue, &list, rename->failed, rename->n_failed);
}

void task_assign(Task *task, const Tf__Tests *tests)
{
    if (!takes_orders(task))
        return;
    bool was_idle = is_idle(task);
    for (size_t i = 0; i < tests->n_ranges; i++) {
        for (uint32_t j = 0; j < tests->ranges[i]->count; j++) {
            uint32_t index = tests->ranges[i]->first + j;
            if (!task_report_left_out(task, index) && !queue_add(task->queue, index))
                task_report_missing(task, index);
        }
    }
    feed(task, was_idle);
}

void task_recall(Task *task)
{
    if (task->stage > TASK_TIMED_OUT)
        return;
    if (task->queue && task->adapter->recall)
        task->adapter->recall(task->state);
    Tf__Tests *returned = message_new(&tf__tests__descriptor);
    returned->task = task->start->task;
    if (task->queue)
        queue_recall(task->queue, returned);
    outbox_send(task->outbox, REPLY(RETURNED, returned, returned));
    message_free(returned);
    if (task->told_to_finish && takes_orders(task))
        feed(task, false);
}

void task_finish(Task *task)
{
    bool was_idle = task->queue && is_idle(task);
    task->told_to_finish = true;
    if (takes_orders(task))
        feed(task, was_idle);
}

void task_cancel(Task *task)
{
    /* This holds even if the process has ended, since the outbox may now drop how it did. */
    task->cut_short = true;
    outbox_excuse(task->outbox);
    if (task->stage == TASK_WORKING && task->process) {
        task->stage = TASK_CANCELLING;
        task_drain(task);
    }
    task_end(task);
}
