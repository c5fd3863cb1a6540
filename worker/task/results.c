/* results.c - reports a task's results, and finds the test to blame for a death. */
#include "proto/outcome.h"
#include "proto/transport/uplink.h"
#include "proto/util/awake.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "worker/node/slots.h"
#include "worker/task/signs.h"
#include "worker/task/state.h"
#include "worker/task/task.h"

enum { DEVICE_BYTES = 64 };

static bool fails(const Tf__Attempt *attempt)
{
    return outcome_fails(attempt->outcome, attempt->strict);
}

static void send_result(const Task *task, Tf__Attempt *attempt, Tf__Range *covers)
{
    attempt->task = task->start->task;
    /* Running a test again would not repeat an exit, and might not repeat a shared teardown. */
    attempt->lacked_memory = task->start->sharers && attempt->phase != TF__PHASE__EXIT &&
                             !attempt->shared_teardown && signs_of_no_memory(attempt);
    Tf__Result result = TF__RESULT__INIT;
    result.attempt = attempt;
    result.covers = covers;
    outbox_send(task->outbox, REPLY(RESULT, result, &result));
}

static char *find_command(const Task *task, const char *test)
{
    g_autofree char *command = task->state ? task->adapter->command(task->state, test) : NULL;
    if (!command)
        return g_strdup("");
    g_autofree char *prefix = slots_command_prefix(task->env, task_suite(task));
    g_autofree char *launcher =
        task_is_member(task) ? starter_prefix(task_suite(task)) : g_strdup("");
    g_autofree char *whole = g_strconcat(prefix, launcher, command, NULL);
    return g_utf8_make_valid(whole, -1);
}

static GString *find_output(Task *task, const Tf__Attempt *attempt)
{
    if (attempt->output.len > 0) {
        g_auto(Excerpt) own = excerpt_for_output();
        excerpt_add(&own, (const char *)attempt->output.data, attempt->output.len);
        return excerpt_text(&own);
    }
    if (task->adapter && !task->adapter->output)
        task_drain_output(task);
    return excerpt_text(&task->output);
}

static bool is_spoiler(const Tf__Suite *suite, const char *test)
{
    for (size_t i = 0; test && i < suite->n_spoilers; i++)
        if (g_str_equal(suite->spoilers[i], test))
            return true;
    return false;
}

/* Adds what only a failure keeps, and sends it. Returns whether it poisons its process. */
static bool send_failure(Task *task, Tf__Attempt attempt, const char *test, Tf__Range *covers)
{
    g_autoptr(GString) output = find_output(task, &attempt);
    attempt.output = (ProtobufCBinaryData){output->len, (uint8_t *)output->str};
    bool poisons =
        is_spoiler(task_suite(task), test) || signs_of_poison(task->owner->poison, &attempt);

    g_autofree char *traceback = text_cap(attempt.traceback, LIMIT_TRACEBACK_BYTES);
    g_autofree char *command = find_command(task, test);
    attempt.traceback = traceback;
    attempt.command = command;
    send_result(task, &attempt, covers);
    return poisons;
}

static void add_times(const Task *task, Tf__Attempt *attempt)
{
    uint64_t now_us = (uint64_t)(awake_us() - task->started_us);
    uint64_t since_us = (uint64_t)(task->since_us - task->started_us);
    if (!attempt->duration_us)
        attempt->duration_us = now_us - MIN(since_us, now_us);
    if (!attempt->offset_us)
        attempt->offset_us = now_us - MIN(attempt->duration_us, now_us);
}

static char *capped(const char *text, size_t max_bytes)
{
    return *text ? text_cap(text, max_bytes) : NULL;
}

/* Sends a result for `test` or, with QUEUE_NONE, for the load or the exit. */
static void report(Task *task, uint32_t test, const Tf__Attempt *result, Tf__Range *covers)
{
    Tf__Attempt attempt = *result;
    bool of_test = test != QUEUE_NONE;
    attempt.test = of_test ? queue_index(task->queue, test) : 0;
    attempt.phase = of_test ? TF__PHASE__TEST : task->queue ? TF__PHASE__EXIT : TF__PHASE__LOAD;
    g_autofree char *message = capped(result->message, LIMIT_MESSAGE_BYTES);
    g_autofree char *device = capped(result->device, DEVICE_BYTES);
    attempt.message = message ? message : "";
    attempt.device = device ? device : "";
    attempt.failures = fails(result) ? MAX(result->failures, 1) : 0;
    attempt.shared_teardown =
        of_test && fails(result) && (result->shared_teardown || task->in_shared_teardown);
    /* No earlier test has a say in what hardware there is. */
    attempt.late_skip = result->late_skip && !signs_of_gpus(&attempt);
    if (of_test)
        attempt.shortcuts = shortcuts_end_test(task->shortcuts, attempt.test, fails(result));
    add_times(task, &attempt);

    bool poisons = false;
    if (fails(&attempt)) {
        poisons =
            send_failure(task, attempt, of_test ? queue_name(task->queue, test) : NULL, covers);
    } else {
        attempt.traceback = attempt.command = "";
        /* The test may yet fail on another rank. */
        g_autoptr(GString) output = task_is_member(task) ? find_output(task, &attempt) : NULL;
        attempt.output =
            (ProtobufCBinaryData){output ? output->len : 0, output ? (uint8_t *)output->str : NULL};
        send_result(task, &attempt, NULL);
    }
    if (poisons && of_test && task->process)
        task_end(task);
}

/* While a task is being cancelled, a failure may be the doing of the signal that cancels it. */
static bool accepts(const Task *task, const Tf__Attempt *result)
{
    return task->stage == TASK_WORKING || (task->stage == TASK_CANCELLING && !fails(result));
}

void task_output(Task *task, const char *bytes, size_t length)
{
    excerpt_add(&task->output, bytes, length);
}

static void move_on(Task *task, uint32_t running)
{
    task->running = running;
    task->waits_for_ranks = false;
    task->fixture_count = 0;
    task->in_shared_teardown = false;
    task->process_is_loading = false;
    task_restart_clock(task);
}

static void say_running(const Task *task, uint32_t test)
{
    if (test != QUEUE_NONE)
        uplink_say_running(task->start->task, task_suite(task)->name,
                           queue_name(task->queue, test));
}

void task_test_began(Task *task, uint32_t test)
{
    if (task_is_stopping(task) || !task->queue || !queue_owes(task->queue, test))
        return;
    excerpt_clear(&task->output);
    shortcuts_begin_test(task->shortcuts, queue_index(task->queue, test));
    say_running(task, test);
    move_on(task, test);
}

static void end_test(Task *task, uint32_t test, const Tf__Attempt *result, Tf__Range *covers)
{
    queue_end(task->queue, test);
    report(task, test, result, covers);
    if (task->running == test || task->running == QUEUE_NONE) {
        excerpt_clear(&task->output);
        move_on(task, QUEUE_NONE);
    }
}

void task_test_ended(Task *task, uint32_t test, const Tf__Attempt *result)
{
    if (accepts(task, result) && task->queue && queue_owes(task->queue, test))
        end_test(task, test, result, NULL);
}

void task_fixture_began(Task *task, uint32_t first, uint32_t count)
{
    if (task_is_stopping(task))
        return;
    move_on(task, task->running);
    task->fixture_first = first;
    task->fixture_count = count;
    if (uplink_is_watching() && task->queue)
        say_running(task, queue_first_taken(task->queue, first, count, &(Tf__Range){0}));
}

void task_teardown_began(Task *task)
{
    task->in_shared_teardown = true;
}

void task_set_stack(Task *task, const char *stack)
{
    g_free(task->stack);
    task->stack = g_strdup(stack);
}

void task_fault(Task *task, const Tf__Attempt *result)
{
    if (task_is_stopping(task) || task->load_failed)
        return;
    task->load_failed = !task->queue;
    report(task, QUEUE_NONE, result, NULL);
}

void task_notice(Task *task, const char *text)
{
    g_autofree char *notice = text_cap(text, LIMIT_MESSAGE_BYTES);
    outbox_send(task->outbox, REPLY(NOTICE, notice, notice));
}

void task_refuse(Task *task, const char *message)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.outcome = TF__OUTCOME__ERROR;
    attempt.message = (char *)message;
    task_fault(task, &attempt);
    task_end(task);
}

static void report_without_running(Task *task, uint32_t index, Tf__Outcome outcome, char *message)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.test = index;
    attempt.outcome = outcome;
    attempt.message = message;
    attempt.offset_us = (uint64_t)(awake_us() - task->started_us);
    send_result(task, &attempt, NULL);
}

void task_report_missing(Task *task, uint32_t index)
{
    report_without_running(task, index, TF__OUTCOME__NOT_RUN,
                           "the suite did not collect this test when it was loaded again");
}

/* A glob may leave out the classes of a name, as far as any "::". */
static bool names_test(const char *glob, const char *name)
{
    const char *separator = g_strstr_len(name, (gssize)strcspn(name, "["), "::");
    return text_matches(glob, name) || (separator && names_test(glob, separator + 2));
}

/* Returns the glob of a `skip` rule that names this test of the run's list, or NULL. */
static const char *find_skip_rule(const Task *task, uint32_t index)
{
    const Tf__Suite *suite = task_suite(task);
    const char *name = queue_name(task->queue, queue_test(task->queue, index));
    for (size_t i = 0; name && i < suite->n_skip; i++)
        if (names_test(suite->skip[i], name))
            return suite->skip[i];
    return NULL;
}

static bool is_killer(const Task *task, uint32_t index)
{
    const char *name = queue_name(task->queue, queue_test(task->queue, index));
    return name && uplink_is_killer(task_suite(task)->name, name);
}

bool task_report_left_out(Task *task, uint32_t index)
{
    if (is_killer(task, index)) {
        report_without_running(
            task, index, TF__OUTCOME__CRASHED,
            "the job step died again and again while this test ran, so it is left out");
        return true;
    }
    const char *glob = find_skip_rule(task, index);
    if (!glob)
        return false;
    g_autofree char *rule = g_strconcat("the configuration says: skip = ", glob, NULL);
    g_autofree char *message = text_cap(rule, LIMIT_MESSAGE_BYTES);
    report_without_running(task, index, TF__OUTCOME__SKIPPED, message);
    return true;
}

bool task_leaves_out(uint32_t index, void *data)
{
    const Task *task = data;
    uint32_t test = queue_test(task->queue, index);
    return test == QUEUE_NONE || find_skip_rule(task, index) || is_killer(task, index) ||
           (task->adapter->is_disabled && task->adapter->is_disabled(task->state, test));
}

static char *describe_death(const Task *task, const Exit *exit, const char *when)
{
    if (exit->problem)
        return g_strdup(exit->problem);
    if (exit->timed_out)
        return g_strdup_printf("timed out after %s%s",
                               text_duration((int64_t)task->passed_limit_ms * 1000).text, when);
    g_autofree char *how = exit_describe(exit);
    return g_strdup_printf("the process %s%s", how,
                           *when || exit->signal ? when : " in the middle of the test");
}

static bool all_ran(const Task *task)
{
    return task->queue && task_is_finished(task) && queue_taken(task->queue) == 0;
}

/* Returns the test that was under way, or QUEUE_NONE, and sets `when` unless it was in its body. */
static uint32_t find_victim(const Task *task, Tf__Range *covers, const char **when)
{
    if (!task->queue) {
        *when = " while loading";
        return QUEUE_NONE;
    }
    uint32_t test =
        queue_first_taken(task->queue, task->fixture_first, task->fixture_count, covers);
    if (test != QUEUE_NONE)
        *when = " in a fixture";
    else if (task->in_shared_teardown && task->running != QUEUE_NONE)
        *when = " in the teardown of a fixture";
    else if (task->running == QUEUE_NONE)
        *when = all_ran(task) ? " after the last test" : " between tests";
    return test != QUEUE_NONE ? test : task->running;
}

static void blame(Task *task, const Exit *exit)
{
    Tf__Range covers = TF__RANGE__INIT;
    const char *when = "";
    uint32_t test = find_victim(task, &covers, &when);
    g_autofree char *message = describe_death(task, exit, when);
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.outcome = exit->problem     ? TF__OUTCOME__ERROR
                      : exit->timed_out ? TF__OUTCOME__TIMED_OUT
                                        : TF__OUTCOME__CRASHED;
    if (exit->timed_out) /* What it took to end the process was not the test's time. */
        attempt.duration_us = task->passed_limit_ms * 1000;
    attempt.signal = exit->timed_out ? 0 : (uint32_t)exit->signal;
    attempt.message = message;
    attempt.traceback = task->stack ? task->stack : "";
    if (test == QUEUE_NONE)
        task_fault(task, &attempt);
    else
        end_test(task, test, &attempt, covers.count ? &covers : NULL);
}

void task_died(Task *task, const Exit *exit)
{
    bool went_well = all_ran(task) && !exit->status && !exit->signal && !exit->timed_out;
    if (!task_is_stopping(task) && !went_well)
        blame(task, exit);
    task_end(task);
}
