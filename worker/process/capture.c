#include "worker/process/capture.h"

#include "proto/util/awake.h"
#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"

enum { LAST_WORDS_BYTES = 2000, CANCEL_POLL_MS = 50 };

static int cancelled;

typedef struct {
    Capture *capture;
    Process *process;
    uv_timer_t timer;
    uint64_t deadline_ms;
    bool flooded, timed_out;
} Capturing;

static void on_output(void *data, const char *bytes, size_t length)
{
    Capturing *capturing = data;
    capturing->flooded |= capturing->capture->out->len + length > LIMIT_RECORD_BYTES;
    if (capturing->flooded)
        process_kill(capturing->process);
    else
        g_string_append_len(capturing->capture->out, bytes, (gssize)length);
}

static void on_errors(void *data, const char *bytes, size_t length)
{
    excerpt_add(&((Capturing *)data)->capture->last_words, bytes, length);
}

static void on_exited(void *data, const Exit *exit)
{
    Capturing *capturing = data;
    capturing->capture->exit = *exit;
    capturing->capture->exit.problem = g_strdup(exit->problem);
    capturing->capture->exit.timed_out = capturing->timed_out;
    uv_close((uv_handle_t *)&capturing->timer, NULL);
}

static void on_tick(uv_timer_t *timer)
{
    Capturing *capturing = timer->data;
    capturing->timed_out = (uint64_t)awake_ms() >= capturing->deadline_ms;
    if (capturing->timed_out || g_atomic_int_get(&cancelled))
        process_kill(capturing->process);
}

Capture *capture_run(const Launch *launch, uint64_t limit_ms, GError **error)
{
    static const ProcessEvents events = {on_output, on_errors, on_exited};
    uv_loop_t loop;
    int status = g_atomic_int_get(&cancelled) ? UV_ECANCELED : uv_loop_init(&loop);
    if (status != 0) {
        fail(error, "cannot run %s: %s", launch->argv[0], uv_strerror(status));
        return NULL;
    }
    g_autoptr(Capture) capture = g_new0(Capture, 1);
    capture->out = g_string_new(NULL);
    capture->last_words = excerpt_for_tail(LAST_WORDS_BYTES);
    Capturing capturing = {.capture = capture,
                           .deadline_ms = limit_ms ? (uint64_t)awake_ms() + limit_ms : UINT64_MAX};
    uv_timer_init(&loop, &capturing.timer);
    capturing.timer.data = &capturing;
    uv_timer_start(&capturing.timer, on_tick, CANCEL_POLL_MS, CANCEL_POLL_MS);
    capturing.process = process_start(&loop, launch, &events, &capturing);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    if (!capture->last_words.text)
        excerpt_add(&capture->last_words, capture->out->str, capture->out->len);

    if (g_atomic_int_get(&cancelled))
        fail(error, "%s was interrupted", launch->argv[0]);
    else if (capture->exit.problem)
        fail(error, "%s", capture->exit.problem);
    else if (capturing.flooded)
        fail(error, "%s wrote more than %d MiB", launch->argv[0], LIMIT_RECORD_BYTES >> 20);
    else
        return g_steal_pointer(&capture);
    return NULL;
}

void capture_free(Capture *capture)
{
    if (!capture)
        return;
    g_string_free(capture->out, true);
    excerpt_clear(&capture->last_words);
    g_free((char *)capture->exit.problem);
    g_free(capture);
}

bool capture_succeeded(const Capture *capture, const char *what, GError **error)
{
    const Exit *exit = &capture->exit;
    if (!exit->status && !exit->signal && !exit->timed_out)
        return true;
    g_autoptr(GString) said = excerpt_text(&capture->last_words);
    g_autofree char *words = text_printable(said->str, (gssize)said->len);
    g_autofree char *how = exit_describe(exit);
    g_strstrip(words);
    return fail(error, "%s %s%s%s", what, how, *words ? ":\n" : "", words);
}

void capture_cancel_all(void)
{
    g_atomic_int_set(&cancelled, true);
}
