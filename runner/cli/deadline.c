#include "runner/cli/deadline.h"

#include "proto/transport/uplink.h"
#include "proto/util/awake.h"
#include "worker/process/capture.h"
#include "worker/process/environment.h"
#include "worker/process/origin.h"

#include <string.h>

enum {
    SQUEUE_LIMIT_MS = 20 * 1000,
    /* A limit can be changed, and a busy controller may give no answer. */
    ASK_AGAIN_MS = 10 * 60 * 1000,
    /* Time to write the reports: a tenth of what the job had left, within these bounds. */
    MIN_MARGIN_MS = 3 * 1000,
    MAX_MARGIN_MS = 60 * 1000,
};
#define NEVER INT64_MAX

struct Deadline {
    Ranks *ranks;
    uv_timer_t own, slurm;
    uv_work_t query;
    const char *job;
    int64_t end_ms; /* On the monotonic clock, as last heard. The query writes it. */
    int64_t margin_ms;
    int64_t own_end_ms; /* On the clock of awake.h. */
    bool is_asking, closed;
    int users; /* Open handles, and the query while it runs. */
};

static int64_t now_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

int64_t deadline_parse_slurm_time(const char *text)
{
    static const int64_t unit_s[] = {1, 60, 3600, 86400};
    g_autofree char *copy = g_strstrip(g_strdup(text));
    g_auto(GStrv) parts = g_strsplit_set(copy, "-:", -1);
    guint count = g_strv_length(parts);
    if (count < 2 || count > G_N_ELEMENTS(unit_s))
        return -1;
    int64_t seconds = 0;
    for (guint i = 0; i < count; i++) {
        gint64 part;
        if (!g_ascii_string_to_signed(parts[count - 1 - i], 10, 0, 100000, &part, NULL))
            return -1;
        seconds += part * unit_s[i];
    }
    return seconds * 1000;
}

/* The lines of its answer; none if it failed. */
static char **squeue(const Deadline *deadline, const char *format, const char *selection)
{
    /* A user's defaults, such as SQUEUE_PARTITION, would filter the job out. */
    g_auto(GStrv) env = environment_clean();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "SQUEUE_"))
            env = g_environ_unsetenv(env, *name);

    const char *argv[] = {"squeue", "--noheader", "--all", "--format", format, selection, NULL};
    int64_t limit_ms = deadline->margin_ms ? deadline->margin_ms / 3 : SQUEUE_LIMIT_MS;
    g_autoptr(Capture) capture = capture_run(
        &(Launch){.argv = argv, .env = (const char *const *)env}, (uint64_t)limit_ms, NULL);
    bool answered = capture && capture_succeeded(capture, "squeue", NULL);
    return g_strsplit(answered ? g_strstrip(capture->out->str) : "", "\n", -1);
}

/* False if squeue did not tell. */
static bool find_job_end(const Deadline *deadline, int64_t *end_ms)
{
    g_autofree char *selection = g_strconcat("--jobs=", deadline->job, NULL);
    g_auto(GStrv) lines = squeue(deadline, "%A %L", selection);
    /* The id of an array's last task is that of the whole array, which gives many lines. */
    g_autofree char *own = g_strconcat(deadline->job, " ", NULL);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, own)) {
            int64_t left_ms = deadline_parse_slurm_time(*line + strlen(own));
            *end_ms = left_ms < 0 ? NEVER : now_ms() + left_ms;
            return true;
        }
    }
    return false;
}

/* Within a job, "srun --time" limits its step. */
static int64_t find_step_end(const Deadline *deadline)
{
    const char *step = origin_getenv("SLURM_STEP_ID");
    if (!step)
        return NEVER;
    const char *array = origin_getenv("SLURM_ARRAY_JOB_ID");
    const char *task = origin_getenv("SLURM_ARRAY_TASK_ID");
    g_autofree char *selection = array && task
                                     ? g_strdup_printf("--steps=%s_%s.%s", array, task, step)
                                     : g_strdup_printf("--steps=%s.%s", deadline->job, step);
    g_auto(GStrv) lines = squeue(deadline, "%l %M", selection);
    g_auto(GStrv) times = g_strsplit(g_strv_length(lines) == 1 ? lines[0] : "", " ", 2);
    if (g_strv_length(times) != 2)
        return NEVER;
    int64_t limit_ms = deadline_parse_slurm_time(times[0]);
    int64_t used_ms = deadline_parse_slurm_time(times[1]);
    return limit_ms < 0 || used_ms < 0 ? NEVER : now_ms() + limit_ms - used_ms;
}

/* squeue knows of a limit that was changed. Without an answer the last one stands. The variable,
 * which Slurm has set since 23.02, serves in a container that lacks squeue. */
static void ask_slurm(uv_work_t *query)
{
    Deadline *deadline = query->data;
    int64_t job_end_ms, end_unix_ms = (int64_t)origin_number("SLURM_JOB_END_TIME") * 1000;
    if (find_job_end(deadline, &job_end_ms)) {
        int64_t step_end_ms = find_step_end(deadline);
        deadline->end_ms = MIN(job_end_ms, step_end_ms);
    } else if (deadline->end_ms == NEVER && end_unix_ms > g_get_real_time() / 1000) {
        deadline->end_ms = now_ms() + end_unix_ms - g_get_real_time() / 1000;
    }
}

static void release(Deadline *deadline)
{
    if (--deadline->users == 0)
        g_free(deadline);
}

static void on_slurm_timer(uv_timer_t *timer);

static void heed_slurm(Deadline *deadline)
{
    int64_t left_ms = deadline->end_ms - now_ms();
    if (!deadline->margin_ms && deadline->end_ms != NEVER)
        deadline->margin_ms = CLAMP(left_ms / 10, MIN_MARGIN_MS, MAX_MARGIN_MS);
    if (left_ms <= deadline->margin_ms + 1000) /* Slurm counts in seconds. */
        ranks_interrupt(deadline->ranks, "Slurm's time limit was near");
    else
        uv_timer_start(&deadline->slurm, on_slurm_timer,
                       (uint64_t)MIN(left_ms - deadline->margin_ms, ASK_AGAIN_MS), 0);
}

static void after_query(uv_work_t *query, int status G_GNUC_UNUSED)
{
    Deadline *deadline = query->data;
    deadline->is_asking = false;
    if (!deadline->closed)
        heed_slurm(deadline);
    release(deadline);
}

static void on_slurm_timer(uv_timer_t *timer)
{
    Deadline *deadline = timer->data;
    deadline->users++;
    deadline->is_asking = true;
    uv_queue_work(timer->loop, &deadline->query, ask_slurm, after_query);
}

static void on_own_timer(uv_timer_t *timer)
{
    const Deadline *deadline = timer->data;
    int64_t left_ms = deadline->own_end_ms - awake_ms();
    if (left_ms > 0)
        uv_timer_start(timer, on_own_timer, (uint64_t)left_ms, 0);
    else
        ranks_interrupt(deadline->ranks, "--time-limit was reached");
}

Deadline *deadline_new(Ranks *ranks, uint64_t limit_ms)
{
    Deadline *deadline = g_new(Deadline, 1);
    *deadline = (Deadline){
        .ranks = ranks, .job = origin_getenv("SLURM_JOB_ID"), .end_ms = NEVER, .users = 2};
    uv_timer_init(ranks_loop(ranks), &deadline->own);
    uv_timer_init(ranks_loop(ranks), &deadline->slurm);
    deadline->own.data = deadline->slurm.data = deadline->query.data = deadline;
    const Tf__Step *step = uplink_step();
    deadline->own_end_ms = awake_ms() + (int64_t)limit_ms - (step ? step->spent_ms : 0);
    if (limit_ms)
        uv_timer_start(&deadline->own, on_own_timer, 0, 0);
    if (deadline->job)
        uv_timer_start(&deadline->slurm, on_slurm_timer, 0, 0);
    return deadline;
}

int64_t deadline_left_ms(Deadline *deadline)
{
    while (deadline->is_asking)
        ranks_turn(deadline->ranks);
    int64_t left_ms =
        uv_is_active((uv_handle_t *)&deadline->own) ? deadline->own_end_ms - awake_ms() : NEVER;
    if (deadline->end_ms != NEVER)
        left_ms = MIN(left_ms, deadline->end_ms - deadline->margin_ms - now_ms());
    return left_ms == NEVER ? -1 : MAX(left_ms, 0);
}

static void on_closed(uv_handle_t *timer)
{
    release(timer->data);
}

void deadline_close(Deadline *deadline)
{
    deadline->closed = true;
    uv_close((uv_handle_t *)&deadline->own, on_closed);
    uv_close((uv_handle_t *)&deadline->slurm, on_closed);
}
