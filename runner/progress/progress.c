#include "runner/progress/progress.h"

#include "proto/transport/launcher.h"
#include "proto/util/console.h"
#include "proto/util/text.h"
#include "reports/shortcuts/words.h"
#include "reports/write/output/sink.h"
#include "runner/progress/bulletin.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    BAR_COLUMNS = 20,
    FAILURES_SHOWN = 1000, /* A broken build fails every test; the report has them all. */
    MESSAGE_BYTES = 200,
    /* Lines come ever more rarely, so that both a minute and a day make a readable log. */
    FIRST_LINE_MS = 10 * 1000,
    LONGEST_GAP_MS = 5 * 60 * 1000,
    LONG_TEST_MS = 5 * 1000,
};

struct Progress {
    ProgressStyle style;
    const Run *run;
    bool colour, bar_drawn;
    uint32_t failing, shown;
    int64_t started_ms, next_line_ms;
};

ProgressStyle progress_style(void)
{
    return sink_is_terminal(stderr) ? PROGRESS_BAR : PROGRESS_LINES;
}

Progress *progress_new(ProgressStyle style, const Run *run)
{
    Progress *progress = g_new(Progress, 1);
    *progress =
        (Progress){.style = style, .run = run, .colour = sink_has_colour(stderr), .started_ms = -1};
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        for (uint32_t i = 0; i < suite->n_tests; i++)
            progress->failing += suite->tests[i].final && suite->tests[i].fails;
    return progress;
}

static const char *erase_bar(Progress *progress)
{
    bool drawn = progress->bar_drawn;
    progress->bar_drawn = false;
    return drawn ? "\r\033[K" : "";
}

void progress_free(Progress *progress)
{
    if (progress && progress->bar_drawn)
        console_printf("%s", erase_bar(progress));
    g_free(progress);
}

void progress_say(Progress *progress, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = text_one_line(text);
    /* To EasyBuild, a line that ends in " failed!" names a suite. */
    const char *stop = progress->style == PROGRESS_COUNTS ? "." : "";
    console_printf("%stestfan: %s%s\n", erase_bar(progress), line, stop);
}

static void show_failure(Progress *progress, const Tf__Attempt *attempt, const char *name)
{
    g_autofree char *first_line = g_strndup(attempt->message, strcspn(attempt->message, "\n"));
    g_autofree char *message = text_cap(first_line, MESSAGE_BYTES);
    g_autofree char *text = g_strconcat(progress->run->suites[attempt->suite].name, "::", name,
                                        *message ? " - " : "", message, NULL);
    g_autofree char *line = text_one_line(text);
    g_autofree char *outcome = g_ascii_strup(outcome_name(attempt->outcome), -1);
    bool again = !attempt->final && attempt->phase != TF__PHASE__EXIT;
    const char *colour = again ? "\033[33m" : "\033[31m";
    console_printf("%s%s%s%s%s %s\n", erase_bar(progress), progress->colour ? colour : "", outcome,
                   again ? " (to be retried)" : "", progress->colour ? "\033[0m" : "", line);
}

/* Counts one more line about a test, and returns whether there is room for it. */
static bool may_show(Progress *progress)
{
    if (progress->style == PROGRESS_COUNTS || progress->style == PROGRESS_NONE)
        return false;
    if (++progress->shown == FAILURES_SHOWN + 1)
        progress_say(progress, "further failures are left to the report");
    return progress->shown <= FAILURES_SHOWN;
}

void progress_attempt(Progress *progress, const Tf__Attempt *attempt)
{
    const char *name = attempt->phase == TF__PHASE__LOAD ? LOAD_TEST_NAME : EXIT_TEST_NAME;
    bool fails = outcome_fails(attempt->outcome, attempt->strict);
    if (attempt->phase == TF__PHASE__TEST) {
        const RunTest *test = &progress->run->suites[attempt->suite].tests[attempt->test];
        name = test->name;
        progress->failing += attempt->final && test->fails;
    } else {
        progress->failing += attempt->final && fails;
    }

    if (fails && may_show(progress))
        show_failure(progress, attempt, name);
}

void progress_blame(Progress *progress, const Tf__Blame *blame)
{
    const RunSuite *suite = &progress->run->suites[blame->suite];
    const RunTest *test = &suite->tests[blame->test];
    progress->failing += test->fails;
    progress->failing -= run_attempt_replaced(test->decisive)->outcome != TF__OUTCOME__SKIPPED;
    g_autofree char *text = shortcuts_blame(test);
    if (may_show(progress))
        progress_say(progress, "%s::%s %s; it counts as %s", suite->name, test->name, text,
                     outcome_name(test->outcome));
}

static void describe(const Progress *progress, const SchedProgress *now, GString *out)
{
    g_string_append_printf(out, "%s/%s%s tests", text_count(now->tests_done).text,
                           text_count(now->tests_listed).text, now->suites_unlisted ? "+" : "");
    if (progress->failing)
        g_string_append_printf(out, ", %s failing", text_count(progress->failing).text);
    if (now->left_ms >= 0)
        g_string_append_printf(out, ", %s %s left",
                               run_has_timings(progress->run) ? "about" : "perhaps",
                               text_duration(MAX(now->left_ms / 1000, 1) * G_USEC_PER_SEC).text);
    g_string_append_printf(out, ", %u/%u suites, %u/%u slots busy", now->suites_done,
                           progress->run->n_suites, now->slots_busy, now->slots);
}

/* Returns the words for the test that has run longest, if that is long; or "". */
static char *describe_longest(const Progress *progress, const Sched *sched, int64_t now_ms)
{
    g_autoptr(GArray) busy = sched_busy(sched);
    const SchedBusy *first = busy->len > 0 ? &g_array_index(busy, SchedBusy, 0) : NULL;
    bool is_shown =
        first && now_ms - first->since_ms >= LONG_TEST_MS && progress->style != PROGRESS_COUNTS;
    g_autofree char *line = is_shown ? bulletin_line(progress->run, first, now_ms) : NULL;
    return g_strconcat(line ? "; longest: " : "", line, NULL);
}

static void draw_bar(Progress *progress, const SchedProgress *now, int64_t elapsed_ms,
                     const char *longest)
{
    int64_t filled =
        now->left_ms < 0 ? 0 : BAR_COLUMNS * elapsed_ms / (elapsed_ms + now->left_ms + 1);
    g_autoptr(GString) line = g_string_new("[");
    for (int column = 0; column < BAR_COLUMNS; column++)
        g_string_append_c(line, column < filled ? '=' : column == filled ? '>' : ' ');
    g_string_append(line, "] ");
    describe(progress, now, line);
    g_string_append(line, longest);

    /* A line that wraps cannot be erased. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    console_printf("\r%.*s\033[K", (window.ws_col ? window.ws_col : 80) - 1, line->str);
    progress->bar_drawn = true;
}

void progress_tick(Progress *progress, const Sched *sched, int64_t now_ms)
{
    if (progress->started_ms < 0) {
        progress->started_ms = now_ms;
        progress->next_line_ms = now_ms + FIRST_LINE_MS;
    }
    if (progress->style == PROGRESS_NONE ||
        (progress->style != PROGRESS_BAR && now_ms < progress->next_line_ms))
        return;

    int64_t elapsed_ms = now_ms - progress->started_ms;
    SchedProgress now = sched_progress(sched, now_ms);
    now.left_ms = sched_left_ms(sched, now_ms);
    g_autofree char *longest = describe_longest(progress, sched, now_ms);
    if (progress->style == PROGRESS_BAR) {
        draw_bar(progress, &now, elapsed_ms, longest);
        return;
    }
    progress->next_line_ms = now_ms + CLAMP(elapsed_ms / 2, FIRST_LINE_MS, LONGEST_GAP_MS);
    g_autoptr(GString) line = g_string_new(NULL);
    describe(progress, &now, line);
    progress_say(progress, "%s: %s%s", text_duration(now_ms * 1000).text, line->str, longest);
}
