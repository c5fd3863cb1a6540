#include "runner/deadline.h"

#include "worker/capture.h"

#include <stdlib.h>
#include <string.h>

enum {
    SQUEUE_LIMIT_MS = 20 * 1000,
    /* Time to write the reports: a tenth of what the job had left, within these bounds. */
    MIN_MARGIN_MS = 3 * 1000,
    MAX_MARGIN_MS = 60 * 1000,
};

struct Deadline {
    Team *team;
    uv_timer_t own, slurm;
    uv_work_t query;
    char *job;
    int64_t left_ms; /* The query's answer; negative if there is none. */
    int64_t margin_ms;
    bool closed;
    int users; /* Open handles, and the query while it runs. */
};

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

/* squeue knows of a limit that was extended. The variable, which Slurm has set since 23.02, serves
 * in a container that lacks squeue. */
static void ask_slurm(uv_work_t *query)
{
    Deadline *deadline = query->data;
    const char *argv[] = {"squeue", "--noheader", "--format=%A %L", "--jobs", deadline->job, NULL};
    g_autoptr(Capture) capture = capture_run(&(Launch){.argv = argv}, SQUEUE_LIMIT_MS, NULL);
    const char *end_time = g_getenv("SLURM_JOB_END_TIME");
    deadline->left_ms = -1;
    if (capture && capture_succeeded(capture, "squeue", NULL)) {
        /* The id of an array's last task is that of the whole array, which gives many lines. */
        g_autofree char *own = g_strconcat(deadline->job, " ", NULL);
        g_auto(GStrv) lines = g_strsplit(capture->out->str, "\n", -1);
        for (char **line = lines; *line; line++)
            if (g_str_has_prefix(*line, own))
                deadline->left_ms = deadline_parse_slurm_time(*line + strlen(own));
    } else if (end_time) {
        deadline->left_ms = strtoll(end_time, NULL, 10) * 1000 - g_get_real_time() / 1000;
    }
}

static void release(Deadline *deadline)
{
    if (--deadline->users > 0)
        return;
    g_free(deadline->job);
    g_free(deadline);
}

static void on_slurm_timer(uv_timer_t *timer);

static void heed_slurm(Deadline *deadline)
{
    if (!deadline->margin_ms)
        deadline->margin_ms = CLAMP(deadline->left_ms / 10, MIN_MARGIN_MS, MAX_MARGIN_MS);
    if (deadline->left_ms <= deadline->margin_ms + 1000) /* Slurm counts in seconds. */
        team_interrupt(deadline->team, "Slurm's time limit was near");
    else
        uv_timer_start(&deadline->slurm, on_slurm_timer,
                       (uint64_t)(deadline->left_ms - deadline->margin_ms), 0);
}

static void after_query(uv_work_t *query, int status G_GNUC_UNUSED)
{
    Deadline *deadline = query->data;
    if (!deadline->closed && deadline->left_ms >= 0)
        heed_slurm(deadline);
    release(deadline);
}

static void on_slurm_timer(uv_timer_t *timer)
{
    Deadline *deadline = timer->data;
    deadline->users++;
    uv_queue_work(timer->loop, &deadline->query, ask_slurm, after_query);
}

static void on_own_timer(uv_timer_t *timer)
{
    const Deadline *deadline = timer->data;
    team_interrupt(deadline->team, "--time-limit was reached");
}

Deadline *deadline_new(Team *team, uint64_t limit_ms)
{
    Deadline *deadline = g_new(Deadline, 1);
    *deadline = (Deadline){.team = team, .job = g_strdup(g_getenv("SLURM_JOB_ID")), .users = 2};
    uv_timer_init(team_loop(team), &deadline->own);
    uv_timer_init(team_loop(team), &deadline->slurm);
    deadline->own.data = deadline->slurm.data = deadline->query.data = deadline;
    if (limit_ms)
        uv_timer_start(&deadline->own, on_own_timer, limit_ms, 0);
    if (deadline->job)
        uv_timer_start(&deadline->slurm, on_slurm_timer, 0, 0);
    return deadline;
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
