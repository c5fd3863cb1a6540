#include "runner/launch/logbook.h"

#include "proto/util/console.h"
#include "proto/util/text.h"
#include "reports/reports.h"

Logbook logbook_new(void)
{
    return (Logbook){.notices = g_ptr_array_new_with_free_func(message_free)};
}

void logbook_clear(Logbook *logbook)
{
    g_free(logbook->folder);
    g_ptr_array_unref(logbook->notices);
}

void logbook_note(Logbook *logbook, Tf__Notice__Kind kind, const char *node, const char *format,
                  ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);

    Tf__Notice *notice = message_new(&tf__notice__descriptor);
    notice->kind = kind;
    g_autofree char *line = text_one_line(text), *name = text_one_line(node ? node : "");
    message_set(&notice->text, line);
    message_set(&notice->node, name);
    g_ptr_array_add(logbook->notices, notice);
    console_printf("testfan: %s\n", line);
}

void logbook_instruct(Logbook *logbook, Tf__Step *step)
{
    message_set(&step->folder, logbook->folder);
    logbook->handed_on = logbook->notices->len;
    for (guint i = 0; i < logbook->notices->len; i++)
        MESSAGE_APPEND(step, notices, message_copy(logbook->notices->pdata[i]));
}

static uint64_t count_settled(const Run *run)
{
    uint64_t count = 0;
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        for (uint32_t i = 0; i < suite->n_tests; i++)
            count += suite->tests[i].final;
    return count;
}

bool logbook_write(Logbook *logbook, const char *reason, uint64_t *settled, GError **error)
{
    *settled = 0;
    if (!logbook->folder)
        return true;
    g_autoptr(JournalWriter) journal =
        journal_writer_open(logbook->folder, JOURNAL_TAKE_OVER, error);
    if (!journal || journal_writer_is_empty(journal))
        return journal != NULL;
    g_autoptr(Run) run = run_load(logbook->folder, error);
    if (!run)
        return false;
    *settled = count_settled(run);
    if (run->complete)
        return true;

    for (guint i = logbook->handed_on; i < logbook->notices->len; i++)
        journal_writer_add(journal, RECORD(NOTICE, notice, logbook->notices->pdata[i]));
    g_ptr_array_set_size(logbook->notices, 0);
    logbook->handed_on = 0;
    Tf__Close close = TF__CLOSE__INIT;
    g_autofree char *text = close.reason = text_one_line(reason);
    close.closed_at_ms = run->elapsed_us / 1000;
    journal_writer_add(journal, RECORD(CLOSE, close, &close));
    return journal_writer_flush(journal, error) && journal_writer_sync(journal, error);
}
