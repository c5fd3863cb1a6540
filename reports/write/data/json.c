/* The report for programs. docs/reference/reports.md lists its keys, none of which may change its
 * meaning. */
#include "reports/write/data/data.h"

#include "reports/analysis/conclusion.h"
#include "reports/analysis/devices.h"
#include "reports/analysis/findings.h"
#include "reports/analysis/usage.h"
#include "reports/causes/causes.h"
#include "reports/shortcuts/shortcuts.h"
#include "reports/shortcuts/words.h"
#include "reports/write/diff/diff.h"
#include "reports/write/output/json_stream.h"

enum { JSON_FORMAT = 1 };

static void write_strings(JsonStream *json, const char *key, char *const *strings, size_t count)
{
    json_stream_open_flat(json, key, '[');
    for (size_t i = 0; i < count; i++)
        json_stream_string(json, NULL, strings[i]);
    json_stream_close(json, ']');
}

static void write_totals(JsonStream *json, const Run *run, const Totals *totals)
{
    json_stream_open_flat(json, "totals", '{');
    json_stream_integer(json, "tests", totals->tests);
    for (int i = TF__OUTCOME__PASSED; i < TF__OUTCOME__UNKNOWN; i++)
        json_stream_integer(json, outcome_name((Tf__Outcome)i), totals->of[i]);
    json_stream_integer(json, "not_run", totals->of[TF__OUTCOME__NOT_RUN]);
    json_stream_integer(json, "flaky", totals->flaky);
    if (!run->knows.tests || totals->of[TF__OUTCOME__UNKNOWN] > 0)
        json_stream_integer(json, "unknown", totals->of[TF__OUTCOME__UNKNOWN]);
    json_stream_close(json, '}');
}

static void write_shortcuts(JsonStream *json, uint32_t set)
{
    g_autoptr(GPtrArray) names = shortcuts_names(set);
    write_strings(json, "shortcuts", (char **)names->pdata, names->len);
}

static void write_attempt_members(JsonStream *json, const RunAttempt *attempt)
{
    json_stream_string(json, "outcome", outcome_name(attempt->outcome));
    json_stream_seconds(json, "seconds", attempt->duration_us);
    json_stream_string(json, "message", attempt->message);

    const RunTask *task = attempt->task;
    json_stream_string(json, "node", task ? task->node : NULL);
    if (task)
        json_stream_integer(json, "rank", task->rank);
    else
        json_stream_value(json, "rank", NULL);
    write_strings(json, "gpus", task ? (char **)task->gpus : NULL,
                  task ? g_strv_length((char **)task->gpus) : 0);
    if (*attempt->device)
        json_stream_string(json, "device", attempt->device);
    if (attempt->gpus_wanted > 0)
        json_stream_integer(json, "gpus_wanted", attempt->gpus_wanted);
    if (attempt->lacked_memory)
        json_stream_boolean(json, "lacked_memory", true);
    if (attempt->shortcuts)
        write_shortcuts(json, attempt->shortcuts);
    if (attempt->source > 0)
        json_stream_integer(json, "rerun", attempt->source);
}

static void write_attempts(JsonStream *json, const char *key, const RunAttempt *last)
{
    g_autoptr(GPtrArray) attempts = run_attempts(last);
    json_stream_open(json, key, '[');
    for (guint i = 0; i < attempts->len; i++) {
        json_stream_open(json, NULL, '{');
        write_attempt_members(json, attempts->pdata[i]);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_blame(JsonStream *json, const RunTest *test)
{
    g_autoptr(GPtrArray) names = shortcuts_names(run_test_blames(test));
    char **culprits = (char **)test->trials->culprits;
    json_stream_string(json, "blamed", names->len ? names->pdata[0] : NULL);
    if (*culprits)
        write_strings(json, "culprits", culprits, g_strv_length(culprits));
}

static void write_test(JsonStream *json, const RunTest *test)
{
    static const RunAttempt untried = {.message = "", .device = ""};
    json_stream_open_flat(json, NULL, '{');
    json_stream_string(json, "name", test->name);
    write_attempt_members(json, test->decisive ? test->decisive : &untried);
    json_stream_integer(json, "attempts", test->attempts);
    json_stream_boolean(json, "flaky", test->flaky);
    if (test->outcome == TF__OUTCOME__XPASSED)
        json_stream_boolean(json, "strict", test->fails);
    if (test->passed_on_rerun)
        json_stream_boolean(json, "passed_on_rerun", true);
    if (test->known) {
        json_stream_boolean(json, "known", true);
        json_stream_string(json, "known_reason", test->known->reason);
    }
    if (test->last && test->last->previous)
        write_attempts(json, "history", test->last);
    if (test->trials && test->trials->last)
        write_attempts(json, "trials", test->trials->last);
    if (run_test_blames(test))
        write_blame(json, test);
    if (shortcuts_unconfirmed(test))
        json_stream_boolean(json, "unconfirmed", true);
    json_stream_close(json, '}');
}

static void write_suite(JsonStream *json, const Run *run, const RunSuite *suite)
{
    static const char *const states[] = {[SUITE_PENDING] = "unfinished",
                                         [SUITE_COUNTED] = "counted",
                                         [SUITE_UNLOADED] = "unloaded",
                                         [SUITE_GIVEN_UP] = "given_up"};
    json_stream_open(json, NULL, '{');
    json_stream_string(json, "name", suite->name);
    const Tf__Needs *needs = suite->spec->needs;
    if (*needs->node)
        json_stream_string(json, "node", needs->node);
    if (*needs->gpu)
        json_stream_string(json, "gpu", needs->gpu);
    if (needs->ranks) {
        json_stream_integer(json, "ranks", needs->ranks);
        json_stream_integer(json, "nodes", MAX(needs->nodes, 1));
    }
    json_stream_string(json, "verdict", verdict_name(suite->judgement.verdict));
    json_stream_string(json, "reason_kind", verdict_reason_name(suite->judgement.reason));
    json_stream_string(json, "state", states[suite->state]);
    json_stream_string(json, "reason", suite->reason);
    if (suite->passed_on_rerun)
        json_stream_boolean(json, "passed_on_rerun", true);
    json_stream_seconds(json, "seconds", suite->test_us);
    json_stream_seconds(json, "load_seconds", suite->load_us);
    if (suite->peak_bytes)
        json_stream_integer(json, "peak_memory", (int64_t)suite->peak_bytes);
    else
        json_stream_value(json, "peak_memory", NULL);
    write_totals(json, run, &suite->totals);
    json_stream_open(json, "tests", '[');
    for (uint32_t i = 0; i < suite->n_tests; i++)
        write_test(json, &suite->tests[i]);
    json_stream_close(json, ']');
    json_stream_close(json, '}');
}

static void write_about(JsonStream *json, const Run *run)
{
    const Tf__Plan *plan = run->plan;
    json_stream_open(json, "run", '{');
    json_stream_string(json, "id", plan->id);
    json_stream_string(json, "testfan", plan->testfan_version);
    json_stream_integer(json, "created", plan->created_unix_ms / 1000);
    json_stream_seconds(json, "seconds", run->elapsed_us);
    json_stream_boolean(json, "live", run->live);
    json_stream_integer(json, "sessions", run->sessions->len);
    json_stream_integer(json, "max_failed", plan->settings->max_failed);
    write_strings(json, "fail_on", plan->settings->fail_on, plan->settings->n_fail_on);
    json_stream_string(json, "parent", *plan->parent_path ? plan->parent_path : NULL);
    json_stream_integer(json, "reruns", run->n_reruns);
    write_strings(json, "imported_from", plan->imported_from, plan->n_imported_from);
    json_stream_close(json, '}');
}

static void write_mismatch(JsonStream *json, const Cause *cause)
{
    g_autofree char *differences = cause_differences(cause);
    if (!differences)
        return;
    json_stream_string(json, "differences", differences);
    json_stream_real(json, "absolute", cause->absolute);
    json_stream_real(json, "relative", cause->relative);
    json_stream_real(json, "absolute_tolerance", cause->absolute_tolerance);
    json_stream_real(json, "relative_tolerance", cause->relative_tolerance);
}

static void write_members(JsonStream *json, const Cause *cause)
{
    json_stream_open(json, "tests", '[');
    for (guint i = 0; i < cause->members->len; i++) {
        const CauseMember *member = &g_array_index(cause->members, CauseMember, i);
        json_stream_open(json, NULL, '{');
        json_stream_string(json, "suite", member->suite->name);
        json_stream_string(json, "name", member->test->name);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_causes(JsonStream *json, const char *key, const GPtrArray *causes,
                         bool with_members)
{
    json_stream_open(json, key, '[');
    for (guint i = 0; i < causes->len; i++) {
        const Cause *cause = causes->pdata[i];
        json_stream_open_flat(json, NULL, '{');
        json_stream_string(json, "message", cause->message);
        json_stream_integer(json, "count", cause->members->len);
        if (cause->shared)
            json_stream_string(json, "shared", cause->shared);
        write_mismatch(json, cause);
        if (with_members)
            write_members(json, cause);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_devices(JsonStream *json, const Run *run)
{
    g_autoptr(GArray) devices = devices_count(run);
    json_stream_open(json, "devices", '[');
    for (guint i = 0; i < devices->len; i++) {
        const DeviceTotals *device = &g_array_index(devices, DeviceTotals, i);
        json_stream_open_flat(json, NULL, '{');
        json_stream_string(json, "name", device->name);
        write_totals(json, run, &device->totals);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_findings(JsonStream *json, const Run *run)
{
    g_autoptr(GPtrArray) findings = findings_of(run);
    json_stream_open(json, "findings", '[');
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        json_stream_open_flat(json, NULL, '{');
        json_stream_string(json, "kind", finding->kind);
        json_stream_boolean(json, "warning", finding->warning);
        json_stream_string(json, "text", finding->text);
        write_strings(json, "items", (char **)finding->items->pdata, finding->items->len);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_notices(JsonStream *json, const Run *run)
{
    json_stream_open(json, "notices", '[');
    for (guint i = 0; i < run->notices->len; i++) {
        const Tf__Notice *notice = run->notices->pdata[i];
        const ProtobufCEnumValue *value =
            protobuf_c_enum_descriptor_get_value(&tf__notice__kind__descriptor, (int)notice->kind);
        g_autofree char *kind = g_ascii_strdown(value ? value->name : "other", -1);
        json_stream_open_flat(json, NULL, '{');
        json_stream_string(json, "kind", kind);
        json_stream_string(json, "text", notice->text);
        json_stream_string(json, "node", notice->node);
        json_stream_string(json, "gpu", notice->gpu);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_excluded(JsonStream *json, const Tf__Plan *plan)
{
    json_stream_open(json, "excluded", '[');
    for (size_t i = 0; i < plan->n_excluded; i++) {
        json_stream_open_flat(json, NULL, '{');
        json_stream_string(json, "suite", plan->excluded[i]->suite);
        json_stream_string(json, "reason", plan->excluded[i]->reason);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_environment(JsonStream *json, const Run *run)
{
    json_stream_open(json, "environment", '[');
    for (guint i = 0; i < run->environments->len; i++) {
        const Tf__Environment *environment = run->environments->pdata[i];
        json_stream_open(json, NULL, '{');
        json_stream_string(json, "node", environment->node);
        json_stream_open(json, "facts", '{');
        for (size_t j = 0; j < environment->n_facts; j++)
            json_stream_string(json, environment->facts[j]->key, environment->facts[j]->value);
        json_stream_close(json, '}');
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_usage(JsonStream *json, const Run *run)
{
    g_autoptr(Usage) usage = usage_new(run);
    if (!usage) {
        json_stream_value(json, "usage", NULL);
        return;
    }
    json_stream_open_flat(json, "usage", '{');
    json_stream_integer(json, "slots", (int64_t)usage->slots);
    json_stream_real(json, "busy", usage->busy);
    json_stream_real(json, "testing", usage->testing);
    json_stream_real(json, "loading", usage->loading);
    json_stream_string(json, "bound", usage->bound);
    json_stream_close(json, '}');
}

void json_write(const Run *run, const Sink *sink)
{
    JsonStream *json = &(JsonStream){.out = sink->out};
    g_autofree char *reason = conclusion_reason(run);
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    g_autoptr(GPtrArray) skips = causes_of_skips(run);
    json_stream_open(json, NULL, '{');
    json_stream_integer(json, "format", JSON_FORMAT);
    json_stream_string(json, "verdict", verdict_name(run->judgement.verdict));
    json_stream_string(json, "reason", reason);
    json_stream_string(json, "reason_kind", verdict_reason_name(run->judgement.reason));
    g_autoptr(GPtrArray) warnings = findings_kinds(run, FINDINGS_WARNINGS);
    write_strings(json, "warnings", (char **)warnings->pdata, warnings->len);
    write_totals(json, run, &run->totals);
    json_stream_integer(json, "failing", run->totals.failing);
    json_stream_integer(json, "known_failing", run->totals.known);
    write_about(json, run);
    write_causes(json, "causes", causes, true);
    write_causes(json, "skips", skips, false);
    if (run->comparison)
        diff_write_json(run->comparison, json, "baseline");
    write_devices(json, run);
    write_usage(json, run);
    write_findings(json, run);
    write_notices(json, run);
    write_excluded(json, run->plan);
    write_environment(json, run);
    json_stream_open(json, "suites", '[');
    for (uint32_t i = 0; i < run->n_suites; i++)
        write_suite(json, run, &run->suites[i]);
    json_stream_close(json, ']');
    json_stream_close(json, '}');
}
