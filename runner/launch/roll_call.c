#include "runner/launch/roll_call.h"

#include "runner/launch/invocation.h"

enum { ANSWER_LIMIT_MS = 30 * 1000, AT_ONCE = 32 };

typedef struct {
    char **argv;
    bool answered;
} Call;

static void make_call(void *data, void *env)
{
    Call *call = data;
    Launch launch = {.argv = (const char *const *)call->argv, .env = env};
    g_autoptr(Capture) capture = capture_run(&launch, ANSWER_LIMIT_MS, NULL);
    call->answered = capture && capture_succeeded(capture, call->argv[0], NULL);
}

GPtrArray *roll_call(const Job *job, char *const *users_options, const char *program)
{
    g_auto(GStrv) env = invocation_environment();
    g_autofree Call *calls = g_new0(Call, job->nodes->len);
    GThreadPool *callers = g_thread_pool_new(make_call, env, AT_ONCE, false, NULL);
    for (guint i = 0; i < job->nodes->len; i++) {
        g_autoptr(GPtrArray) one = g_ptr_array_new();
        g_ptr_array_add(one, &g_array_index(job->nodes, JobNode, i));
        calls[i].argv =
            invocation_words(job, one, users_options, (const char *[]){program, "--version", NULL});
        g_thread_pool_push(callers, &calls[i], NULL);
    }
    g_thread_pool_free(callers, false, true);

    GPtrArray *present = g_ptr_array_new();
    for (guint i = 0; i < job->nodes->len; i++) {
        if (calls[i].answered)
            g_ptr_array_add(present, &g_array_index(job->nodes, JobNode, i));
        g_strfreev(calls[i].argv);
    }
    return present;
}
