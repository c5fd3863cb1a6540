#include "reports/analysis/warnings.h"

#include "proto/util/text.h"
#include "reports/analysis/devices.h"
#include "reports/analysis/hardware.h"
#include "reports/analysis/nodes.h"
#include "reports/analysis/phrase.h"
#include "reports/analysis/places.h"
#include "reports/model/repeat.h"

static void find_damage(const Run *run, Finding *finding)
{
    finding->text = g_strdup("The journal is damaged, and what follows the damage is left out");
    if (run->damage)
        finding_add(finding, "%s", run->damage);
}

/* The value on any node that has one, or NULL. */
static const char *any_fact(const Run *run, const char *key)
{
    for (guint i = 0; i < run->environments->len; i++) {
        const Tf__Environment *environment = run->environments->pdata[i];
        const char *value = fact_find(environment->facts, environment->n_facts, key);
        if (value && *value)
            return value;
    }
    return NULL;
}

static bool had_gpus(const Run *run)
{
    for (guint i = 0; i < run->sessions->len; i++) {
        const Tf__Session *session = run->sessions->pdata[i];
        for (size_t j = 0; j < session->n_ranks; j++)
            if (session->ranks[j]->n_gpus > 0)
                return true;
    }
    return !run->knows.tests && any_fact(run, "gpu.model");
}

static bool blame_settings(const Run *run, Finding *finding)
{
    g_autoptr(GPtrArray) obstacles = hardware_obstacles(
        (const Tf__Environment *const *)run->environments->pdata, run->environments->len);
    for (guint i = 0; i < obstacles->len; i++) {
        const GpuObstacle *obstacle = obstacles->pdata[i];
        finding_add(finding, "Cause: %s.", obstacle->cause);
        finding_add(finding, "Cure: %s.", obstacle->cure);
    }
    return obstacles->len > 0;
}

static void find_unused_gpus(const Run *run, Finding *finding)
{
    finding->text = g_strdup("GPUs were given, but no device-generic test ran on one");
    if (!had_gpus(run))
        return;
    g_autoptr(GArray) devices = devices_count(run);
    uint32_t for_gpus = 0;
    for (guint i = 0; i < devices->len; i++) {
        const DeviceTotals *device = &g_array_index(devices, DeviceTotals, i);
        const Totals *totals = &device->totals;
        if (!device_is_gpu(device))
            continue;
        if (totals->tests > totals->of[TF__OUTCOME__SKIPPED] + totals->of[TF__OUTCOME__NOT_RUN])
            return;
        for_gpus += totals->tests;
    }

    /* Without device-generic tests so far, only a whole run of such a project should have some. */
    if (devices->len == 0 && !(run->plan->conventions->device_generic && run->complete)) {
        if (run->plan->conventions->device_generic)
            blame_settings(run, finding);
        return;
    }
    if (for_gpus > 0) {
        finding_add(finding, "Cause: all that were generated for a GPU (%s) were skipped.",
                    text_count(for_gpus).text);
        finding_add(finding, "Cure: see the reasons for the skips.");
    } else if (blame_settings(run, finding)) {
        return;
    } else if (devices->len == 0) {
        finding_add(finding, "Cause: the suites that ran have no such tests.");
        finding_add(finding,
                    "Cure: to test the GPUs, include a suite that has, such as test_torch.");
    } else {
        finding_add(finding,
                    "Cause: none was generated for a GPU, as when the tests cannot use it.");
        finding_add(finding, "Cure: run \"testfan doctor\" with the same launcher and options.");
    }
}

static void find_untested(const Run *run, Finding *finding)
{
    finding->warning = had_gpus(run); /* Else the user did not mean to test GPUs. */
    uint32_t all = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        uint32_t count = 0, wanted = 0;
        for (uint32_t j = 0; j < suite->n_tests; j++) {
            const RunTest *test = &suite->tests[j];
            if (run_test_lacked_gpus(test)) {
                count++;
                wanted = MAX(wanted, test->decisive->gpus_wanted);
            }
        }
        if (count > 0)
            finding_add(finding, "%s: %s test%s, for up to %u GPU%s", suite->name,
                        text_count(count).text, text_plural(count), wanted, text_plural(wanted));
        all += count;
    }
    finding->text = g_strdup_printf("%s test%s went untested for too few GPUs",
                                    text_count(all).text, text_plural(all));
}

static void find_sample(const Run *run, Finding *finding)
{
    uint64_t all = 0;
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        if (suite->unsampled > 0)
            finding_add(finding, "%s: %s of %s", suite->name, text_count(suite->n_listed).text,
                        text_count((uint64_t)suite->n_listed + suite->unsampled).text);
        all += suite->unsampled;
    }
    finding->text = g_strdup_printf("This is a sample, which leaves out %s test%s",
                                    text_count(all).text, text_plural(all));
}

static void find_odd_nodes(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Nodes that differ from the rest");
    g_ptr_array_unref(finding->items);
    finding->items = nodes_differences(run);
}

static void find_load_faults(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Loads that failed, and were tried again");
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        for (const RunAttempt *fault = suite->load_faults; fault && !fault->final;
             fault = fault->previous) {
            if (!outcome_fails(fault->outcome, fault->strict))
                continue;
            g_autofree char *message = phrase_brief(fault->message);
            const char *node = fault->task ? fault->task->node : "";
            finding_add(finding, "%s%s%s: %s", suite->name, *node ? " on " : "", node, message);
        }
    }
}

static void add_all(Finding *finding, const GPtrArray *texts)
{
    for (guint i = 0; i < texts->len; i++)
        finding_add(finding, "%s", (const char *)texts->pdata[i]);
}

/* Returns a crash that the test's outcome does not show, or NULL. */
static const RunAttempt *hidden_crash(const RunTest *test)
{
    if (test->outcome == TF__OUTCOME__CRASHED || !test->decisive || run_test_blames(test))
        return NULL;
    for (const RunAttempt *tried = test->last; tried; tried = tried->previous)
        if (tried->outcome == TF__OUTCOME__CRASHED && tried->source == test->decisive->source)
            return tried;
    return NULL;
}

static void find_crashes(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Tests that crashed, and did not when they were tried again");
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_listed; test++) {
            const RunAttempt *crash = hidden_crash(test);
            g_autofree char *message = crash ? phrase_brief(crash->message) : NULL;
            if (crash)
                finding_add(finding, "%s::%s: %s", suite->name, test->name, message);
        }
    }
}

/* Discovery marks a file that it took only because an import might reveal tests. */
static bool may_be_empty(const Tf__Suite *spec)
{
    for (size_t i = 0; i < spec->n_properties; i++)
        if (g_str_equal(spec->properties[i]->key, "may_be_empty"))
            return true;
    return false;
}

static void find_empty_suites(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Suites in which no test was found");
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        if (run->knows.tests && suite->state == SUITE_COUNTED && suite->totals.tests == 0 &&
            !may_be_empty(suite->spec))
            finding_add(finding, "%s", suite->name);
}

static void find_unseen_ends(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Suites whose last process was not seen to end, and may fail at exit");
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        if (suite->end_unseen && suite->state == SUITE_COUNTED)
            finding_add(finding, "%s", suite->name);
}

static void find_differing_lists(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Suites that did not have the same tests wherever they were counted");
    for (guint i = 0; i < run->notices->len; i++) {
        const Tf__Notice *notice = run->notices->pdata[i];
        if (notice->kind == TF__NOTICE__KIND__LISTS_DIFFER)
            finding_add(finding, "%s", notice->text);
    }
    add_all(finding, run->shortfalls);
}

static void find_slow_places(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Nodes or GPUs that were much slower than their peers");
    g_autoptr(GPtrArray) slow = places_find_slow(run);
    add_all(finding, slow);
}

static void find_differing_builds(const Run *run, Finding *finding)
{
    finding->text = g_strdup("The merged results are not all of one build");
    add_all(finding, run->build_changes);
}

static void find_left_out(const Run *run, Finding *finding)
{
    finding->text = g_strdup("This rerun does not stand for all that failed; see --merged");
    for (size_t i = 0; run->n_reruns == 0 && i < run->plan->n_left_out; i++)
        finding_add(finding, "%s", run->plan->left_out[i]);
    for (size_t i = 0; run->n_reruns == 0 && i < run->plan->n_to_clear; i++) {
        const char *name = run->plan->to_clear[i]->value;
        const RunSuite *suite = run_find_suite(run, run->plan->to_clear[i]->key);
        if (!suite || suite->state != SUITE_COUNTED)
            continue;
        const RunTest *test = run_find_test(run, suite, name);
        if (test ? test->outcome == TF__OUTCOME__SKIPPED : !repeat_is_fixture(name))
            finding_add(finding, "%s::%s, which was %s", suite->name, name,
                        test ? "skipped" : "not collected");
    }
}

static void find_loose_entries(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Known failures that give no outcome, and so forgive any failure");
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++) {
            const Tf__KnownFailure *entry = test->fails ? test->known : NULL;
            if (entry && !*entry->outcome && g_hash_table_add(named, (void *)entry))
                finding_add(finding, "%s%s%s", entry->suite, *entry->test ? "::" : "", entry->test);
        }
    }
}

static void find_incomplete_baseline(const Run *run, Finding *finding)
{
    finding->text =
        g_strdup("The baseline is incomplete, so a test that is missing may go unnoticed");
    if (run->comparison && run->comparison->old_incomplete)
        finding_add(finding, "%s", run->comparison->old_path);
}

static bool is_of_reader(const Run *run, const Tf__Notice *notice)
{
    return !run->knows.tests && notice->kind == TF__NOTICE__KIND__OTHER && !*notice->node;
}

bool warnings_cover_notice(const Run *run, const Tf__Notice *notice)
{
    return notice->kind == TF__NOTICE__KIND__LISTS_DIFFER || is_of_reader(run, notice);
}

static void find_doubts_of_reader(const Run *run, Finding *finding)
{
    finding->text = g_strdup("What was imported may not tell everything");
    for (guint i = 0; i < run->notices->len; i++) {
        const Tf__Notice *notice = run->notices->pdata[i];
        if (is_of_reader(run, notice))
            finding_add(finding, "%s", notice->text);
    }
}

const FindingKind warning_kinds[] = {
    {"damage", find_damage},
    {"sample", find_sample},
    {"gpus_unused", find_unused_gpus},
    {"untested", find_untested},
    {"nodes_differ", find_odd_nodes},
    {"slow_places", find_slow_places},
    {"load_faults", find_load_faults},
    {"crashes", find_crashes},
    {"empty", find_empty_suites},
    {"end_unseen", find_unseen_ends},
    {"lists_differ", find_differing_lists},
    {"builds_differ", find_differing_builds},
    {"narrowed", find_left_out},
    {"known_loose", find_loose_entries},
    {"baseline_incomplete", find_incomplete_baseline},
    {"import", find_doubts_of_reader},
    {0},
};
