/* The life of a Run, and the questions that it answers. */
#include "reports/model/run.h"

#include "reports/model/state.h"

#include <string.h>

static void source_clear(void *item)
{
    Source *source = item;
    g_free(source->folder);
    if (source->reader)
        journal_reader_free(source->reader);
}

static void task_free(void *item)
{
    RunTask *task = item;
    g_free((void *)task->gpus);
    g_free(task);
}

Run *run_new(const char *folder)
{
    RunFold *fold = g_new0(RunFold, 1);
    fold->strings = g_string_chunk_new(256 << 10);
    fold->attempt_blocks = g_ptr_array_new_with_free_func(g_free);
    fold->owned = g_ptr_array_new_with_free_func(g_free);
    fold->node_index = g_hash_table_new(g_str_hash, g_str_equal);
    fold->sources = g_array_new(FALSE, FALSE, sizeof(Source));
    g_array_set_clear_func(fold->sources, source_clear);
    g_array_append_vals(fold->sources, &(Source){.folder = g_strdup(folder)}, 1);

    Run *run = g_new(Run, 1);
    *run = (Run){
        .folder = g_strdup(folder),
        .sessions = g_ptr_array_new_with_free_func(message_free),
        .environments = g_ptr_array_new_with_free_func(message_free),
        .tasks = g_ptr_array_new_with_free_func(task_free),
        .notices = g_ptr_array_new_with_free_func(message_free),
        .stop_reason = "",
        .build_changes = g_ptr_array_new_with_free_func(g_free),
        .shortfalls = g_ptr_array_new_with_free_func(g_free),
        .judgement = verdict_of(&(Evidence){0}),
        .fold = fold,
    };
    return run;
}

static void fold_free(RunFold *fold, uint32_t n_suites)
{
    for (uint32_t i = 0; i < n_suites; i++) {
        message_free(fold->suites[i].unnamed.tally);
        g_clear_pointer(&fold->suites[i].by_name, g_hash_table_unref);
    }
    g_free(fold->suites);
    g_clear_pointer(&fold->known, known_index_free);
    g_clear_pointer(&fold->suite_by_name, g_hash_table_unref);
    g_hash_table_unref(fold->node_index);
    g_array_unref(fold->sources);
    message_free(fold->unnamed.tally);
    g_string_chunk_free(fold->strings);
    g_ptr_array_unref(fold->attempt_blocks);
    g_ptr_array_unref(fold->owned);
    g_free(fold);
}

void run_free(Run *run)
{
    if (!run)
        return;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        g_free(run->suites[i].tests);
        g_clear_pointer(&run->suites[i].alone, g_array_unref);
    }
    fold_free(run->fold, run->n_suites);
    g_free(run->suites);
    message_free(run->plan);
    message_free(run->comparison);
    g_ptr_array_unref(run->sessions);
    g_ptr_array_unref(run->environments);
    g_ptr_array_unref(run->tasks);
    g_ptr_array_unref(run->notices);
    g_ptr_array_unref(run->build_changes);
    g_ptr_array_unref(run->shortfalls);
    g_free(run->baseline_problem);
    g_free(run->damage);
    g_strfreev(run->running);
    g_free(run->folder);
    g_free(run);
}

/* The indexes are filled from the end, so that the first of two equal names wins. */

const RunSuite *run_find_suite(const Run *run, const char *name)
{
    GHashTable **index = &run->fold->suite_by_name;
    if (!*index) {
        *index = g_hash_table_new(g_str_hash, g_str_equal);
        for (uint32_t i = run->n_suites; i > 0; i--)
            g_hash_table_insert(*index, (void *)run->suites[i - 1].name, GUINT_TO_POINTER(i));
    }
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(*index, name));
    return found ? &run->suites[found - 1] : NULL;
}

const RunTest *run_find_test(const Run *run, const RunSuite *suite, const char *name)
{
    GHashTable **index = &run->fold->suites[suite - run->suites].by_name;
    if (!*index) {
        *index = g_hash_table_new(g_str_hash, g_str_equal);
        for (uint32_t i = suite->n_listed; i > 0; i--)
            g_hash_table_insert(*index, (void *)suite->tests[i - 1].name, GUINT_TO_POINTER(i));
    }
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(*index, name));
    if (found)
        return &suite->tests[found - 1];
    for (uint32_t i = suite->n_listed; i < suite->n_tests; i++)
        if (strcmp(suite->tests[i].name, name) == 0)
            return &suite->tests[i];
    return NULL;
}

bool run_has_timings(const Run *run)
{
    return *run->plan->settings->timings || *run->plan->settings->baseline ||
           *run->plan->parent_path;
}

const Tf__Environment *run_find_environment(const Run *run, const char *node)
{
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(run->fold->node_index, node));
    return found ? g_ptr_array_index(run->environments, found - 1) : NULL;
}

const char *run_source_folder(const Run *run, const RunAttempt *attempt)
{
    return g_array_index(run->fold->sources, Source, attempt->source).folder;
}

static Tf__Attempt *read_attempt(Source *source, JournalPlace place)
{
    if (!source->reader)
        source->reader = journal_reader_open(source->folder, NULL);
    g_autoptr(Tf__Record) record =
        source->reader ? journal_reader_at(source->reader, place, NULL) : NULL;
    if (record && record->kind_case == TF__RECORD__KIND_TRIAL)
        return g_steal_pointer(&record->trial);
    if (record && record->kind_case == TF__RECORD__KIND_ATTEMPT)
        return g_steal_pointer(&record->attempt);
    return NULL;
}

Tf__Attempt *run_details(const Run *run, const RunAttempt *attempt)
{
    Source *source = &g_array_index(run->fold->sources, Source, attempt->source);
    Tf__Attempt *details = attempt->place.frame ? read_attempt(source, attempt->place) : NULL;
    if (details)
        return details;

    details = message_new(&tf__attempt__descriptor);
    details->outcome = attempt->outcome;
    details->failures = attempt->failures;
    details->strict = attempt->strict;
    details->duration_us = (uint64_t)attempt->duration_us;
    details->gpus_wanted = attempt->gpus_wanted;
    message_set(&details->message, attempt->message);
    message_set(&details->device, attempt->device);
    return details;
}

typedef struct {
    uint32_t serial;
    const RunTest *test;
} Turn;

static int compare_turns(const void *a, const void *b)
{
    uint32_t left = ((const Turn *)a)->serial, right = ((const Turn *)b)->serial;
    return (left > right) - (left < right);
}

GPtrArray *run_predecessors(const RunSuite *suite, const RunAttempt *attempt)
{
    g_autoptr(GArray) turns = g_array_new(FALSE, FALSE, sizeof(Turn));
    for (uint32_t i = 0; attempt->task && i < suite->n_listed; i++) {
        const RunTest *test = &suite->tests[i];
        for (const RunAttempt *other = test->last; other; other = other->previous)
            if (other->task == attempt->task && other->serial < attempt->serial &&
                other->outcome != TF__OUTCOME__NOT_RUN)
                g_array_append_vals(turns, &(Turn){other->serial, test}, 1);
    }
    g_array_sort(turns, compare_turns);

    GPtrArray *tests = g_ptr_array_sized_new(turns->len);
    for (guint i = 0; i < turns->len; i++)
        g_ptr_array_add(tests, (void *)g_array_index(turns, Turn, i).test);
    return tests;
}

GPtrArray *run_attempts(const RunAttempt *last)
{
    int count = 0;
    for (const RunAttempt *attempt = last; attempt; attempt = attempt->previous)
        count++;
    GPtrArray *attempts = g_ptr_array_new();
    g_ptr_array_set_size(attempts, count);
    for (const RunAttempt *attempt = last; attempt; attempt = attempt->previous)
        attempts->pdata[--count] = (void *)attempt;
    return attempts;
}

const RunAttempt *run_attempt_replaced(const RunAttempt *attempt)
{
    do
        attempt = attempt->previous;
    while (attempt && !attempt->decided);
    return attempt;
}

bool run_suite_uncounted(const RunSuite *suite)
{
    return suite->state == SUITE_UNLOADED || suite->state == SUITE_GIVEN_UP;
}

bool run_suite_failed_as_cleanup(const RunSuite *suite)
{
    return suite->spec->one_test && suite->n_listed == 1 && suite->tests[0].fails &&
           suite->tests[0].decisive->shared_teardown;
}

bool run_suite_failed(const RunSuite *suite)
{
    return suite->totals.failing > 0 || run_suite_uncounted(suite);
}

bool run_test_awaits_end(const RunSuite *suite, const RunTest *test)
{
    const RunTask *task = test->last ? test->last->task : NULL;
    return task && task->last_result > suite->seen_result;
}

bool run_test_lacked_gpus(const RunTest *test)
{
    return test->outcome == TF__OUTCOME__SKIPPED && test->decisive->gpus_wanted > 0;
}

bool run_test_now_passes(const RunTest *test)
{
    return test->known && test->outcome == TF__OUTCOME__PASSED && !test->flaky;
}
