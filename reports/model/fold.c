/* Folding records into a Run. A journal is input like any other: nothing in a record is trusted. */
#include "reports/model/fold.h"

#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "reports/model/changes.h"

#include <string.h>

enum { FAULT_TESTS = 2 }; /* The room behind a suite's list, for "(load)" and "(exit)". */

/* About 200 days. Times are cut to this, which keeps their sums far from overflowing. */
static const int64_t max_time_us = (int64_t)1 << 44;

int64_t fold_sane_us(uint64_t us)
{
    return (int64_t)MIN(us, (uint64_t)max_time_us);
}

static int64_t sane_ms_to_us(int64_t ms)
{
    return CLAMP(ms, 0, max_time_us / 1000) * 1000;
}

static void reach_time(Run *run, int64_t at_us)
{
    run->elapsed_us = MAX(run->elapsed_us, at_us);
}

const char *fold_intern(Run *run, const char *text)
{
    return *text ? g_string_chunk_insert_const(run->fold->strings, text) : "";
}

bool fold_check_suite(const Run *run, uint32_t suite, GError **error)
{
    return suite < run->n_suites ||
           fail(error, "a record is about suite %u, but the plan has %u", suite, run->n_suites);
}

static bool count_tests(Run *run, uint64_t more, GError **error)
{
    if (run->fold->n_tests + more > LIMIT_RUN_TESTS)
        return fail(error, "the run has more than %d tests", LIMIT_RUN_TESTS);
    run->fold->n_tests += more;
    return true;
}

RunTask *fold_find_task(const Run *run, uint32_t id, GError **error)
{
    guint low = 0, high = run->tasks->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        RunTask *task = g_ptr_array_index(run->tasks, middle);
        if (task->id == id)
            return task;
        if (task->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    fail(error, "a record is about task %u, which never started", id);
    return NULL;
}

const RunTask *run_find_task(const Run *run, uint32_t id)
{
    return fold_find_task(run, id, NULL);
}

void fold_adopt_suites(Run *run)
{
    RunFold *fold = run->fold;
    size_t count = run->plan->n_suites;
    run->suites = g_renew(RunSuite, run->suites, MAX(count, 1)); /* NULL + 0 is undefined. */
    fold->suites = g_renew(SuiteFold, fold->suites, count);
    for (size_t i = run->n_suites; i < count; i++) {
        Tf__Suite *spec = run->plan->suites[i];
        if (!spec->needs)
            spec->needs = message_new(&tf__needs__descriptor);
        run->suites[i] = (RunSuite){
            .spec = spec, .name = spec->name, .tests = g_new0(RunTest, FAULT_TESTS), .reason = ""};
        fold->suites[i] = (SuiteFold){.load.name = LOAD_TEST_NAME, .exit.name = EXIT_TEST_NAME};
    }
    run->n_suites = (uint32_t)count;
    g_clear_pointer(&fold->suite_by_name, g_hash_table_unref);
}

void fold_rename_suite(Run *run, uint32_t index, const char *name)
{
    g_clear_pointer(&run->fold->suite_by_name, g_hash_table_unref);
    message_set(&run->plan->suites[index]->name, name);
    run->suites[index].name = run->plan->suites[index]->name;
}

/* Logs and the plans of the first release have one flag in place of the conventions. */
static void state_conventions(Tf__Plan *plan)
{
    if (!plan->conventions)
        plan->conventions = message_new(&tf__conventions__descriptor);
    if (!plan->pytorch)
        return;
    Tf__Conventions *conventions = plan->conventions;
    message_set(&conventions->project, "PyTorch");
    conventions->excludes_prefixes = conventions->full_names = conventions->device_generic = true;
    for (size_t i = 0; i < plan->n_suites; i++)
        plan->suites[i]->default_retries = 2;
}

static bool apply_plan(Run *run, const Tf__Plan *plan, GError **error)
{
    if (run->plan)
        return fail(error, "there is a second plan");
    if (plan->n_suites > LIMIT_SUITES)
        return fail(error, "the plan has more than %d suites", LIMIT_SUITES);
    run->plan = message_copy(plan);
    if (!run->plan->settings)
        run->plan->settings = message_new(&tf__settings__descriptor);
    state_conventions(run->plan);
    bool ran_here = plan->n_imported_from == 0;
    run->knows = (RunKnowledge){ran_here, ran_here, ran_here, ran_here};
    fold_adopt_suites(run);
    return true;
}

static void apply_session(Run *run, const Tf__Session *session)
{
    Tf__Session *copy = message_copy(session);
    copy->started_at_ms = sane_ms_to_us(session->started_at_ms) / 1000;
    g_ptr_array_add(run->sessions, copy);
    reach_time(run, sane_ms_to_us(session->started_at_ms));
    g_clear_pointer(&run->comparison, message_free);
    run->stop_reason = "";
}

static void apply_environment(Run *run, const Tf__Environment *environment)
{
    GHashTable *index = run->fold->node_index;
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(index, environment->node));
    if (found) {
        message_free(run->environments->pdata[found - 1]);
        run->environments->pdata[found - 1] = message_copy(environment);
        return;
    }
    g_ptr_array_add(run->environments, message_copy(environment));
    g_hash_table_insert(index, (void *)fold_intern(run, environment->node),
                        GUINT_TO_POINTER(run->environments->len));
}

static const char *node_of_rank(const Run *run, uint32_t rank)
{
    if (run->sessions->len == 0)
        return "";
    const Tf__Session *session = g_ptr_array_index(run->sessions, run->sessions->len - 1);
    if (rank < session->n_ranks && session->ranks[rank]->rank == rank)
        return session->ranks[rank]->node;
    for (size_t i = 0; i < session->n_ranks; i++)
        if (session->ranks[i]->rank == rank)
            return session->ranks[i]->node;
    return "";
}

static bool apply_task(Run *run, const Tf__Task *record, GError **error)
{
    const RunTask *latest = run->tasks->len ? run->tasks->pdata[run->tasks->len - 1] : NULL;
    if (record->id <= (latest ? latest->id : 0))
        return fail(error, "task %u is out of order", record->id);
    if (!fold_check_suite(run, record->suite, error))
        return false;

    const char **gpus = g_new0(const char *, record->n_gpus + 1);
    for (size_t i = 0; i < record->n_gpus; i++)
        gpus[i] = fold_intern(run, record->gpus[i]);
    RunTask *task = g_new(RunTask, 1);
    *task = (RunTask){
        .id = record->id,
        .suite = record->suite,
        .rank = record->rank,
        .slot = record->slot,
        .node = node_of_rank(run, record->rank),
        .gpus = gpus,
        .framework = "",
        .shares_gpu = record->shares_gpu,
        .purpose = (uint8_t)MIN((unsigned)record->purpose, UINT8_MAX),
        .started_at_us = sane_ms_to_us(record->started_at_ms),
        .ended_at_us = sane_ms_to_us(record->started_at_ms),
    };
    g_ptr_array_add(run->tasks, task);
    reach_time(run, task->started_at_us);
    return true;
}

void fold_extend_task(Run *run, RunTask *task, int64_t until_us)
{
    task->ended_at_us = MAX(task->ended_at_us, until_us);
    reach_time(run, until_us);
}

static bool apply_task_loaded(Run *run, const Tf__TaskLoaded *loaded, GError **error)
{
    RunTask *task = fold_find_task(run, loaded->task, error);
    if (!task)
        return false;
    task->load_us = fold_sane_us(loaded->load_us);
    task->framework = fold_intern(run, loaded->framework);
    task->loaded = true;
    task->preloaded = loaded->preloaded;
    fold_extend_task(run, task, task->started_at_us + task->load_us);
    return true;
}

static bool apply_task_ended(Run *run, const Tf__TaskEnded *ended, GError **error)
{
    RunTask *task = fold_find_task(run, ended->task, error);
    if (!task)
        return false;
    fold_extend_task(run, task, sane_ms_to_us(ended->ended_at_ms));
    RunSuite *suite = &run->suites[task->suite];
    suite->peak_bytes = MAX(suite->peak_bytes, MIN(ended->peak_bytes, (uint64_t)INT64_MAX));
    if (!ended->cut_short) {
        task->ended = true;
        suite->seen_result = MAX(suite->seen_result, task->last_result);
        run->fold->suites[task->suite].any_ended |= task->loaded;
    }
    return true;
}

bool fold_resize_tests(Run *run, RunSuite *suite, size_t count, GError **error)
{
    size_t kept = MIN(count, suite->n_listed);
    if (!count_tests(run, count - kept, error))
        return false;
    suite->tests = g_renew(RunTest, suite->tests, count + FAULT_TESTS);
    memset(suite->tests + kept, 0, (count - kept) * sizeof(RunTest));
    suite->n_tests = suite->n_listed = (uint32_t)count;
    g_clear_pointer(&run->fold->suites[suite - run->suites].by_name, g_hash_table_unref);
    return true;
}

/* With `more`, the names join a list that the suite has already. */
static bool apply_test_list(Run *run, const Tf__TestList *list, bool more, GError **error)
{
    if (!fold_check_suite(run, list->suite, error))
        return false;
    RunSuite *suite = &run->suites[list->suite];
    if (more != (suite->hash != NULL))
        return fail(error, "suite %u has %s list of tests", list->suite, more ? "no" : "a second");
    for (size_t i = 0; i < list->n_alone; i++)
        if (list->alone[i] >= list->n_names)
            return fail(error, "suite %u has no test %u", list->suite, list->alone[i]);
    uint32_t first = suite->n_listed;
    if (!fold_resize_tests(run, suite, first + list->n_names, error))
        return false;

    for (size_t i = 0; i < list->n_names; i++) {
        suite->tests[first + i].name = g_string_chunk_insert(run->fold->strings, list->names[i]);
        suite->tests[first + i].fingerprint = i < list->n_fingerprints ? list->fingerprints[i] : 0;
        suite->tests[first + i].collected_with_gpus = (uint8_t)MIN(list->gpus, UINT8_MAX);
        if (i < list->n_gpus_up_to && list->gpus_up_to[i] <= UINT8_MAX)
            suite->tests[first + i].gpus_up_to = (uint8_t)list->gpus_up_to[i];
    }
    if (!more)
        suite->unsampled = list->unsampled;
    /* No load collects the longer list in this order, so none may have its hash. */
    suite->hash = more ? "extended" : fold_intern(run, list->hash);
    if (list->n_alone > 0 && !suite->alone)
        suite->alone = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (size_t i = 0; i < list->n_alone; i++)
        g_array_append_vals(suite->alone, &(uint32_t){first + list->alone[i]}, 1);
    return true;
}

static bool apply_tally(Run *run, const Tf__Tally *tally, GError **error)
{
    uint64_t counted = 0;
    for (size_t i = 0; i < tally->n_counts; i++)
        counted += tally->counts[i];
    if (!tally->whole_run && !fold_check_suite(run, tally->suite, error))
        return false;
    if (!count_tests(run, MAX(counted, tally->tests), error))
        return false;

    RunFold *fold = run->fold;
    Unnamed *unnamed = tally->whole_run ? &fold->unnamed : &fold->suites[tally->suite].unnamed;
    message_free(unnamed->tally);
    unnamed->tally = message_copy(tally);
    unnamed->tally->duration_us = (uint64_t)fold_sane_us(tally->duration_us);
    if (tally->whole_run)
        reach_time(run, fold_sane_us(tally->duration_us));
    return true;
}

static void apply_comparison(Run *run, const Tf__Comparison *comparison)
{
    message_free(run->comparison);
    run->comparison = message_copy(comparison);
    for (int i = 0; i < CHANGE_LISTS; i++) {
        ChangeList list = changes_list(run->comparison, i);
        for (size_t j = 0; j < list.count; j++) {
            list.changes[j]->old_us = (uint64_t)fold_sane_us(list.changes[j]->old_us);
            list.changes[j]->new_us = (uint64_t)fold_sane_us(list.changes[j]->new_us);
        }
    }
}

static void apply_close(Run *run, const Tf__Close *close)
{
    run->stop_reason = close->complete ? "" : fold_intern(run, close->reason);
    reach_time(run, sane_ms_to_us(close->closed_at_ms));
}

static bool apply_known_kind(Run *run, const Tf__Record *record, JournalPlace place, GError **error)
{
    switch ((int)record->kind_case) {
    case TF__RECORD__KIND_PLAN:
        return apply_plan(run, record->plan, error);
    case TF__RECORD__KIND_SESSION:
        apply_session(run, record->session);
        break;
    case TF__RECORD__KIND_ENVIRONMENT:
        apply_environment(run, record->environment);
        break;
    case TF__RECORD__KIND_TASK:
        return apply_task(run, record->task, error);
    case TF__RECORD__KIND_TASK_LOADED:
        return apply_task_loaded(run, record->task_loaded, error);
    case TF__RECORD__KIND_TASK_ENDED:
        return apply_task_ended(run, record->task_ended, error);
    case TF__RECORD__KIND_TEST_LIST:
        return apply_test_list(run, record->test_list, false, error);
    case TF__RECORD__KIND_MORE_TESTS:
        return apply_test_list(run, record->more_tests, true, error);
    case TF__RECORD__KIND_ATTEMPT:
        return fold_attempt(run, record->attempt, place, error);
    case TF__RECORD__KIND_TRIAL:
        return fold_trial(run, record->trial, place, error);
    case TF__RECORD__KIND_BLAME:
        return fold_blame(run, record->blame, error);
    case TF__RECORD__KIND_NOTICE:
        g_ptr_array_add(run->notices, message_copy(record->notice));
        break;
    case TF__RECORD__KIND_TALLY:
        return apply_tally(run, record->tally, error);
    case TF__RECORD__KIND_COMPARISON:
        apply_comparison(run, record->comparison);
        break;
    case TF__RECORD__KIND_CLOSE:
        apply_close(run, record->close);
        break;
    default:
        break;
    }
    return true;
}

bool run_apply(Run *run, const Tf__Record *record, JournalPlace place, GError **error)
{
    /* A later release may add kinds of records, which unpack as none. */
    if (record->kind_case == TF__RECORD__KIND__NOT_SET)
        return true;
    if (!record->plan) /* Any member of the union. */
        return fail(error, "a record is empty");
    if (!run->plan && record->kind_case != TF__RECORD__KIND_PLAN)
        return fail(error, "the first record is not a plan");
    run->complete = record->kind_case == TF__RECORD__KIND_CLOSE && record->close->complete;
    if (!apply_known_kind(run, record, place, error))
        return false;
    run->resumable = !run->complete && run->knows.tree;
    return true;
}
