#include "reports/analysis/phrase.h"

#include "proto/util/text.h"

#include <string.h>

enum { BRIEF_CHARACTERS = 160 };

char *phrase_totals(const Totals *totals)
{
    static const struct {
        Tf__Outcome outcome;
        const char *word;
    } order[] = {
        {TF__OUTCOME__PASSED, "passed"},       {TF__OUTCOME__FAILED, "failed"},
        {TF__OUTCOME__ERROR, "error"},         {TF__OUTCOME__CRASHED, "crashed"},
        {TF__OUTCOME__TIMED_OUT, "timed out"}, {TF__OUTCOME__SKIPPED, "skipped"},
        {TF__OUTCOME__XFAILED, "xfailed"},     {TF__OUTCOME__XPASSED, "xpassed"},
        {TF__OUTCOME__NOT_RUN, "not run"},     {TF__OUTCOME__UNKNOWN, "unknown"},
    };
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s test%s", text_count(totals->tests).text, text_plural(totals->tests));
    const char *separator = ": ";
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        uint32_t count = totals->of[order[i].outcome];
        if (count == 0)
            continue;
        g_string_append_printf(text, "%s%s %s", separator, text_count(count).text, order[i].word);
        if (order[i].outcome == TF__OUTCOME__ERROR)
            g_string_append(text, text_plural(count));
        if (order[i].outcome == TF__OUTCOME__PASSED && totals->flaky > 0)
            g_string_append_printf(text, " (%s flaky)", text_count(totals->flaky).text);
        separator = ", ";
    }
    return g_string_free(text, FALSE);
}

char *phrase_brief(const char *message)
{
    message += strspn(message, " \t\r\n");
    g_autofree char *line = text_printable(message, (gssize)strcspn(message, "\r\n"));
    if (g_utf8_strlen(line, -1) <= BRIEF_CHARACTERS)
        return g_strchomp(g_steal_pointer(&line));
    *g_utf8_offset_to_pointer(line, BRIEF_CHARACTERS - 3) = '\0';
    return g_strconcat(line, "...", NULL);
}

char *phrase_place(const RunTask *task)
{
    GString *text = g_string_new(task->node);
    g_string_append_printf(text, "%srank %u", *task->node ? ", " : "", task->rank);
    if (task->gpus[0]) {
        g_autofree char *gpus = g_strjoinv(",", (char **)task->gpus);
        g_string_append_printf(text, ", GPU%s %s", task->gpus[1] ? "s" : "", gpus);
    }
    return g_string_free(text, FALSE);
}

char *phrase_test(const RunSuite *suite, const RunTest *test)
{
    return g_strconcat(suite->name, "::", test->name, NULL);
}

char *phrase_list(const GPtrArray *words, guint at_most)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(words->len, at_most); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)words->pdata[i]);
    if (words->len > at_most)
        g_string_append_printf(text, " and %s more", text_count(words->len - at_most).text);
    return g_string_free(text, FALSE);
}
