/* One test at length. */
#include "reports/write/table/table.h"

#include "proto/util/text.h"
#include "reports/analysis/phrase.h"
#include "reports/model/failures.h"
#include "reports/shortcuts/shortcuts.h"
#include "reports/shortcuts/words.h"

#include <string.h>

enum { PREDECESSORS_SHOWN = 5 };

static Style style_of(Tf__Outcome outcome, bool strict)
{
    if (outcome_fails(outcome, strict))
        return STYLE_BAD;
    return outcome_clears_failure(outcome, strict) ? STYLE_GOOD : STYLE_WARNING;
}

void detail_write_title(const RunSuite *suite, const RunTest *test, const Sink *sink)
{
    sink_span(sink, STYLE_BOLD, "%s::%s ", suite->name, test->name);
    sink_span(sink, style_of(test->outcome, test->fails), "%s", outcome_name(test->outcome));
    if (test->flaky)
        sink_span(sink, STYLE_WARNING, ", flaky");
    if (test->passed_on_rerun)
        sink_span(sink, STYLE_WARNING, ", only on a rerun");
    if (test->known)
        sink_span(sink, STYLE_WARNING, ", a known failure%s%s", *test->known->reason ? ": " : "",
                  test->known->reason);
    sink_end_line(sink);
}

static void write_block(const Sink *sink, const char *title, const char *text, size_t bytes)
{
    if (bytes == 0)
        return;
    sink_line(sink, STYLE_DIM, "  %s:", title);
    sink_block(sink, "    ", text, (gssize)bytes);
}

static void write_predecessors(const RunSuite *suite, const RunAttempt *attempt, const Sink *sink)
{
    g_autoptr(GPtrArray) before = run_predecessors(suite, attempt);
    if (before->len == 0) {
        sink_line(sink, STYLE_DIM, "  No test ran before it in its process.");
        return;
    }
    guint first = before->len - MIN(before->len, PREDECESSORS_SHOWN);
    sink_line(sink, STYLE_DIM,
              "  %s test%s ran before it in its process%s:", text_count(before->len).text,
              text_plural(before->len), first ? ", ending with" : "");
    for (guint i = first; i < before->len; i++)
        sink_line(sink, STYLE_PLAIN, "    %s", ((const RunTest *)before->pdata[i])->name);
}

static void write_attempt(const RunSuite *suite, const RunAttempt *attempt,
                          const Tf__Attempt *details, const Sink *sink)
{
    sink_span(sink, style_of(attempt->outcome, attempt->strict), "%s",
              outcome_name(attempt->outcome));
    if (attempt->duration_us > 0)
        sink_span(sink, STYLE_PLAIN, " after %s", text_duration(attempt->duration_us).text);
    if (attempt->task) {
        g_autofree char *place = phrase_place(attempt->task);
        sink_span(sink, STYLE_PLAIN, " on %s", place);
    }
    if (attempt->source > 0)
        sink_span(sink, STYLE_PLAIN, ", in rerun %u", attempt->source);
    sink_end_line(sink);

    g_autofree char *shortcuts = shortcuts_list(attempt->shortcuts);
    if (attempt->shortcuts)
        sink_line(sink, STYLE_DIM, "  Shortcuts: %s", shortcuts);
    write_block(sink, "Message", details->message, strlen(details->message));
    write_block(sink, "Traceback", details->traceback, strlen(details->traceback));
    write_block(sink, "Output", (const char *)details->output.data, details->output.len);
    if (attempt->task && attempt->task->purpose == TF__PURPOSE__WORK &&
        details->phase != TF__PHASE__LOAD && attempt->outcome != TF__OUTCOME__NOT_RUN)
        write_predecessors(suite, attempt, sink);
}

static void write_trials(const RunTest *test, const Sink *sink)
{
    g_autoptr(GPtrArray) trials = run_attempts(test->trials->last);
    sink_end_line(sink);
    sink_line(sink, STYLE_BOLD, "Trials:");
    for (guint i = 0; i < trials->len; i++) {
        const RunAttempt *trial = trials->pdata[i];
        g_autofree char *shortcuts = shortcuts_list(trial->shortcuts);
        g_autofree char *message = phrase_brief(trial->message);
        sink_span(sink, style_of(trial->outcome, trial->strict), "  %s",
                  outcome_name(trial->outcome));
        sink_line(sink, STYLE_PLAIN, " with %s%s%s", shortcuts, *message ? ": " : "", message);
    }
}

static void write_replay(const Run *run, const RunSuite *suite, const RunTest *test,
                         const RunAttempt *attempt, const Sink *sink)
{
    g_autofree char *folder = text_shell_word(run_source_folder(run, attempt));
    g_autofree char *suite_name = text_shell_word(suite->name);
    g_autofree char *test_name = text_shell_word(test->name);
    bool like_an_option = *suite->name == '-' || *test->name == '-';
    sink_line(sink, STYLE_BOLD, "To reproduce it with what ran before it:");
    sink_line(sink, STYLE_PLAIN, "  testfan replay %s%s %s %s", folder, like_an_option ? " --" : "",
              suite_name, test_name);
}

void detail_write(const Run *run, const RunSuite *suite, const RunTest *test, const Sink *sink)
{
    detail_write_title(suite, test, sink);
    g_autofree char *why_not_known = failures_why_not_known(run, test);
    if (why_not_known)
        sink_line(sink, STYLE_WARNING, "It is %s", why_not_known);
    g_autofree char *blame = shortcuts_blame(test);
    if (blame)
        sink_line(sink, STYLE_WARNING, "It %s.", blame);
    if (shortcuts_unconfirmed(test))
        sink_line(sink, STYLE_WARNING, "It was not confirmed without shortcuts.");
    g_autoptr(GPtrArray) attempts = run_attempts(test->last);
    g_autofree char *command = NULL;
    const RunAttempt *to_replay = test->decisive;
    for (guint i = 0; i < attempts->len; i++) {
        const RunAttempt *attempt = attempts->pdata[i];
        g_autoptr(Tf__Attempt) details = run_details(run, attempt);
        sink_end_line(sink);
        sink_span(sink, STYLE_BOLD, "Attempt %u of %u: ", i + 1, attempts->len);
        write_attempt(suite, attempt, details, sink);
        if (outcome_fails(attempt->outcome, attempt->strict))
            to_replay = attempt;
        if (*details->command) {
            g_free(command);
            command = g_strdup(details->command);
        }
    }
    if (test->trials && test->trials->last)
        write_trials(test, sink);

    bool listed = test < suite->tests + suite->n_listed;
    bool replayable = listed && to_replay && to_replay->task;
    if (command || replayable)
        sink_end_line(sink);
    if (command) {
        sink_line(sink, STYLE_BOLD, "To reproduce it alone:");
        sink_block(sink, "  ", command, -1);
    }
    if (replayable)
        write_replay(run, suite, test, to_replay, sink);
}
