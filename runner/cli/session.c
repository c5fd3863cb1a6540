#include "runner/cli/session.h"

#include "proto/transport/uplink.h"
#include "proto/util/console.h"
#include "proto/util/error.h"
#include "proto/util/text.h"
#include "reports/analysis/hardware.h"
#include "reports/model/lineage.h"
#include "reports/write/easybuild/easyblock.h"
#include "reports/write/formats.h"
#include "reports/write/table/table.h"
#include "runner/cli/settings.h"
#include "runner/coordinator/dispatch.h"
#include "runner/coordinator/fitness.h"
#include "runner/coordinator/rank.h"
#include "runner/plan/plan.h"
#include "runner/plan/sources.h"
#include "runner/trials/lessons.h"
#include "worker/adapters/adapters.h"

#include <errno.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

void session_clear(Session *session)
{
    g_clear_pointer(&session->deadline, deadline_close);
    g_clear_pointer(&session->journal, journal_writer_free);
    g_clear_pointer(&session->run, run_free);
    g_clear_pointer(&session->timings, run_free);
    message_free(session->settings);
    message_free(session->plan);
    if (session->made_folder)
        rmdir(session->folder); /* If nothing came of the run. */
    g_free(session->folder);
}

typedef struct {
    Run *(*load)(const char *folder, GError **error);
    const char *folder;
    Run *run;
} Loading;

static bool load_job(void *data, GError **error)
{
    Loading *loading = data;
    return (loading->run = loading->load(loading->folder, error)) != NULL;
}

Run *session_load(Ranks *ranks, const char *folder, GError **error)
{
    Loading loading = {.load = run_load_merged, .folder = folder};
    ranks_offload(ranks, load_job, &loading, error);
    return loading.run;
}

typedef struct {
    Session *session;
    const Tf__Settings *earlier;
    char *const *paths;
} Setting;

static bool settings_job(void *data, GError **error)
{
    const Setting *setting = data;
    Session *session = setting->session;
    session->settings = settings_make(setting->earlier, session->options, setting->paths, error);
    return session->settings != NULL;
}

bool session_make_settings(Session *session, const Tf__Settings *earlier, char *const *paths,
                           GError **error)
{
    return ranks_offload(session->ranks, settings_job, &(Setting){session, earlier, paths}, error);
}

/* Fails if the folder no longer holds the run that the session has. */
static bool load_own_run(Session *session, GError **error)
{
    g_autofree char *id = session->run ? g_strdup(session->run->plan->id) : NULL;
    g_clear_pointer(&session->run, run_free);
    malloc_trim(0); /* The other thread has a heap of its own, and cannot reuse this memory. */
    Loading loading = {.load = run_load, .folder = session->folder};
    ranks_offload(session->ranks, load_job, &loading, error);
    if (loading.run && id && strcmp(id, loading.run->plan->id) != 0) {
        run_free(loading.run);
        return fail(error, "%s was replaced by another run meanwhile, so this one has no verdict",
                    session->folder);
    }
    return (session->run = loading.run) != NULL;
}

/* Making the folder claims its name: the jobs of an array start within the same second. Any other
 * failure is left for the journal to explain. */
static void take_new_folder(Session *session)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stem = g_date_time_format(now, "testfan-%Y%m%d-%H%M%S");
    session->folder = g_strdup(stem);
    for (int n = 2; mkdir(session->folder, 0777) != 0 && errno == EEXIST; n++) {
        g_free(session->folder);
        session->folder = g_strdup_printf("%s-%d", stem, n);
    }
    session->made_folder = true;
}

static bool check_no_reports(const char *folder, GError **error)
{
    static const char *const names[] = {"summary.txt", "results.json", "report.html"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return fail(error, "a run would overwrite %s; choose another folder", path);
    }
    return true;
}

typedef struct {
    Session *session;
    JournalMode mode;
} Opening;

static bool open_job(void *data, GError **error)
{
    const Opening *opening = data;
    Session *session = opening->session;
    if (!session->folder)
        take_new_folder(session);
    return (journal_exists(session->folder) || check_no_reports(session->folder, error)) &&
           (session->journal = journal_writer_open(session->folder, opening->mode, error));
}

bool session_open(Session *session, const char *folder, bool resume, GError **error)
{
    const Tf__Step *step = uplink_step();
    bool goes_on = step && *step->folder;
    session->folder = g_strdup(goes_on ? step->folder : folder);
    Opening opening = {session, goes_on  ? JOURNAL_TAKE_OVER
                                : resume ? JOURNAL_RESUME
                                         : JOURNAL_NEW};
    if (!ranks_offload(session->ranks, open_job, &opening, error))
        return false;
    uplink_say(UPLINK_FOLDER, 0, session->folder);
    if (journal_writer_damaged_copy(session->journal))
        console_printf("testfan: the journal was damaged; it is kept as %s, and the tests from "
                       "there on run again\n",
                       journal_writer_damaged_copy(session->journal));
    return journal_writer_is_empty(session->journal) || load_own_run(session, error);
}

static bool is_resumed(const Session *session)
{
    return session->run && !session->plan;
}

static bool is_finished(const Session *session)
{
    return session->run && session->run->complete;
}

/* The baseline gives timings, and it is better to miss it now than after the run. */
static bool load_baseline(Session *session, GError **error)
{
    const Tf__Settings *settings = session->run ? session->run->plan->settings : session->settings;
    if (!*settings->baseline)
        return true;
    g_clear_pointer(&session->timings, run_free);
    g_autofree char *folder =
        lineage_find_baseline(session->folder ? session->folder : ".", settings, error);
    if (!folder || !(session->timings = run_load_merged(folder, error))) {
        g_prefix_error(error, "--baseline: ");
        return false;
    }
    message_set(&session->settings->baseline_id, session->timings->plan->id);
    return true;
}

static bool load_timings(Session *session, GError **error)
{
    /* Timings that were inherited and have since been deleted are no reason to stop. */
    const char *folder = session->settings->timings;
    if (!*folder || (!session->options->timings && !journal_exists(folder)))
        return true;
    g_clear_pointer(&session->timings, run_free);
    session->timings = run_load_merged(folder, error);
    g_prefix_error(error, "--timings: ");
    return session->timings != NULL;
}

static bool earlier_runs_job(void *session, GError **error)
{
    return load_baseline(session, error) && load_timings(session, error);
}

bool session_gather(Session *session, GError **error)
{
    uint64_t limit_ms = 0, patience_ms = DEFAULT_PATIENCE_MS;
    if (!settings_duration("--time-limit", session->options->time_limit, &limit_ms, error) ||
        !settings_duration("--heartbeat-timeout", session->options->heartbeat_timeout, &patience_ms,
                           error))
        return false;
    if (patience_ms < 4 * HEARTBEAT_MS)
        return fail(error, "--heartbeat-timeout must be at least a second");
    session->deadline = deadline_new(session->ranks, limit_ms);
    ranks_gather(session->ranks, session->settings, patience_ms);
    return is_finished(session) || ranks_offload(session->ranks, earlier_runs_job, session, error);
}

typedef struct {
    Session *session;
    GHashTable *wanted;
} Planning;

static Tf__Place *place_of(Tf__Settings *settings, const char *node)
{
    for (size_t i = 0; i < settings->n_places; i++)
        if (g_str_equal(settings->places[i]->node, node))
            return settings->places[i];
    Tf__Place *place = message_new(&tf__place__descriptor);
    message_set(&place->node, node);
    MESSAGE_APPEND(settings, places, place);
    return place;
}

/* A run that is resumed keeps the places of its plan. */
static void note_places(const Session *session)
{
    Tf__Settings *settings = session->settings;
    while (settings->n_places > 0)
        message_free(settings->places[--settings->n_places]);
    const Tf__Settings *planned = is_resumed(session) ? session->run->plan->settings : NULL;
    for (size_t i = 0; planned && i < planned->n_places; i++)
        MESSAGE_APPEND(settings, places, message_copy(planned->places[i]));
    for (uint32_t i = 0; !planned && i < ranks_count(session->ranks); i++) {
        const RankReport *rank = ranks_get(session->ranks, i);
        Tf__Place *place = rank->hello ? place_of(settings, rank->hello->node) : NULL;
        for (size_t gpu = 0; place && gpu < rank->setup->n_gpus; gpu++)
            MESSAGE_APPEND(place, gpus, g_strdup(rank->setup->gpus[gpu]));
    }
}

static bool plan_job(void *data, GError **error)
{
    const Planning *planning = data;
    Session *session = planning->session;
    if (is_resumed(session)) {
        bool same = plan_check_unchanged(session->run->plan, session->settings, error);
        g_prefix_error(error,
                       "%s cannot be resumed, because its tests have changed: ", session->folder);
        return same;
    }
    session->plan = plan_make(session->settings, planning->wanted, error);
    if (session->plan && session->timings)
        lessons_apply(session->plan, session->timings);
    if (session->plan && session->journal)
        sources_record(session->plan);
    return session->plan != NULL;
}

bool session_plan(Session *session, GHashTable *wanted, GError **error)
{
    note_places(session);
    Planning planning = {session, wanted};
    bool planned = ranks_offload(session->ranks, plan_job, &planning, error);
    if (!planned && ranks_interruption(session->ranks))
        g_clear_error(error);
    return planned;
}

static bool check_same_build(const Session *session, const Tf__Environment *now, GError **error)
{
    if (!now || !is_resumed(session) || session->run->environments->len == 0)
        return true;
    if (!adapters_to_probe(session->run->plan))
        return true; /* An earlier release recorded a Python that this run does not use. */
    g_autofree char *difference = fitness_difference(now, session->run->environments->pdata[0]);
    return !difference ||
           fail(error, "%s cannot be resumed, because the build under test has changed: %s",
                session->folder, difference);
}

static void record_session(const Session *session, Recorder *recorder, Progress *progress)
{
    Tf__Session *record = message_new(&tf__session__descriptor);
    record->started_unix_ms = g_get_real_time() / 1000 - ranks_age_ms(session->ranks);
    record->started_at_ms = recorder_now_ms(recorder) - ranks_age_ms(session->ranks);
    message_set(&record->job, g_getenv("SLURM_JOB_ID"));

    uint32_t slots = 0, gpus = 0;
    for (uint32_t i = 0; i < ranks_count(session->ranks); i++) {
        const RankReport *rank = ranks_get(session->ranks, i);
        Tf__RankInfo info = TF__RANK_INFO__INIT;
        info.rank = i;
        info.node = rank->hello ? rank->hello->node : "";
        info.cpus = rank->setup->cpus;
        info.gpus = rank->setup->gpus;
        info.gpu_slots = rank->setup->gpu_slots;
        info.n_gpu_slots = rank->setup->n_gpu_slots;
        gpus += info.n_gpus = rank->setup->n_gpus;
        slots += info.slots = rank->setup->slots;
        MESSAGE_APPEND(record, ranks, message_copy(&info));
    }
    recorder_add(recorder, RECORD(SESSION, session, record));

    const Tf__Plan *plan = session->run->plan;
    if (!session->list_only)
        progress_say(progress, "%s %zu suite%s on %zu rank%s, with %u slot%s and %u GPU%s, into %s",
                     session->run->sessions->len > 1 ? "resuming" : "running", plan->n_suites,
                     text_plural(plan->n_suites), record->n_ranks, text_plural(record->n_ranks),
                     slots, text_plural(slots), gpus, text_plural(gpus), session->folder);
    for (size_t i = 0; i < plan->n_warnings; i++)
        progress_say(progress, "warning: %s", plan->warnings[i]);
    message_free(record);
    for (size_t i = 0; uplink_step() && i < uplink_step()->n_notices; i++)
        recorder_add(recorder, RECORD(NOTICE, notice, uplink_step()->notices[i]));
}

typedef struct {
    Session *session;
    Tf__Comparison *comparison;
} Comparing;

static bool compare_job(void *data, GError **error)
{
    Comparing *comparing = data;
    Run *run = comparing->session->run;
    Tf__Close close = TF__CLOSE__INIT; /* As it will be. */
    close.complete = true;
    run_apply(run, RECORD(CLOSE, close, &close), (JournalPlace){0}, NULL);
    run_settle(run);
    return (comparing->comparison = run_compare_with_baseline(run, error)) != NULL;
}

static bool record_close(Session *session, Recorder *recorder, bool complete, GError **error)
{
    Comparing comparing = {.session = session};
    bool judged = !complete || !*session->run->plan->settings->baseline ||
                  ranks_offload(session->ranks, compare_job, &comparing, error);
    g_prefix_error(error, "--baseline: ");
    g_autoptr(Tf__Comparison) comparison = comparing.comparison;
    if (comparison)
        recorder_add(recorder, RECORD(COMPARISON, comparison, comparison));

    Tf__Close close = TF__CLOSE__INIT;
    close.complete = complete && judged;
    close.closed_at_ms = recorder_now_ms(recorder);
    if (!close.complete)
        close.reason = complete ? "its baseline could not be read"
                                : (char *)ranks_interruption(session->ranks);
    if (!recorder_has_failed(recorder))
        recorder_add(recorder, RECORD(CLOSE, close, &close));
    return judged;
}

static void record_known_lists(const Run *run, Recorder *recorder)
{
    for (uint32_t i = 0; i < run->n_suites; i++) {
        Tf__TestList list = TF__TEST_LIST__INIT;
        list.suite = i;
        list.names = (char *[]){(char *)suite_own_name(run->suites[i].spec)};
        list.n_names = 1;
        list.hash = "planned"; /* No worker's, so the test is matched by name. */
        if (run->suites[i].spec->one_test && !run->suites[i].hash)
            recorder_add(recorder, RECORD(TEST_LIST, test_list, &list));
    }
}

static void warn_of_hardware(const Ranks *ranks, const Tf__Environment *node, Progress *progress)
{
    size_t gpus = 0;
    for (uint32_t i = 0; i < ranks_count(ranks); i++)
        gpus += ranks_get(ranks, i)->setup->n_gpus;
    g_autoptr(GPtrArray) obstacles = hardware_mismatches(node, gpus);
    for (guint i = 0; i < obstacles->len; i++) {
        const GpuObstacle *obstacle = obstacles->pdata[i];
        progress_say(progress, "warning: the run has GPUs, but %s; %s", obstacle->cause,
                     obstacle->cure);
    }
}

static bool dispatch(Session *session, Recorder *recorder, const Tf__Environment *reference)
{
    bool is_parsed =
        session->settings->easybuild || g_str_equal(session->settings->format, "ctest");
    ProgressStyle style = session->list_only ? PROGRESS_NONE
                          : is_parsed        ? PROGRESS_COUNTS
                                             : progress_style();
    g_autoptr(Progress) progress = progress_new(style, session->run);
    record_session(session, recorder, progress);
    if (!session->list_only)
        record_known_lists(session->run, recorder);
    if (!reference)
        return false;
    warn_of_hardware(session->ranks, reference, progress);
    g_autoptr(Run) timings = g_steal_pointer(&session->timings);
    g_autoptr(SchedInput) input = sched_input_new(session->run, session->settings, timings);
    return dispatch_run(&(DispatchParts){.ranks = session->ranks,
                                         .recorder = recorder,
                                         .input = input,
                                         .progress = progress,
                                         .reference = reference,
                                         .list_only = session->list_only});
}

bool session_work(Session *session, GError **error)
{
    const Tf__Plan *plan = session->plan ? session->plan : session->run->plan;
    const Tf__Environment *reference = fitness_reference(session->ranks, plan, error);
    if (*error || !check_same_build(session, reference, error))
        return false;

    if (!session->run)
        session->run = run_new(session->folder ? session->folder : "");
    Recorder *recorder = recorder_new(ranks_loop(session->ranks), session->run, session->journal,
                                      ranks_age_ms(session->ranks));
    if (session->plan)
        recorder_add(recorder, RECORD(PLAN, plan, session->plan));
    bool judged = recorder_has_failed(recorder) ||
                  record_close(session, recorder, dispatch(session, recorder, reference), error);
    if (!recorder_close(recorder, judged ? error : NULL) || !judged)
        return false;

    if (session->journal) /* Only a run that was read from there knows where its details lie. */
        return load_own_run(session, error);
    run_judge(session->run);
    return true;
}

bool session_report(const Run *run, const Tf__Settings *settings, GError **error)
{
    bool written =
        formats_write_folder(run, error) &&
        (!settings->easybuild || easyblock_write_reports(run, settings->paths[0], error));
    console_flush();
    Sink sink = command_sink();
    const Format *format = format_find(settings->format, NULL);
    if (!settings->easybuild)
        (format ? format->write : table_write)(run, &sink);
    else if (written)
        easyblock_write(run, &sink);
    return written;
}

/* Printing may block too, on a pipe that nobody reads. */
static bool reports_job(void *data, GError **error)
{
    const Session *session = data;
    return session_report(session->run, session->settings, error);
}

Status session_conclude(Session *session, GError **error)
{
    const Run *run = session->run;
    if (!run->complete && uplink_step())
        return session_failure(session, error);
    if (run->complete && run->totals.tests == 0) {
        fail(error, "no tests were found in the %u suite%s", run->n_suites,
             text_plural(run->n_suites));
        return STATUS_ERROR;
    }
    bool written = ranks_offload(session->ranks, reports_job, session, error);
    return written ? command_status(run) : STATUS_ERROR;
}

Status session_failure(const Session *session, GError **error)
{
    if (*error)
        return STATUS_ERROR;
    const char *reason = ranks_interruption(session->ranks);
    if (uplink_step()) /* What follows is up to the process that launched us. */
        uplink_say(UPLINK_CUT, 0, reason);
    else
        console_printf("testfan: stopped before any test ran, because %s\n", reason);
    return STATUS_INCOMPLETE;
}

/* A finished run has no work left, but its verdict holds only for the build that it tested. */
static bool confirm(Session *session, GError **error)
{
    const Tf__Environment *reference = fitness_reference(session->ranks, session->run->plan, error);
    return reference && check_same_build(session, reference, error) && load_own_run(session, error);
}

Status session_finish(Session *session, GHashTable *wanted, GError **error)
{
    if (session_gather(session, error) && session_plan(session, wanted, error) &&
        (is_finished(session) ? confirm(session, error) : session_work(session, error)))
        return session_conclude(session, error);
    return session_failure(session, error);
}
