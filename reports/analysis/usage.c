#include "reports/analysis/usage.h"

#include "proto/util/text.h"
#include "reports/analysis/phrase.h"

#include <string.h>

/* Slots that are busier than this have little to gain from a better order. */
static const double well_used = 0.85;

/* One thing bounds a run with idle slots if it lasts this share of it. */
static const double dominant = 0.5;

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int compare_slots(const RunTask *a, const RunTask *b)
{
    int order = strverscmp(a->node, b->node);
    order = order ? order : compare_numbers(a->rank, b->rank);
    return order ? order : compare_numbers(a->slot, b->slot);
}

static int compare_tasks(const void *left, const void *right)
{
    const RunTask *a = *(RunTask *const *)left, *b = *(RunTask *const *)right;
    int order = compare_slots(a, b);
    return order ? order : compare_numbers(a->id, b->id);
}

static void lane_clear(void *item)
{
    g_ptr_array_unref(((Lane *)item)->tasks);
}

GArray *usage_lanes(const Run *run)
{
    g_autoptr(GPtrArray) tasks = g_ptr_array_sized_new(run->tasks->len);
    for (guint i = 0; i < run->tasks->len; i++)
        g_ptr_array_add(tasks, run->tasks->pdata[i]);
    g_ptr_array_sort(tasks, compare_tasks);

    GArray *lanes = g_array_new(FALSE, FALSE, sizeof(Lane));
    g_array_set_clear_func(lanes, lane_clear);
    for (guint i = 0; i < tasks->len; i++) {
        RunTask *task = tasks->pdata[i];
        if (i == 0 || compare_slots(tasks->pdata[i - 1], task) != 0)
            g_array_append_vals(lanes,
                                &(Lane){task->node, task->rank, task->slot, g_ptr_array_new()}, 1);
        g_ptr_array_add(g_array_index(lanes, Lane, lanes->len - 1).tasks, task);
    }
    return lanes;
}

/* All the time that slots were on offer. */
static double capacity_us(const Run *run, uint64_t *most_slots)
{
    double capacity = 0;
    int64_t end_us = run->elapsed_us;
    for (guint i = run->sessions->len; i > 0; i--) {
        const Tf__Session *session = run->sessions->pdata[i - 1];
        uint64_t slots = 0;
        for (size_t j = 0; j < session->n_ranks; j++)
            slots += session->ranks[j]->slots;
        *most_slots = MAX(*most_slots, slots);
        int64_t start_us = MIN(session->started_at_ms * 1000, end_us);
        capacity += (double)slots * (double)(end_us - start_us);
        end_us = start_us;
    }
    return capacity;
}

static bool is_dominant(const Run *run, int64_t us)
{
    return (double)us >= dominant * (double)run->elapsed_us;
}

/* Returns the time of this attempt and of those before it. */
static int64_t attempts_us(const RunAttempt *attempt)
{
    int64_t us = 0;
    for (; attempt; attempt = attempt->previous)
        us += attempt->task ? attempt->duration_us : 0;
    return us;
}

/* A test that hangs does so in its trials too. */
static int64_t trials_us(const RunTest *test)
{
    return test->trials ? attempts_us(test->trials->last) : 0;
}

static char *blame_long_test(const Run *run)
{
    const RunSuite *its_suite = NULL;
    const RunTest *longest = NULL;
    int64_t longest_us = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        for (uint32_t j = 0; j < run->suites[i].n_listed; j++) {
            const RunTest *test = &run->suites[i].tests[j];
            int64_t us = attempts_us(test->last) + trials_us(test);
            if (us > longest_us) {
                its_suite = &run->suites[i];
                longest = test;
                longest_us = us;
            }
        }
    }
    if (!longest || !is_dominant(run, longest_us))
        return NULL;
    g_autofree char *name = phrase_test(its_suite, longest);
    return g_strdup_printf("one long test: %s took %s", name, text_duration(longest_us).text);
}

/* A task that has a GPU to itself keeps the GPU's other slots idle. */
static char *blame_whole_gpus(const Run *run)
{
    const Tf__Session *session = run->sessions->pdata[run->sessions->len - 1];
    size_t gpus = 0, slots = 0;
    for (size_t i = 0; i < session->n_ranks; i++) {
        gpus += session->ranks[i]->n_gpu_slots;
        for (size_t j = 0; j < session->ranks[i]->n_gpu_slots; j++)
            slots += session->ranks[i]->gpu_slots[j];
    }
    double held_us = 0;
    for (guint i = 0; slots > gpus && i < run->tasks->len; i++) {
        const RunTask *task = run->tasks->pdata[i];
        if (!task->shares_gpu)
            held_us += (double)(task->ended_at_us - task->started_at_us) *
                       g_strv_length((char **)task->gpus);
    }
    double share = gpus ? MIN(held_us / (double)gpus / (double)run->elapsed_us, 1) : 0;
    if (share < dominant)
        return NULL;
    return g_strdup_printf("its GPUs: %.0f%% of their time went to tasks that share none",
                           100 * share);
}

static bool is_serial(const Tf__Suite *suite)
{
    const Tf__Needs *needs = suite->needs;
    return suite->no_split || needs->alone_on_node || needs->n_node_locks || needs->n_run_locks;
}

static char *blame_serial_suites(const Run *run)
{
    const RunSuite *longest = NULL;
    int64_t all_us = 0, longest_us = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        int64_t us = is_serial(suite->spec) ? suite->test_us + suite->load_us : 0;
        all_us += us;
        if (us > longest_us) {
            longest = suite;
            longest_us = us;
        }
    }
    if (!longest || !is_dominant(run, all_us))
        return NULL;
    if (is_dominant(run, longest_us))
        return g_strdup_printf("a serial suite: %s took %s", longest->name,
                               text_duration(longest_us).text);
    return g_strdup_printf("serial suites, which took %s; the longest, %s, took %s",
                           text_duration(all_us).text, longest->name,
                           text_duration(longest_us).text);
}

static char *blame_start(const Run *run)
{
    const RunTask *first = run->tasks->pdata[0];
    if (!is_dominant(run, first->started_at_us))
        return NULL;
    return g_strdup_printf("its start: the first suite began after %s",
                           text_duration(first->started_at_us).text);
}

static char *blame_last_suite(const Run *run)
{
    const RunTask *last = run->tasks->pdata[0];
    for (guint i = 1; i < run->tasks->len; i++)
        if (((const RunTask *)run->tasks->pdata[i])->ended_at_us > last->ended_at_us)
            last = run->tasks->pdata[i];
    return g_strdup_printf("its last suite: slots were idle while %s finished",
                           run->suites[last->suite].name);
}

static char *find_bound(const Run *run, Usage *usage)
{
    static const struct {
        const char *bound;
        char *(*blame)(const Run *run);
    } suspects[] = {
        {"long_test", blame_long_test},
        {"gpus", blame_whole_gpus},
        {"serial_suite", blame_serial_suites},
        {"start", blame_start},
    };
    for (size_t i = 0; usage->busy < well_used && i < G_N_ELEMENTS(suspects); i++) {
        char *sentence = suspects[i].blame(run);
        usage->bound = suspects[i].bound;
        if (sentence)
            return sentence;
    }
    if (usage->loading > usage->testing) {
        usage->bound = "loading";
        return g_strdup_printf("loading: %s load%s took longer than the tests",
                               text_count(run->tasks->len).text, text_plural(run->tasks->len));
    }
    if (usage->busy < well_used) {
        usage->bound = "tail";
        return blame_last_suite(run);
    }
    usage->bound = "tests";
    return g_strdup("the tests' own time");
}

/* Returns how many slots a task of the suite keeps busy. */
static double width_of(const RunSuite *suite)
{
    return MAX(suite->spec->needs->ranks, 1);
}

Usage *usage_new(const Run *run)
{
    uint64_t slots = 0;
    double capacity = capacity_us(run, &slots);
    if (capacity <= 0 || run->tasks->len == 0)
        return NULL;

    Usage *usage = g_new0(Usage, 1);
    usage->slots = slots;
    for (guint i = 0; i < run->tasks->len; i++) {
        const RunTask *task = run->tasks->pdata[i];
        usage->busy += width_of(&run->suites[task->suite]) *
                       (double)(task->ended_at_us - task->started_at_us) / capacity;
    }
    for (uint32_t i = 0; i < run->n_suites; i++) {
        usage->loading += width_of(&run->suites[i]) * (double)run->suites[i].load_us / capacity;
        int64_t test_us = run->suites[i].test_us;
        for (uint32_t j = 0; j < run->suites[i].n_tests; j++)
            test_us += trials_us(&run->suites[i].tests[j]);
        usage->testing += width_of(&run->suites[i]) * (double)test_us / capacity;
    }
    usage->busy = MIN(usage->busy, 1);
    usage->loading = MIN(usage->loading, usage->busy);
    usage->testing = MIN(usage->testing, usage->busy - usage->loading);

    usage->busy_sentence = g_strdup_printf(
        "%s slot%s busy %.0f%% of %s: %.0f%% testing, %.0f%% loading.", text_count(slots).text,
        slots == 1 ? " was" : "s were", usage->busy * 100, text_duration(run->elapsed_us).text,
        usage->testing * 100, usage->loading * 100);
    g_autofree char *bound = find_bound(run, usage);
    usage->bound_sentence = g_strdup_printf("The run was bounded by %s.", bound);
    return usage;
}

void usage_free(Usage *usage)
{
    if (!usage)
        return;
    g_free(usage->busy_sentence);
    g_free(usage->bound_sentence);
    g_free(usage);
}
