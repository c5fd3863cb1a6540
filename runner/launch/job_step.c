#include "runner/launch/job_step.h"

#include "proto/transport/uplink.h"
#include "proto/util/awake.h"
#include "proto/util/console.h"
#include "proto/util/text.h"
#include "runner/launch/invocation.h"
#include "runner/launch/signals.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TICK_MS = 20,
    LONGEST_LINE_BYTES = 64 << 10,
    /* Hundreds of ranks may have to load their libraries from one file server. */
    START_LIMIT_MS = 10 * 60 * 1000,
    STOP_LIMIT_MS = 60 * 1000,  /* From a signal that we pass on. */
    LEAVE_LIMIT_MS = 15 * 1000, /* From the end of the command. */
    DEATH_LIMIT_MS = 4000,      /* From the death of a rank. */
    KILL_AFTER_MS = 10 * 1000,  /* From SIGTERM. */
};
#define NEVER INT64_MAX

typedef struct {
    JobStep *step;
    const Job *job;
    const Tf__Step *orders;
    const char *launcher;
    GPid pid;
    struct pollfd pipes[2]; /* Standard output and error. */
    GString *line;
    GRegex *srun_death;

    /* Times are on the clock of awake.h. */
    int64_t started_ms, heard_ms, patience_ms;
    int64_t term_at_ms, kill_at_ms;
    bool has_asked;
} StepWatch;

static void set_text(char **field, const char *text)
{
    if (!*field)
        *field = g_strdup(text);
}

static void end_within(StepWatch *watch, int64_t ms)
{
    watch->term_at_ms = MIN(watch->term_at_ms, awake_ms() + ms);
}

static void take_running(JobStep *step, const UplinkNews *news)
{
    /* A rank's last words may follow the death of another, but not its own. */
    if (step->first_to_die && !news->mark)
        return;
    void *task = GUINT_TO_POINTER(news->number);
    if (news->mark)
        g_hash_table_insert(step->running, task, underway_new(news->mark, news->text, news->node));
    else
        g_hash_table_remove(step->running, task);
}

/* It is the one signal that every launcher hands to its ranks, and does not kill them for. Rank 0
 * then tells the others, even one that the launcher can no longer reach. */
static void ask_to_stop(StepWatch *watch, int64_t limit_ms)
{
    if (watch->step->leader && !watch->has_asked)
        kill(watch->pid, SIGUSR1);
    watch->has_asked = true;
    end_within(watch, watch->step->leader ? limit_ms : 0);
}

static bool is_silent(const StepWatch *watch)
{
    return watch->step->leader && awake_ms() - watch->heard_ms >= watch->patience_ms;
}

static void take_death(StepWatch *watch, const char *node)
{
    if (watch->step->has_ended || watch->kill_at_ms != NEVER) /* It is no news, or our doing. */
        return;
    /* A rank that has given up on rank 0 is not the cause. */
    if (!is_silent(watch))
        set_text(&watch->step->first_to_die, node);
    ask_to_stop(watch, DEATH_LIMIT_MS);
}

/* Slurm may kill a rank's witness before that has spoken, but srun then tells. */
static void pass_line_on(StepWatch *watch)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(watch->srun_death, watch->line->str, 0, &match)) {
        g_autofree char *node = g_match_info_fetch(match, 1);
        take_death(watch, node);
    }
    console_printf("%s\n", watch->line->str);
}

static void take_news(StepWatch *watch, const UplinkNews *news)
{
    JobStep *step = watch->step;
    switch (news->kind) {
    case UPLINK_ALIVE:
        set_text(&step->leader, news->node);
        watch->heard_ms = awake_ms();
        watch->patience_ms = (int64_t)news->number;
        break;
    case UPLINK_FOLDER:
        set_text(&step->folder, news->text);
        break;
    case UPLINK_STOP:
        if (!watch->has_asked)
            set_text(&step->stop, news->text);
        break;
    case UPLINK_CUT:
        set_text(&step->cut, news->text);
        break;
    case UPLINK_END:
        step->has_ended = true;
        step->status = (int)news->number;
        end_within(watch, LEAVE_LIMIT_MS);
        break;
    case UPLINK_RUNNING:
        take_running(step, news);
        break;
    case UPLINK_DIED:
        take_death(watch, news->node);
        break;
    }
}

static void take_line(StepWatch *watch)
{
    UplinkNews news;
    g_auto(GStrv) parts = NULL;
    if (uplink_parse(watch->orders, watch->line->str, &news, &parts))
        take_news(watch, &news);
    else
        pass_line_on(watch);
    g_string_truncate(watch->line, 0);
}

static void take_errors(StepWatch *watch, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != '\n')
            g_string_append_c(watch->line, bytes[i]);
        if (bytes[i] == '\n' || watch->line->len == LONGEST_LINE_BYTES)
            take_line(watch);
    }
}

/* Returns whether there was anything to read. */
static bool listen_to(StepWatch *watch, int wait_ms)
{
    if (poll(watch->pipes, G_N_ELEMENTS(watch->pipes), wait_ms) <= 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(watch->pipes); i++) {
        struct pollfd *end = &watch->pipes[i];
        if (!end->revents)
            continue;
        char bytes[1 << 16];
        ssize_t length = read(end->fd, bytes, sizeof bytes);
        if (length <= 0) {
            close(end->fd);
            end->fd = -1;
        } else if (i == 0) {
            g_string_append_len(watch->step->output, bytes, length);
        } else {
            take_errors(watch, bytes, (size_t)length);
        }
    }
    return true;
}

static void pass_signal_on(StepWatch *watch)
{
    if (signals_are_impatient())
        end_within(watch, 0);
    if (signals_received())
        ask_to_stop(watch, STOP_LIMIT_MS);
}

/* Other ranks give up on rank 0 sooner than this, if there are any, and they can still act. */
static void check_silence(StepWatch *watch)
{
    int64_t limit_ms = watch->step->leader ? 2 * watch->patience_ms : START_LIMIT_MS;
    if (awake_ms() - watch->heard_ms < limit_ms || watch->term_at_ms != NEVER)
        return;
    if (job_state(watch->job) == JOB_SUSPENDED) { /* Under salloc, we are not. */
        watch->started_ms += awake_ms() - watch->heard_ms;
        watch->heard_ms = awake_ms();
        return;
    }
    while (listen_to(watch, 0))
        continue;
    if (awake_ms() - watch->heard_ms >= limit_ms)
        end_within(watch, 0);
}

static void enforce_end(StepWatch *watch)
{
    if (awake_ms() >= watch->kill_at_ms) {
        kill(watch->pid, SIGKILL);
    } else if (awake_ms() >= watch->term_at_ms && watch->kill_at_ms == NEVER) {
        kill(watch->pid, SIGTERM);
        watch->kill_at_ms = awake_ms() + KILL_AFTER_MS;
    }
}

static void explain(const StepWatch *watch, int wait_status)
{
    JobStep *step = watch->step;
    Exit exit = {.status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0,
                 .signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0};
    g_autofree char *how = exit_describe(&exit);
    if (step->first_to_die) {
        step->death = g_strdup_printf("the rank on %s died", step->first_to_die);
    } else if (is_silent(watch) && !step->has_ended) {
        step->death = g_strdup_printf("rank 0 on %s fell silent", step->leader);
        step->first_to_die = g_strdup(step->leader);
    } else if (!step->leader && awake_ms() - watch->heard_ms >= START_LIMIT_MS) {
        step->death = g_strdup_printf("the ranks had not started after %s",
                                      text_duration((int64_t)START_LIMIT_MS * 1000).text);
    } else if (step->cut) {
        step->death = g_strdup(step->cut);
    } else {
        step->death = g_strconcat(watch->launcher, " ", how, NULL);
    }
}

/* A terminal's Ctrl-C must reach us alone, and the step must not outlive us. */
static void detach(void *unused G_GNUC_UNUSED)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

JobStep *job_step_run(const Job *job, char **argv, const Tf__Step *orders, GError **error)
{
    g_autofree char *packed = uplink_pack(orders);
    g_auto(GStrv) env = g_environ_setenv(invocation_environment(), UPLINK_VARIABLE, packed, true);
    StepWatch watch = {.job = job,
                       .orders = orders,
                       .launcher = argv[0],
                       .pipes = {{.events = POLLIN}, {.events = POLLIN}},
                       .started_ms = awake_ms(),
                       .heard_ms = awake_ms(),
                       .term_at_ms = NEVER,
                       .kill_at_ms = NEVER};
    if (!g_spawn_async_with_pipes(NULL, argv, env, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                  detach, NULL, &watch.pid, NULL, &watch.pipes[0].fd,
                                  &watch.pipes[1].fd, error))
        return NULL;
    JobStep *step = watch.step = g_new0(JobStep, 1);
    step->output = g_string_new(NULL);
    step->running = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)underway_free);
    g_autoptr(GString) line = watch.line = g_string_new(NULL);
    g_autoptr(GRegex) srun_death G_GNUC_UNUSED = watch.srun_death = g_regex_new(
        "^srun: error: (?|([^ :]+): task \\d+: |Node failure on (\\S+))", G_REGEX_RAW, 0, NULL);

    int wait_status = 0;
    while (waitpid(watch.pid, &wait_status, WNOHANG) == 0) {
        listen_to(&watch, TICK_MS);
        pass_signal_on(&watch);
        check_silence(&watch);
        enforce_end(&watch);
    }
    while (listen_to(&watch, 0))
        continue;
    if (line->len > 0)
        take_line(&watch);
    for (size_t i = 0; i < G_N_ELEMENTS(watch.pipes); i++)
        if (watch.pipes[i].fd >= 0)
            close(watch.pipes[i].fd);

    if (!step->has_ended || step->cut)
        explain(&watch, wait_status);
    step->spent_ms = awake_ms() - watch.started_ms;
    return step;
}

void job_step_free(JobStep *step)
{
    g_string_free(step->output, true);
    g_hash_table_unref(step->running);
    g_free(step->leader);
    g_free(step->folder);
    g_free(step->stop);
    g_free(step->cut);
    g_free(step->death);
    g_free(step->first_to_die);
    g_free(step);
}
