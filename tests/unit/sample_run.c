#include "tests/unit/sample_run.h"

#include <ftw.h>
#include <glib/gstdio.h>
#include <string.h>

Sample *sample_new(void)
{
    Sample *sample = g_new0(Sample, 1);
    sample->folder = g_dir_make_tmp("testfan-sample-XXXXXX", NULL);
    g_assert_nonnull(sample->folder);
    sample->lists = g_ptr_array_new_with_free_func(message_free);
    sample->records = g_ptr_array_new_with_free_func(message_free);

    sample->plan = message_new(&tf__plan__descriptor);
    sample->plan->settings = message_new(&tf__settings__descriptor);
    message_set(&sample->plan->id, sample->folder);

    Tf__RankInfo *rank = message_new(&tf__rank_info__descriptor);
    message_set(&rank->node, "n1");
    rank->slots = 2;
    sample->session = message_new(&tf__session__descriptor);
    MESSAGE_APPEND(sample->session, ranks, rank);

    sample->close = message_new(&tf__close__descriptor);
    sample->close->complete = true;
    return sample;
}

Sample *sample_new_rerun(const Sample *parent)
{
    Sample *sample = sample_new();
    g_autofree char *name = g_path_get_basename(parent->folder);
    g_autofree char *path = g_build_filename("..", name, NULL);
    message_set(&sample->plan->parent_path, path);
    message_set(&sample->plan->parent_id, parent->plan->id);
    return sample;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *info,
                        G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *walk)
{
    return remove(path);
}

void sample_free(Sample *sample)
{
    nftw(sample->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    g_free(sample->folder);
    message_free(sample->plan);
    message_free(sample->session);
    message_free(sample->close);
    g_ptr_array_unref(sample->lists);
    g_ptr_array_unref(sample->records);
    g_free(sample);
}

static Tf__Record *keep(Sample *sample, const Tf__Record *record)
{
    Tf__Record *copy = message_copy(record);
    g_ptr_array_add(sample->records, copy);
    return copy;
}

void sample_record(Sample *sample, const Tf__Record *record)
{
    keep(sample, record);
}

Tf__Suite *sample_suite(Sample *sample, const char *name)
{
    Tf__TestList *list = message_new(&tf__test_list__descriptor);
    list->suite = (uint32_t)sample->plan->n_suites;
    g_ptr_array_add(sample->lists, list);

    Tf__Suite *suite = suite_new(name, "python");
    MESSAGE_APPEND(sample->plan, suites, suite);
    sample_task(sample);
    return suite;
}

Tf__Task *sample_task(Sample *sample)
{
    Tf__Task task = TF__TASK__INIT;
    task.id = sample->task ? sample->task->id + 1 : 1;
    task.suite = (uint32_t)sample->plan->n_suites - 1;
    if (sample->task)
        task.started_at_ms = sample->task->started_at_ms + (int64_t)sample->offset_us / 1000;
    sample->offset_us = 0;
    return sample->task = keep(sample, RECORD(TASK, task, &task))->task;
}

static uint32_t index_of(Sample *sample, const char *name)
{
    Tf__TestList *list = g_ptr_array_index(sample->lists, sample->lists->len - 1);
    for (size_t i = 0; i < list->n_names; i++)
        if (strcmp(list->names[i], name) == 0)
            return (uint32_t)i;
    MESSAGE_APPEND(list, names, g_strdup(name));
    return (uint32_t)list->n_names - 1;
}

void sample_list(Sample *sample, const char *name)
{
    index_of(sample, name);
}

Tf__Attempt *sample_test(Sample *sample, const char *name, Tf__Outcome outcome, const char *message)
{
    const Tf__TestList *list = sample->lists->pdata[sample->lists->len - 1];
    size_t n_listed = list->n_names;
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    if (strcmp(name, LOAD_TEST_NAME) == 0)
        attempt.phase = TF__PHASE__LOAD;
    else if (strcmp(name, EXIT_TEST_NAME) == 0)
        attempt.phase = TF__PHASE__EXIT;
    else
        attempt.test = index_of(sample, name);
    attempt.suite = sample->task->suite;
    bool is_retry = list->n_names == n_listed;
    for (guint i = 0; is_retry && i < sample->records->len; i++) {
        Tf__Record *record = sample->records->pdata[i];
        Tf__Attempt *earlier = record->attempt;
        if (record->kind_case == TF__RECORD__KIND_ATTEMPT && earlier->suite == attempt.suite &&
            earlier->phase == attempt.phase && earlier->test == attempt.test)
            earlier->final = false;
    }
    attempt.task = sample->task->id;
    attempt.outcome = outcome;
    attempt.final = true;
    attempt.message = (char *)message;
    attempt.offset_us = sample->offset_us;
    attempt.duration_us = 1000;
    sample->offset_us += attempt.duration_us;
    return keep(sample, RECORD(ATTEMPT, attempt, &attempt))->attempt;
}

Tf__Tally *sample_tally(Sample *sample, uint32_t tests, Tf__Outcome outcome, uint32_t count)
{
    uint32_t counts[OUTCOME_COUNT] = {0};
    counts[outcome] = count;
    Tf__Tally tally = TF__TALLY__INIT;
    tally.suite = sample->task->suite;
    tally.tests = tests;
    tally.counts = counts;
    tally.n_counts = OUTCOME_COUNT;
    return keep(sample, RECORD(TALLY, tally, &tally))->tally;
}

void sample_known(Sample *sample, const char *suite, const char *test, const char *reason)
{
    Tf__KnownFailure *entry = message_new(&tf__known_failure__descriptor);
    message_set(&entry->suite, suite);
    message_set(&entry->test, test);
    message_set(&entry->reason, reason);
    MESSAGE_APPEND(sample->plan->settings, known_failures, entry);
}

void sample_environment(Sample *sample, const char *node, ...)
{
    g_autoptr(Tf__Environment) environment = message_new(&tf__environment__descriptor);
    message_set(&environment->node, node);
    va_list words;
    va_start(words, node);
    for (const char *key; (key = va_arg(words, const char *));)
        MESSAGE_APPEND(environment, facts, fact_new(key, va_arg(words, const char *)));
    va_end(words);
    keep(sample, RECORD(ENVIRONMENT, environment, environment));
}

void sample_write(Sample *sample)
{
    g_autofree char *path = g_build_filename(sample->folder, JOURNAL_FILE_NAME, NULL);
    g_remove(path);
    g_autoptr(GError) error = NULL;
    g_autoptr(JournalWriter) writer = journal_writer_open(sample->folder, JOURNAL_NEW, &error);
    g_assert_no_error(error);

    journal_writer_add(writer, RECORD(PLAN, plan, sample->plan));
    journal_writer_add(writer, RECORD(SESSION, session, sample->session));
    for (guint i = 0; i < sample->lists->len; i++) {
        Tf__TestList *list = g_ptr_array_index(sample->lists, i);
        if (list->n_names > 0)
            journal_writer_add(writer, RECORD(TEST_LIST, test_list, list));
    }
    for (guint i = 0; i < sample->records->len; i++)
        journal_writer_add(writer, g_ptr_array_index(sample->records, i));
    for (uint32_t id = 1; sample->task && id <= sample->task->id; id++) {
        Tf__TaskEnded ended = TF__TASK_ENDED__INIT;
        ended.task = id;
        ended.cut_short = id == sample->cut_task;
        journal_writer_add(writer, RECORD(TASK_ENDED, task_ended, &ended));
    }
    if (sample->close)
        journal_writer_add(writer, RECORD(CLOSE, close, sample->close));
    journal_writer_flush(writer, &error);
    g_assert_no_error(error);
}

Run *sample_load(Sample *sample)
{
    sample_write(sample);
    g_autoptr(GError) error = NULL;
    Run *run = run_load_merged(sample->folder, &error);
    g_assert_no_error(error);
    return run;
}

char *sample_report(const Run *run, void (*write)(const Run *run, const Sink *sink))
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    write(run, &(Sink){.out = out});
    g_assert_cmpint(fclose(out), ==, 0);
    return text;
}

Verdict sample_verdict(Sample *sample)
{
    g_autoptr(Run) run = sample_load(sample);
    return run->judgement.verdict;
}

const RunTest *sample_find(const Run *run, const char *suite, const char *name)
{
    const RunTest *test = run_find_test(run, run_find_suite(run, suite), name);
    g_assert_nonnull(test);
    return test;
}
