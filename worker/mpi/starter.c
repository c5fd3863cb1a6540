#include "worker/mpi/starter.h"

#include "proto/transport/wire.h"
#include "proto/util/error.h"
#include "proto/util/text.h"
#include "worker/mpi/guest.h"
#include "worker/process/capture.h"
#include "worker/process/environment.h"
#include "worker/process/origin.h"

#include <string.h>

enum { VERSION_LIMIT_MS = 60 * 1000, END_GRACE_MS = 1500, LAST_WORDS_BYTES = 1000 };

/* Planning */

static char *find_in(const char *folders)
{
    g_auto(GStrv) list = g_strsplit(folders ? folders : "", ":", -1);
    for (char **folder = list; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, "mpiexec", NULL);
        if (g_path_is_absolute(path) && g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&path);
    }
    return NULL;
}

/* A conda environment has its own MPI beside its interpreter, whether or not it is activated. */
static char *find_mpiexec(const Tf__Suite *suite, const Tf__Settings *settings, char **env)
{
    g_autofree char *beside = g_path_get_dirname(settings->python);
    g_autofree char *conda = g_build_filename(beside, "..", "conda-meta", NULL);
    char *own = g_str_equal(suite->adapter, "python") && g_file_test(conda, G_FILE_TEST_IS_DIR)
                    ? find_in(beside)
                    : NULL;
    return own ? own : find_in(g_environ_getenv(env, "PATH"));
}

static const char *ask_descent(const char *mpiexec, char **env)
{
    Launch launch = {.argv = (const char *[]){mpiexec, "--version", NULL},
                     .env = (const char *const *)env};
    g_autoptr(Capture) capture = capture_run(&launch, VERSION_LIMIT_MS, NULL);
    const char *said = capture ? capture->out->str : "";
    if (g_regex_match_simple("Open ?(MPI|RTE)", said, G_REGEX_RAW, 0))
        return "openmpi";
    return g_regex_match_simple("HYDRA|Intel", said, G_REGEX_RAW, 0) ? "hydra" : "";
}

static bool plan_suite(Tf__Suite *suite, const Tf__Settings *settings, GHashTable *descents,
                       GError **error)
{
    Tf__Needs *needs = suite->needs;
    needs->ranks = needs->ranks ? needs->ranks : needs->nodes;
    if (needs->ranks < needs->nodes)
        return fail(error, "%s has fewer ranks than nodes", suite->name);
    if (needs->nodes > 1 && *suite->each)
        return fail(error, "%s cannot have both \"each\" and several nodes", suite->name);
    if (suite->runs_on_load)
        return fail(error,
                    "%s writes its results to one file, so it cannot have ranks; let it call "
                    "mpiexec itself, "
                    "and give it \"cpus\"",
                    suite->name);
    suite->no_split = suite->pinned = true;
    if (!needs->no_gpu && !needs->gpus && !needs->gpus_up_to)
        needs->gpus_up_to = (needs->ranks - 1) / MAX(needs->nodes, 1) + 1;

    g_auto(GStrv) env =
        environment_change(environment_clean(), (const char *const *)suite->env, suite->n_env);
    suite->prefers_srun = suite->n_mpiexec == 0;
    char *found = suite->prefers_srun ? find_mpiexec(suite, settings, env) : NULL;
    if (found)
        MESSAGE_APPEND(suite, mpiexec, found);
    if (suite->n_mpiexec > 0 && !g_hash_table_contains(descents, suite->mpiexec[0]))
        g_hash_table_insert(descents, suite->mpiexec[0],
                            (void *)ask_descent(suite->mpiexec[0], env));
    message_set(&suite->mpi,
                suite->n_mpiexec ? g_hash_table_lookup(descents, suite->mpiexec[0]) : "");
    return true;
}

bool starter_plan(Tf__Plan *plan, GError **error)
{
    g_autoptr(GHashTable) descents = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < plan->n_suites; i++) {
        Tf__Suite *suite = plan->suites[i];
        if ((suite->needs->ranks || suite->needs->nodes) &&
            !plan_suite(suite, plan->settings, descents, error))
            return false;
    }
    return true;
}

/* The command */

static void add(GPtrArray *words, const char *const *more)
{
    for (; *more; more++)
        g_ptr_array_add(words, g_strdup(*more));
}

static GPtrArray *mpiexec_words(const Tf__Suite *suite)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < MAX(suite->n_mpiexec, 1); i++)
        g_ptr_array_add(words, g_strdup(suite->n_mpiexec ? suite->mpiexec[i] : "mpiexec"));
    g_ptr_array_add(words, g_strdup("-n"));
    g_ptr_array_add(words, g_strdup_printf("%u", suite->needs->ranks));
    return words;
}

char *starter_prefix(const Tf__Suite *suite)
{
    g_autoptr(GPtrArray) words = mpiexec_words(suite);
    g_ptr_array_add(words, NULL);
    g_autofree char *line = text_shell_command((const char *const *)words->pdata);
    return g_strconcat(line, " ", NULL);
}

/* "n1,n1,n2" or, with `counted`, "n1:2,n2:1". */
static char *list_nodes(const Tf__Member *member, bool counted)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0, count = 1; i < member->n_nodes; i++, count++) {
        if (counted && i + 1 < member->n_nodes &&
            g_str_equal(member->nodes[i], member->nodes[i + 1]))
            continue;
        g_string_append_printf(list, "%s%s", list->len ? "," : "", member->nodes[i]);
        if (counted)
            g_string_append_printf(list, ":%zu", count);
        count = 0;
    }
    return g_string_free(list, false);
}

/* The type that testfan itself was started with serves, unless the tests have another MPI. */
static char *srun_flag(const Tf__Suite *suite, char *const *env)
{
    const char *given = g_environ_getenv((char **)env, "SLURM_MPI_TYPE");
    const char *usual = g_str_equal(suite->mpi, "openmpi") ? "pmix"
                        : g_str_equal(suite->mpi, "hydra") ? "pmi2"
                                                           : "";
    bool is_users = g_strcmp0(given, origin_getenv("SLURM_MPI_TYPE")) != 0;
    if (given && (is_users || g_str_has_prefix(given, usual)))
        return g_strconcat("--mpi=", given, NULL);
    return *usual ? g_strconcat("--mpi=", usual, NULL) : g_strdup(wire_srun_flag());
}

/* Its tasks are only envoys, which need next to nothing. */
static GPtrArray *srun_words(const Tf__Start *start, char *const *env)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    add(words, (const char *[]){"srun", "--overlap", "--overcommit", "--distribution=arbitrary",
                                "--gres=none", "--cpus-per-task=1", "--mem=0",
                                "--kill-on-bad-exit=1", "--export=ALL", NULL});
    g_ptr_array_add(words, srun_flag(start->suite, env));
    g_autofree char *nodes = list_nodes(start->member, false);
    g_ptr_array_add(words, g_strconcat("--nodelist=", nodes, NULL));
    g_ptr_array_add(words, g_strdup_printf("--ntasks=%zu", start->member->n_nodes));
    return words;
}

static GPtrArray *launcher_words(const Tf__Start *start, char *const *env)
{
    const Tf__Suite *suite = start->suite;
    bool spans_nodes = suite->needs->nodes > 1;
    if (suite->prefers_srun && origin_getenv("SLURM_JOB_ID") &&
        (spans_nodes || suite->n_mpiexec == 0))
        return srun_words(start, env);
    GPtrArray *words = mpiexec_words(suite);
    if (spans_nodes) {
        g_ptr_array_add(words, g_strdup(g_str_equal(suite->mpi, "openmpi") ? "--host" : "-hosts"));
        g_ptr_array_add(words, list_nodes(start->member, true));
    }
    return words;
}

/* Running */

typedef struct {
    Starters *all;
    char *job, *program, *step;
    Process *process;
    Door *door;
    Excerpt last_words;
    uv_timer_t timer;
} Starter;

struct Starters {
    uv_loop_t *loop;
    GPtrArray *running;
    bool closing;
};

Starters *starters_new(uv_loop_t *loop)
{
    Starters *starters = g_new(Starters, 1);
    *starters = (Starters){.loop = loop, .running = g_ptr_array_new()};
    return starters;
}

static void free_if_closed(Starters *starters)
{
    if (!starters->closing || starters->running->len > 0)
        return;
    g_ptr_array_unref(starters->running);
    g_free(starters);
}

static void on_output(void *data, const char *bytes, size_t length)
{
    if (data)
        excerpt_add(&((Starter *)data)->last_words, bytes, length);
}

static void on_closed(uv_handle_t *timer)
{
    Starter *starter = timer->data;
    excerpt_clear(&starter->last_words);
    g_free(starter->job);
    g_free(starter->program);
    g_free(starter->step);
    g_free(starter);
}

static void on_exited(void *data, const Exit *exit)
{
    Starter *starter = data;
    if (!starter)
        return;
    if (starter->door) {
        g_autofree char *how = exit_describe(exit), *said = excerpt_take(&starter->last_words);
        g_autofree char *words = text_printable(said, -1);
        g_autofree char *problem =
            g_strdup_printf("the MPI job did not start: %s %s%s%s", starter->program, how,
                            *words ? "\n" : "", words);
        door_give_up(starter->door, problem);
    }
    g_ptr_array_remove_fast(starter->all->running, starter);
    free_if_closed(starter->all);
    uv_close((uv_handle_t *)&starter->timer, on_closed);
}

static const ProcessEvents events = {.output = on_output, .exited = on_exited};

void starters_start(Starters *starters, const char *job, const Tf__Start *start, char *const *env,
                    Door *door)
{
    g_autoptr(GPtrArray) words = launcher_words(start, env);
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    add(words, (const char *[]){program, ENVOY_OPTION, job, NULL});
    g_ptr_array_add(words, NULL);
    g_auto(GStrv) own_env = guest_let_out(g_strdupv((char **)env));

    Starter *starter = g_new(Starter, 1);
    *starter = (Starter){.all = starters,
                         .job = g_strdup(job),
                         .program = g_strdup(words->pdata[0]),
                         .door = door,
                         .last_words = excerpt_for_tail(LAST_WORDS_BYTES)};
    uv_timer_init(starters->loop, &starter->timer);
    starter->timer.data = starter;
    g_ptr_array_add(starters->running, starter);
    Launch launch = {.argv = (const char *const *)words->pdata,
                     .env = (const char *const *)own_env,
                     .cwd = start->suite->cwd};
    starter->process = process_start(starters->loop, &launch, &events, starter);
}

void starters_forget_door(Starters *starters, const Door *door)
{
    for (guint i = 0; i < starters->running->len; i++) {
        Starter *starter = starters->running->pdata[i];
        if (starter->door == door) {
            starter->step = g_strdup(door_slurm_step(door));
            starter->door = NULL;
        }
    }
}

/* An srun that has to be killed would leave its step behind. */
static void stop(uv_timer_t *timer)
{
    const Starter *starter = timer->data;
    process_stop(starter->process);
    if (starter->step)
        process_start(
            timer->loop,
            &(Launch){.argv = (const char *[]){"scancel", "--signal=KILL", starter->step, NULL}},
            &events, NULL);
}

static void end_within(const Starters *starters, const char *job, uint64_t ms)
{
    for (guint i = 0; i < starters->running->len; i++) {
        Starter *starter = starters->running->pdata[i];
        if (g_str_has_prefix(starter->job, job))
            uv_timer_start(&starter->timer, stop, ms, 0);
    }
}

void starters_end(Starters *starters, const char *job)
{
    end_within(starters, job, END_GRACE_MS);
}

void starters_close(Starters *starters)
{
    end_within(starters, "", 0);
    starters->closing = true;
    free_if_closed(starters);
}
