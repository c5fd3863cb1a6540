#include "runner/launch/launch.h"

#include "proto/util/console.h"
#include "proto/util/error.h"
#include "proto/util/text.h"
#include "runner/launch/invocation.h"
#include "runner/launch/job_step.h"
#include "runner/launch/logbook.h"
#include "runner/launch/roll_call.h"
#include "runner/launch/signals.h"

enum {
    /* Finding a killer takes up to five steps, and a second may hide behind it. */
    MOST_FUTILE_STEPS = 8,
    /* Steps in which rank 0 never spoke: enough to find a node where MPI cannot start, and to try
     * without it. */
    MOST_MUTE_STEPS = 4,
    MOST_KILLERS = 20,
};

typedef struct {
    const Job *job;
    char **command; /* With the program's path first. */
    char *const *options;
    GPtrArray *nodes; /* Of JobNode: those of the next step. */
    Strikes *strikes;
    Logbook logbook;
    unsigned steps, futile_steps, mute_steps, killers;
    bool has_started; /* In some step, rank 0 spoke. */
    uint64_t settled;
    int64_t spent_ms;
} Launching;

void launch_result_clear(LaunchResult *result)
{
    if (result->output)
        g_string_free(result->output, true);
    g_free(result->interruption);
    g_free(result->folder);
}

static JobStep *run_step(Launching *launching, GError **error)
{
    g_autoptr(Tf__Step) orders = message_new(&tf__step__descriptor);
    g_autofree char *token = g_uuid_string_random();
    message_set(&orders->token, token);
    logbook_instruct(&launching->logbook, orders);
    orders->spent_ms = launching->spent_ms;
    strikes_instruct(launching->strikes, orders);

    g_auto(GStrv) argv = invocation_words(launching->job, launching->nodes, launching->options,
                                          (const char *const *)launching->command);
    g_autofree char *line = text_shell_command((const char *const *)argv);
    g_autofree char *printable = text_one_line(line);
    console_printf("testfan: %s\n", printable);

    JobStep *step = job_step_run(launching->job, argv, orders, error);
    if (!step)
        return NULL;
    launching->steps++;
    launching->has_started |= step->leader != NULL;
    launching->spent_ms += step->spent_ms;
    launching->mute_steps = step->leader ? 0 : launching->mute_steps + 1;
    if (!launching->logbook.folder)
        launching->logbook.folder = g_strdup(step->folder);
    return step;
}

static bool has(GPtrArray *nodes, const JobNode *node)
{
    return g_ptr_array_find(nodes, node, NULL);
}

/* A node that has gone is the cause, even if the first rank to die was one that talked to it. */
static const JobNode *find_scene(const Launching *launching, const JobStep *step,
                                 GPtrArray *present)
{
    for (guint i = 0; i < launching->nodes->len; i++)
        if (!has(present, launching->nodes->pdata[i]))
            return launching->nodes->pdata[i];
    if (launching->nodes->len == 1)
        return launching->nodes->pdata[0];
    return step->first_to_die ? job_node(launching->job, step->first_to_die) : NULL;
}

static void lay_blame(Launching *launching, const JobStep *step, const JobNode *scene)
{
    g_autoptr(GPtrArray) running = g_ptr_array_new();
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, step->running);
    for (void *underway; g_hash_table_iter_next(&iter, NULL, &underway);)
        if (!scene || job_node(launching->job, ((Underway *)underway)->node) == scene)
            g_ptr_array_add(running, underway);
    const Underway *killer =
        strikes_add_death(launching->strikes, scene ? scene->name : NULL, running);
    if (!killer)
        return;
    launching->killers++;
    launching->futile_steps = 0;
    logbook_note(&launching->logbook, TF__NOTICE__KIND__OTHER, killer->node,
                 "%s is left out, and fails: the step died again and again while it ran",
                 killer->name);
}

/* A node that kills steps is better than none. */
static void choose_nodes(Launching *launching, GPtrArray *present)
{
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < present->len; i++)
        if (!strikes_bar_node(launching->strikes, ((JobNode *)present->pdata[i])->name))
            g_ptr_array_add(chosen, present->pdata[i]);
    if (chosen->len == 0 && present->len > 0)
        g_ptr_array_add(chosen, present->pdata[0]);

    for (guint i = 0; i < launching->nodes->len; i++) {
        const JobNode *node = launching->nodes->pdata[i];
        if (has(chosen, node))
            continue;
        logbook_note(&launching->logbook, TF__NOTICE__KIND__DRAINED, node->name,
                     "node %s is left out: %s", node->name,
                     has(present, node) ? "the step died there again and again"
                                        : "it does not answer");
    }
    g_ptr_array_unref(launching->nodes);
    launching->nodes = chosen;
}

/* Returns why no step must follow this one, whatever its cause; or NULL. */
static char *find_reason_to_stop(const Launching *launching, const JobStep *step)
{
    if (signals_received())
        return g_strconcat("it got ", process_signal_name(signals_received()), NULL);
    if (step->stop)
        return g_strdup(step->stop);
    return job_state(launching->job) == JOB_OVER ? g_strdup("its job has ended") : NULL;
}

static char *find_reason_to_give_up(const Launching *launching, const char *cause)
{
    if (launching->nodes->len == 0)
        return g_strdup_printf("%s, and no node answers", cause);
    if (launching->killers >= MOST_KILLERS)
        return g_strdup_printf("%u tests have each killed several steps", launching->killers);
    if (launching->mute_steps >= MOST_MUTE_STEPS)
        return g_strdup_printf("the ranks do not start: %s", cause);
    if (launching->futile_steps >= MOST_FUTILE_STEPS)
        return g_strdup_printf("%u steps in a row finished no test, and in the last %s",
                               launching->futile_steps, cause);
    return NULL;
}

/* Prepares the next step, or else sets `reason`. */
static bool recover(Launching *launching, const JobStep *step, char **reason, GError **error)
{
    if ((*reason = find_reason_to_stop(launching, step)))
        return true;
    const char *cause = step->death;
    logbook_note(&launching->logbook, TF__NOTICE__KIND__RANK_LOST, step->first_to_die,
                 "step %u ended early, because %s", launching->steps, cause);
    g_autoptr(GPtrArray) present =
        roll_call(launching->job, launching->options, launching->command[0]);
    if ((*reason = find_reason_to_stop(launching, step)))
        return true;

    launching->futile_steps++;
    lay_blame(launching, step, find_scene(launching, step, present));
    choose_nodes(launching, present);
    uint64_t settled;
    if (!logbook_write(&launching->logbook, cause, &settled, error))
        return false;
    if (settled > launching->settled)
        launching->futile_steps = 0;
    launching->settled = MAX(settled, launching->settled);
    *reason = signals_received() ? find_reason_to_stop(launching, step)
                                 : find_reason_to_give_up(launching, cause);
    return true;
}

static bool run_steps(Launching *launching, LaunchResult *result, GError **error)
{
    while (!result->interruption) {
        g_autoptr(JobStep) step = run_step(launching, error);
        if (step && !step->death) {
            result->output = g_string_new_len(step->output->str, (gssize)step->output->len);
            result->status = step->status;
            return true;
        }
        if (!step || !recover(launching, step, &result->interruption, error))
            return false;
    }
    if (!launching->has_started && !signals_received())
        return fail(error, "%s", result->interruption);
    result->folder = g_strdup(launching->logbook.folder);
    return logbook_write(&launching->logbook, result->interruption, &launching->settled, error);
}

static bool refuse(char *const *command, GError **error)
{
    g_autofree char *plain = text_shell_command((const char *const *)command);
    return fail(
        error,
        "--launch works inside an allocation, such as that of salloc or sbatch, and there is "
        "none here. To use this machine alone, run: testfan %s",
        plain);
}

bool launch_run(char *const *command, char *const *options, LaunchResult *result, GError **error)
{
    g_autoptr(Job) job = job_find(error);
    if (!job || job->nodes->len == 0)
        return job && refuse(command, error);
    guint n_words = g_strv_length((char **)command);
    g_auto(GStrv) words = g_new0(char *, n_words + 2);
    if (!(words[0] = g_file_read_link("/proc/self/exe", error)))
        return false;
    for (guint i = 0; i < n_words; i++)
        words[i + 1] = g_strdup(command[i]);

    signals_catch();
    g_autoptr(Strikes) strikes = strikes_new();
    Launching launching = {.job = job,
                           .command = words,
                           .options = options,
                           .nodes = g_ptr_array_new(),
                           .strikes = strikes,
                           .logbook = logbook_new()};
    for (guint i = 0; i < job->nodes->len; i++)
        g_ptr_array_add(launching.nodes, &g_array_index(job->nodes, JobNode, i));
    bool ran = run_steps(&launching, result, error);
    g_ptr_array_unref(launching.nodes);
    logbook_clear(&launching.logbook);
    return ran;
}
