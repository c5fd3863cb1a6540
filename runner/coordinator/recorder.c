#include "runner/coordinator/recorder.h"

#include "proto/util/awake.h"
#include "proto/util/limits.h"

#include <glib/gstdio.h>

/* SIGKILL may cost a tenth of a second of results, most of which the way here can take. */
enum { FLUSH_DELAY_MS = 20, SYNC_PERIOD_MS = 5000, BULLETIN_PERIOD_MS = 2000 };

typedef struct {
    uv_work_t work;
    Recorder *recorder;
    bool (*function)(const Recorder *recorder, GError **error);
    bool due, running;
    GError *error;
} Chore;

struct Recorder {
    uv_loop_t *loop;
    Run *run;
    JournalWriter *journal;
    int64_t clock_offset_ms;
    uv_timer_t timer;
    Chore flush, sync, post;
    uint64_t synced_ms, posted_ms;
    char *bulletin_path, *bulletin; /* The text is NULL to take the file away. */
    bool closing;
    GError *error;
};

static void on_timer(uv_timer_t *timer);

static void wake_in(Recorder *recorder, uint64_t ms)
{
    uv_timer_start(&recorder->timer, on_timer, recorder->closing ? 0 : ms, 0);
}

static void keep_first_error(Recorder *recorder, GError *error)
{
    if (recorder->error)
        g_clear_error(&error);
    else
        recorder->error = error;
}

static bool flush(const Recorder *recorder, GError **error)
{
    return journal_writer_flush(recorder->journal, error);
}

static bool sync_journal(const Recorder *recorder, GError **error)
{
    return journal_writer_sync(recorder->journal, error);
}

static bool post(const Recorder *recorder, G_GNUC_UNUSED GError **error)
{
    return recorder->bulletin
               ? g_file_set_contents(recorder->bulletin_path, recorder->bulletin, -1, NULL)
               : g_unlink(recorder->bulletin_path) == 0;
}

static void do_chore(uv_work_t *work)
{
    Chore *chore = work->data;
    chore->function(chore->recorder, &chore->error);
}

static void after_chore(uv_work_t *work, int status G_GNUC_UNUSED)
{
    Chore *chore = work->data;
    Recorder *recorder = chore->recorder;
    chore->running = false;
    keep_first_error(recorder, g_steal_pointer(&chore->error));
    recorder->sync.due |= chore == &recorder->flush;
    wake_in(recorder, FLUSH_DELAY_MS);
}

static void start_chore(Chore *chore)
{
    chore->due = false;
    chore->running = true;
    chore->work.data = chore;
    uv_queue_work(chore->recorder->loop, &chore->work, do_chore, after_chore);
}

static void on_timer(uv_timer_t *timer)
{
    Recorder *recorder = timer->data;
    uint64_t now_ms = uv_now(recorder->loop);
    uint64_t sync_ms = recorder->closing ? now_ms : recorder->synced_ms + SYNC_PERIOD_MS;
    if (recorder->flush.due && !recorder->flush.running)
        start_chore(&recorder->flush);
    if (!recorder->sync.due || recorder->sync.running)
        return;
    if (now_ms < sync_ms) {
        wake_in(recorder, sync_ms - now_ms);
    } else {
        recorder->synced_ms = now_ms;
        start_chore(&recorder->sync);
    }
}

Recorder *recorder_new(uv_loop_t *loop, Run *run, JournalWriter *journal, int64_t age_ms)
{
    Recorder *recorder = g_new(Recorder, 1);
    *recorder = (Recorder){
        .loop = loop,
        .run = run,
        .journal = journal,
        .clock_offset_ms = (run->elapsed_us + 999) / 1000 + age_ms - awake_ms(),
        .flush = {.recorder = recorder, .function = flush},
        .sync = {.recorder = recorder, .function = sync_journal},
        .post = {.recorder = recorder, .function = post},
        .posted_ms = uv_now(loop),
        .bulletin_path = g_build_filename(run->folder, BULLETIN_FILE_NAME, NULL),
    };
    uv_timer_init(loop, &recorder->timer);
    recorder->timer.data = recorder;
    return recorder;
}

Run *recorder_run(const Recorder *recorder)
{
    return recorder->run;
}

int64_t recorder_now_ms(const Recorder *recorder)
{
    return awake_ms() + recorder->clock_offset_ms;
}

static void add_to_journal(const Recorder *recorder, const Tf__Record *record)
{
    static char note[] = "[testfan dropped this output, because the journal was stalled]\n";
    if (record->kind_case != TF__RECORD__KIND_ATTEMPT ||
        record->attempt->output.len < sizeof note ||
        journal_writer_backlog(recorder->journal) <= LIMIT_BACKLOG_OUTPUT_BYTES) {
        journal_writer_add(recorder->journal, record);
        return;
    }
    Tf__Attempt attempt = *record->attempt;
    attempt.output = (ProtobufCBinaryData){sizeof note - 1, (uint8_t *)note};
    journal_writer_add(recorder->journal, RECORD(ATTEMPT, attempt, &attempt));
}

void recorder_add(Recorder *recorder, const Tf__Record *record)
{
    GError *error = NULL;
    if (!run_apply(recorder->run, record, (JournalPlace){0}, &error)) {
        keep_first_error(recorder, error);
    } else if (recorder->journal) {
        add_to_journal(recorder, record);
        if (!recorder->flush.due)
            wake_in(recorder, FLUSH_DELAY_MS);
        recorder->flush.due = true;
    }
}

bool recorder_wants_bulletin(const Recorder *recorder)
{
    return recorder->journal && !recorder->post.running &&
           uv_now(recorder->loop) >= recorder->posted_ms + BULLETIN_PERIOD_MS;
}

void recorder_post_bulletin(Recorder *recorder, char *text)
{
    g_free(recorder->bulletin);
    recorder->bulletin = text;
    recorder->posted_ms = uv_now(recorder->loop);
    start_chore(&recorder->post);
}

bool recorder_is_behind(const Recorder *recorder)
{
    return recorder->journal && journal_writer_backlog(recorder->journal) > LIMIT_BACKLOG_BYTES;
}

bool recorder_has_failed(const Recorder *recorder)
{
    return recorder->error != NULL;
}

static bool is_pending(const Chore *chore)
{
    return chore->due || chore->running;
}

static void on_closed(uv_handle_t *timer)
{
    Recorder *recorder = timer->data;
    g_free(recorder->bulletin_path);
    g_free(recorder);
}

bool recorder_close(Recorder *recorder, GError **error)
{
    recorder->closing = true;
    wake_in(recorder, 0);
    while (recorder->post.running)
        uv_run(recorder->loop, UV_RUN_ONCE);
    if (recorder->journal)
        recorder_post_bulletin(recorder, NULL);
    while (is_pending(&recorder->flush) || is_pending(&recorder->sync) || recorder->post.running)
        uv_run(recorder->loop, UV_RUN_ONCE);

    bool kept = !recorder->error;
    if (!kept)
        g_propagate_error(error, recorder->error);
    uv_close((uv_handle_t *)&recorder->timer, on_closed);
    return kept;
}
