#include "runner/progress/bulletin.h"

#include "proto/util/text.h"

enum { TESTS_NAMED = 5 };

char *bulletin_line(const Run *run, const SchedBusy *busy, int64_t now_ms)
{
    const RunTask *task = run_find_task(run, busy->task);
    if (!task)
        return NULL;
    const RunSuite *suite = &run->suites[busy->suite];
    const char *test = busy->test < suite->n_tests ? suite->tests[busy->test].name : LOAD_TEST_NAME;
    g_autofree char *what = task->purpose == TF__PURPOSE__WORK
                                ? g_strconcat(suite->name, "::", test, NULL)
                                : g_strconcat("a trial of ", suite->name, NULL);
    g_autofree char *line = g_strdup_printf("%s on %s, for %s", what, task->node,
                                            text_duration((now_ms - busy->since_ms) * 1000).text);
    return text_one_line(line);
}

char *bulletin_text(const Run *run, const Sched *sched, int64_t now_ms)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GINT64_FORMAT " %" G_GINT64_FORMAT, now_ms,
                    sched_left_ms(sched, now_ms));
    g_autoptr(GArray) busy = sched_busy(sched);
    for (guint i = 0; i < MIN(busy->len, TESTS_NAMED); i++) {
        g_autofree char *line = bulletin_line(run, &g_array_index(busy, SchedBusy, i), now_ms);
        if (line)
            g_string_append_printf(text, "\n%s", line);
    }
    return g_string_free(text, FALSE);
}
