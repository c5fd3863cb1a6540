#include "worker/check.h"

#include "proto/util/awake.h"
#include "proto/util/excerpt.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "worker/node/facts.h"
#include "worker/process/scratch.h"

#include <unistd.h>

enum {
    LAST_WORDS_BYTES = 400,
    /* A first import of PyTorch from a cold parallel file system can take minutes. */
    MIN_LIMIT_MS = 10 * 60 * 1000,
};

/* A probe is one adapter's test of one GPU, or of a rank that has none. */
typedef struct {
    Check *check;
    uint32_t gpu;
    char **argv, **env;
    int answer; /* The file that it writes to. */
    Excerpt last_words;
    Process *process; /* NULL once it is over. */
    bool forked;
} Probe;

struct Check {
    const Host *host;
    CheckDoneFn done;
    void *data;
    Tf__Ready *ready;
    GPtrArray *probes;
    guint running;
    uv_timer_t limit;
    int64_t due_ms;
    bool answered, timed_out, cancelled;
};

int64_t check_limit_ms(const Tf__Settings *settings)
{
    return (int64_t)MAX(settings->load_timeout_ms, MIN_LIMIT_MS);
}

static void free_probe(void *data)
{
    Probe *probe = data;
    g_strfreev(probe->argv);
    g_strfreev(probe->env);
    excerpt_clear(&probe->last_words);
    close(probe->answer);
    g_free(probe);
}

static void on_closed(uv_handle_t *limit)
{
    Check *check = limit->data;
    /* If no probe got as far as an answer, the fault is not the cards'. */
    if (!check->answered && check->ready->n_bad_gpus > 0)
        message_set(&check->ready->problem, check->ready->bad_gpus[0]->problem);
    check->done(check->cancelled ? NULL : check->ready, check->data);
    message_free(check->ready);
    g_ptr_array_unref(check->probes);
    g_free(check);
}

static void blame(const Probe *probe, const char *problem)
{
    Tf__Ready *ready = probe->check->ready;
    g_autofree char *capped = text_cap(problem, LIMIT_MESSAGE_BYTES);
    if (probe->check->host->setup->n_gpus == 0) {
        message_set(&ready->problem, capped);
        return;
    }
    Tf__Ready__BadGpu *bad = message_new(&tf__ready__bad_gpu__descriptor);
    bad->gpu = probe->gpu;
    message_set(&bad->problem, capped);
    MESSAGE_APPEND(ready, bad_gpus, bad);
}

static void blame_exit(const Probe *probe, Exit exit)
{
    exit.timed_out = probe->check->timed_out;
    g_autofree char *how = exit_describe(&exit);
    g_autofree char *line = excerpt_last_line(&probe->last_words);
    g_autofree char *problem = g_strdup_printf("the check %s%s%s", how, *line ? ": " : "", line);
    blame(probe, problem);
}

static Tf__Ready *read_answer(const Probe *probe)
{
    lseek(probe->answer, 0, SEEK_SET);
    g_autoptr(json_t) json = json_loadfd(probe->answer, 0, NULL);
    return json ? message_from_json(&tf__ready__descriptor, json, NULL) : NULL;
}

static void take_answer(const Probe *probe)
{
    g_autoptr(Tf__Ready) answer = read_answer(probe);
    if (!answer || *answer->problem)
        blame(probe, answer ? answer->problem : "the check gave no answer that can be read");
    probe->check->answered |= answer != NULL;
    Tf__Environment *all = probe->check->ready->environment;
    for (size_t i = 0; answer && answer->environment && i < answer->environment->n_facts; i++) {
        const Tf__Fact *fact = answer->environment->facts[i];
        if (!fact_find(all->facts, all->n_facts, fact->key))
            MESSAGE_APPEND(all, facts, message_copy(fact));
    }
}

static void on_output(void *data, const char *bytes, size_t length)
{
    excerpt_add(&((Probe *)data)->last_words, bytes, length);
}

static void launch(Probe *probe, Process *template);

static void on_exited(void *data, const Exit *exit)
{
    Probe *probe = data;
    Check *check = probe->check;
    probe->process = NULL;
    if (exit->problem && probe->forked && !check->cancelled && !check->timed_out) {
        launch(probe, NULL);
        return;
    }
    if (exit->status || exit->signal)
        blame_exit(probe, *exit);
    else
        take_answer(probe);
    if (--check->running == 0)
        uv_close((uv_handle_t *)&check->limit, on_closed);
}

static void launch(Probe *probe, Process *template)
{
    static const ProcessEvents events = {.output = on_output, .exited = on_exited};
    Launch how = {.argv = (const char *const *)probe->argv,
                  .env = (const char *const *)probe->env,
                  .cwd = probe->check->host->scratch,
                  .fds = &probe->answer,
                  .n_fds = 1,
                  .template = template};
    probe->forked = template != NULL;
    probe->process = process_start(probe->check->host->loop, &how, &events, probe);
}

static void start_probes(Check *check, Slots *slots, const Adapter *adapter, void *shared)
{
    g_auto(GStrv) argv = adapter->probe(shared);
    for (uint32_t gpu = 0; argv && gpu < MAX(check->host->setup->n_gpus, 1); gpu++) {
        Probe *probe = g_new(Probe, 1);
        *probe = (Probe){.check = check,
                         .gpu = gpu,
                         .argv = g_strdupv(argv),
                         .env = slots_ordinary_environment(slots, gpu),
                         .answer = scratch_nameless_file(),
                         .last_words = excerpt_for_tail(LAST_WORDS_BYTES)};
        g_ptr_array_add(check->probes, probe);
        check->running++;
        const char *const *env = (const char *const *)probe->env;
        launch(probe, adapter->probe_template ? adapter->probe_template(shared, env) : NULL);
    }
}

static void kill_probes(Check *check)
{
    for (guint i = 0; i < check->probes->len; i++) {
        Probe *probe = check->probes->pdata[i];
        if (probe->process)
            process_kill(probe->process);
    }
}

static void on_limit(uv_timer_t *limit)
{
    Check *check = limit->data;
    int64_t left_ms = check->due_ms - awake_ms();
    check->timed_out = left_ms <= 0;
    if (check->timed_out)
        kill_probes(check);
    else
        uv_timer_start(limit, on_limit, (uint64_t)left_ms, 0);
}

Check *check_start(const Host *host, Slots *slots, uint32_t probed, void *const *shared,
                   CheckDoneFn done, void *data)
{
    Check *check = g_new(Check, 1);
    *check = (Check){.host = host,
                     .done = done,
                     .data = data,
                     .ready = message_new(&tf__ready__descriptor),
                     .probes = g_ptr_array_new_with_free_func(free_probe)};
    uv_timer_init(host->loop, &check->limit);
    check->limit.data = check;
    for (size_t i = 0; i < N_ADAPTERS; i++)
        if (probed & 1U << i)
            start_probes(check, slots, adapters[i], shared[i]);
    check->ready->environment = facts_of_node(host->setup);

    int64_t limit_ms = check_limit_ms(host->setup->settings);
    check->due_ms = awake_ms() + limit_ms;
    if (check->running > 0)
        uv_timer_start(&check->limit, on_limit, (uint64_t)limit_ms, 0);
    else
        uv_close((uv_handle_t *)&check->limit, on_closed);
    return check;
}

void check_cancel(Check *check)
{
    check->cancelled = true;
    kill_probes(check);
}
