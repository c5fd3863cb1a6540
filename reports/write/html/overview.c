/* The data that a run's page opens on; html/overview.js shows it. */
#include "reports/write/html/parts.h"

#include "proto/util/text.h"
#include "reports/analysis/conclusion.h"
#include "reports/analysis/devices.h"
#include "reports/analysis/findings.h"
#include "reports/analysis/phrase.h"
#include "reports/analysis/usage.h"
#include "reports/compare/compare.h"

enum { CAUSES_SHOWN = 200, EXAMPLES_SHOWN = 5, CHANGES_SHOWN = 300, ITEMS_SHOWN = 200 };

static json_t *line(const char *text)
{
    return html_text(text, HTML_LINE_BYTES);
}

static json_t *take_line(char *text)
{
    json_t *value = line(text);
    g_free(text);
    return value;
}

static json_t *totals_json(const Totals *totals)
{
    json_t *json = json_pack("{sI sI sI sI}", "tests", (json_int_t)totals->tests, "failing",
                             (json_int_t)totals->failing, "flaky", (json_int_t)totals->flaky,
                             "known", (json_int_t)totals->known);
    for (int i = 0; i < OUTCOME_COUNT; i++)
        if (totals->of[i])
            json_object_set_new(json, outcome_name((Tf__Outcome)i), json_integer(totals->of[i]));
    return json;
}

static json_t *mention(const HtmlRun *html, const char *suite_name, const char *name,
                       const char *remark)
{
    json_t *json = json_pack("{so so so}", "suite", line(suite_name), "name", line(name), "remark",
                             line(remark));
    const RunSuite *suite = run_find_suite(html->run, suite_name);
    const RunTest *test = suite ? run_find_test(html->run, suite, name) : NULL;
    if (test)
        json_object_set_new(json, "id", json_integer(html_test_id(html, suite, test)));
    return json;
}

static json_t *member_json(const HtmlRun *html, const RunSuite *suite, const RunTest *test)
{
    return json_pack("{so so sI}", "suite", line(suite->name), "name", line(test->name), "id",
                     (json_int_t)html_test_id(html, suite, test));
}

static json_t *cause_json(const HtmlRun *html, const Cause *cause, guint id)
{
    const CauseMember *members = (const void *)cause->members->data;
    json_t *examples = json_array();
    int suites = 0, known = 0;
    for (guint i = 0; i < cause->members->len; i++) {
        suites += i == 0 || members[i].suite != members[i - 1].suite;
        known += members[i].test->fails && members[i].test->known;
        if (i < EXAMPLES_SHOWN)
            json_array_append_new(examples, member_json(html, members[i].suite, members[i].test));
    }
    return json_pack("{si so so si si si so}", "id", id, "message", line(cause->message),
                     "differences", take_line(cause_remarks(cause)), "count", cause->members->len,
                     "suites", suites, "known", known, "examples", examples);
}

static json_t *causes_json(const HtmlRun *html, const GPtrArray *causes, guint first_id)
{
    json_t *rows = json_array();
    json_int_t tests = 0;
    for (guint i = 0; i < causes->len; i++) {
        const Cause *cause = causes->pdata[i];
        tests += cause->members->len;
        if (i < CAUSES_SHOWN)
            json_array_append_new(rows, cause_json(html, cause, first_id + i));
    }
    return json_pack("{si sI so}", "count", causes->len, "tests", tests, "rows", rows);
}

static json_t *change_list_json(const HtmlRun *html, const ChangeList *list)
{
    json_t *rows = json_array();
    g_autoptr(GPtrArray) sample = compare_sample(list, CHANGES_SHOWN);
    for (guint i = 0; i < sample->len; i++) {
        const Tf__Comparison__Change *change = sample->pdata[i];
        g_autofree char *remark = compare_remark(change);
        json_array_append_new(rows, mention(html, change->suite, change->name, remark));
    }
    return json_pack("{ss ss sb sI so}", "key", list->key, "title", list->title, "regression",
                     list->regression, "count", (json_int_t)list->count, "rows", rows);
}

/* With a baseline, the changes have this list. */
static json_t *flaky_json(const HtmlRun *html)
{
    const Run *run = html->run;
    json_t *rows = json_array();
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++)
            if (test->flaky && json_array_size(rows) < CHANGES_SHOWN) {
                g_autofree char *message = phrase_brief(causes_last_failure(test));
                json_array_append_new(rows, mention(html, suite->name, test->name, message));
            }
    return json_pack("{ss ss sI so}", "key", "flaky", "title", "Tests that passed only on a retry",
                     "count", (json_int_t)run->totals.flaky, "rows", rows);
}

static json_t *changes_json(const HtmlRun *html, const Tf__Comparison *comparison)
{
    json_t *lists = json_array(), *notes = json_array(), *facts = json_array();
    for (int i = 0; i < CHANGE_LISTS; i++) {
        ChangeList list = changes_list(comparison, i);
        if (list.count)
            json_array_append_new(lists, change_list_json(html, &list));
    }
    for (size_t i = 0; i < comparison->n_notes; i++)
        json_array_append_new(notes, line(comparison->notes[i]));
    for (size_t i = 0; i < comparison->n_environment; i++) {
        const Tf__Comparison__FactChange *fact = comparison->environment[i];
        json_array_append_new(facts,
                              json_pack("{so so so}", "key", line(fact->key), "old",
                                        line(fact->old_value), "new", line(fact->new_value)));
    }
    return json_pack("{so so so so so}", "old",
                     take_line(g_path_get_basename(comparison->old_path)), "summary",
                     take_line(compare_summary(comparison)), "lists", lists, "notes", notes,
                     "environment", facts);
}

static json_t *finding_json(bool warning, const char *text, const GPtrArray *items)
{
    json_t *lines = json_array();
    for (guint i = 0; i < MIN(items->len, ITEMS_SHOWN); i++)
        json_array_append_new(lines, line(items->pdata[i]));
    return json_pack("{sb so si so}", "warning", warning, "text", line(text), "count", items->len,
                     "items", lines);
}

static void add_note(json_t *findings, bool warning, const char *text, GPtrArray *items)
{
    if (items->len)
        json_array_append_new(findings, finding_json(warning, text, items));
    g_ptr_array_set_size(items, 0);
}

static json_t *findings_json(const Run *run)
{
    json_t *json = json_array();
    g_autoptr(GPtrArray) findings = findings_of(run);
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        json_array_append_new(json, finding_json(finding->warning, finding->text, finding->items));
    }

    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(g_free);
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        if (run_suite_uncounted(suite)) {
            g_autofree char *reason = phrase_brief(suite->reason);
            g_ptr_array_add(items, g_strdup_printf("%s: %s", suite->name, reason));
        }
    add_note(json, true, "Suites that could not be counted", items);

    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++)
            if (run_test_now_passes(test))
                g_ptr_array_add(items, phrase_test(suite, test));
    add_note(json, false, "Known failures that now pass", items);

    g_autoptr(GArray) devices = devices_count(run);
    for (guint i = 0; i < devices->len; i++) {
        const DeviceTotals *device = &g_array_index(devices, DeviceTotals, i);
        g_autofree char *totals = phrase_totals(&device->totals);
        g_ptr_array_add(items, g_strdup_printf("%s, %s", device->name, totals));
    }
    add_note(json, false, "Device-generic tests by device", items);
    return json;
}

/* Returns what an MPI job takes or where a suite must run; or NULL. */
static char *describe_place(const Tf__Needs *needs)
{
    if (needs->nodes > 1)
        return g_strdup_printf("%u ranks on %u nodes", needs->ranks, needs->nodes);
    if (needs->ranks)
        return g_strdup_printf("%u rank%s", needs->ranks, text_plural(needs->ranks));
    return *needs->node
               ? g_strconcat("on ", needs->node, *needs->gpu ? ", GPU " : "", needs->gpu, NULL)
               : NULL;
}

static json_t *suites_json(const Run *run)
{
    static const char *const states[] = {[SUITE_PENDING] = "unfinished",
                                         [SUITE_COUNTED] = "",
                                         [SUITE_UNLOADED] = "did not load",
                                         [SUITE_GIVEN_UP] = "not counted"};
    json_t *json = json_array();
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        json_array_append_new(
            json, json_pack("{so sb so ss so si sI sI so}", "place",
                            take_line(describe_place(suite->spec->needs)), "counts_unknown",
                            !run->knows.tests && suite->state != SUITE_COUNTED &&
                                suite->totals.tests == 0,
                            "name", line(suite->name), "state", states[suite->state], "reason",
                            take_line(phrase_brief(suite->reason)), "named", suite->n_tests,
                            "test_us", (json_int_t)suite->test_us, "load_us",
                            (json_int_t)suite->load_us, "totals", totals_json(&suite->totals)));
    return json;
}

/* A log may count more tests than it names. */
static json_t *named_totals_json(const Run *run)
{
    Totals totals = {0};
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        for (uint32_t i = 0; i < suite->n_tests; i++)
            totals_add_test(&totals, &suite->tests[i]);
    return totals_json(&totals);
}

static json_t *report_command_json(const Run *run)
{
    g_autofree char *folder = text_shell_word(run->folder);
    return take_line(
        g_strconcat("testfan report ", folder, run->n_reruns ? " --merged" : "", NULL));
}

static json_t *context_json(const Run *run)
{
    json_t *json = json_array();
    if (run->environments->len == 0)
        return json;
    const Tf__Environment *node = run->environments->pdata[0];
    const char *torch = fact_find(node->facts, node->n_facts, "torch.version");
    const char *gpu = fact_find(node->facts, node->n_facts, "gpu.model");
    if (torch)
        json_array_append_new(json, take_line(g_strconcat("PyTorch ", torch, NULL)));
    if (gpu)
        json_array_append_new(json, line(gpu));
    guint nodes = run->environments->len - !*node->node; /* A log's environment has no name. */
    if (nodes > 1)
        json_array_append_new(json, take_line(g_strdup_printf("%u nodes", nodes)));
    return json;
}

static json_t *advice_json(const Run *run)
{
    json_t *json = json_array();
    g_autoptr(GArray) advice = conclusion_advice(run);
    for (guint i = 0; i < advice->len; i++) {
        const Advice *step = &g_array_index(advice, Advice, i);
        json_array_append_new(json,
                              json_pack("[s o]", step->purpose, html_text(step->command, 8192)));
    }
    return json;
}

static json_t *timeline_json(const HtmlRun *html)
{
    json_t *lanes = json_array();
    for (guint i = 0; i < html->lanes->len; i++) {
        const Lane *lane = &g_array_index(html->lanes, Lane, i);
        json_array_append_new(lanes, json_pack("{so si si}", "node", line(lane->node), "rank",
                                               lane->rank, "slot", lane->slot));
    }
    g_autoptr(Usage) usage = usage_new(html->run);
    char *sentences = usage ? g_strjoin(" ", usage->busy_sentence,
                                        html->run->complete ? usage->bound_sentence : NULL, NULL)
                            : NULL;
    return json_pack("{so so}", "lanes", lanes, "usage", take_line(sentences));
}

json_t *html_overview(const HtmlRun *html)
{
    const Run *run = html->run;
    json_t *outcomes = json_array();
    for (int i = 0; i < OUTCOME_COUNT; i++)
        json_array_append_new(outcomes, json_string(outcome_name((Tf__Outcome)i)));

    json_t *page = json_object();
    json_object_set_new(page, "name", take_line(html_folder_name(run->folder)));
    json_object_set_new(page, "version", line(run->plan->testfan_version));
    json_object_set_new(page, "started_unix_ms", json_integer(run->plan->created_unix_ms));
    json_object_set_new(page, "elapsed_us", json_integer(run->elapsed_us));
    json_object_set_new(page, "context", context_json(run));
    json_object_set_new(page, "verdict", json_string(verdict_name(run->judgement.verdict)));
    json_object_set_new(page, "reason", take_line(conclusion_line(run)));
    json_object_set_new(page, "outcomes", outcomes);
    json_object_set_new(page, "totals", totals_json(&run->totals));
    json_object_set_new(page, "named", named_totals_json(run));
    json_object_set_new(page, "knows_tests", json_boolean(run->knows.tests));
    json_object_set_new(page, "knows_times", json_boolean(run->knows.times));
    json_object_set_new(page, "report_command", report_command_json(run));
    json_object_set_new(page, "findings", findings_json(run));
    if (run->comparison)
        json_object_set_new(page, "changes", changes_json(html, run->comparison));
    else if (run->totals.flaky)
        json_object_set_new(page, "flaky", flaky_json(html));
    json_object_set_new(page, "causes", causes_json(html, html->causes, 1));
    json_object_set_new(page, "skips", causes_json(html, html->skips, 1 + html->causes->len));
    json_object_set_new(page, "advice", advice_json(run));
    json_object_set_new(page, "suites", suites_json(run));
    json_object_set_new(page, "timeline", timeline_json(html));
    return page;
}
