#include "reports/analysis/findings.h"

#include "proto/util/text.h"
#include "reports/analysis/devices.h"
#include "reports/analysis/nodes.h"
#include "reports/analysis/phrase.h"
#include "reports/known/known.h"

#include <string.h>

enum { SUITES_NAMED = 12 };

static void finding_free(void *item)
{
    Finding *finding = item;
    g_free(finding->text);
    g_ptr_array_unref(finding->items);
    g_free(finding);
}

G_GNUC_PRINTF(2, 3) static void add_item(Finding *finding, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_ptr_array_add(finding->items, g_strdup_vprintf(format, values));
    va_end(values);
}

/* Each of the following fills in a finding, which is kept if it got any items. */

static void find_damage(const Run *run, Finding *finding)
{
    finding->text = g_strdup("The journal is damaged, and what follows the damage is left out");
    if (run->damage)
        add_item(finding, "%s", run->damage);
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

/* Names each that holds, since curing one would only bring the next to light. */
static bool blame_settings(const Run *run, Finding *finding)
{
    if (g_strcmp0(any_fact(run, "env.SANDCASTLE"), "1") == 0 &&
        g_strcmp0(any_fact(run, "env.PYTORCH_TEST_REMOTE_GPU"), "1") != 0) {
        add_item(finding, "Cause: SANDCASTLE=1, which EasyBuild sets, makes PyTorch generate "
                          "these tests for the CPU alone.");
        add_item(finding, "Cure: set PYTORCH_TEST_REMOTE_GPU=1 to generate them for the GPU "
                          "instead; or unset SANDCASTLE to get both, and the tests that download.");
    }
    static const char *const filters[] = {"env.PYTORCH_TESTING_DEVICE_ONLY_FOR",
                                          "env.PYTORCH_TESTING_DEVICE_EXCEPT_FOR"};
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        const char *value = any_fact(run, filters[i]), *name = filters[i] + strlen("env.");
        bool only_for = i == 0;
        if (value && (strstr(value, "cuda") != NULL) != only_for) {
            add_item(finding, "Cause: %s=%s leaves the GPU out.", name, value);
            add_item(finding, "Cure: unset %s.", name);
        }
    }
    if (any_fact(run, "torch.version") && !any_fact(run, "torch.cuda") &&
        !any_fact(run, "torch.hip")) {
        add_item(finding, "Cause: this PyTorch was built without CUDA or ROCm.");
        add_item(finding, "Cure: test a GPU build, or say --gpus none.");
    }
    return finding->items->len > 0;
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
    if (devices->len == 0 && !(run->plan->conventions->device_generic && run->complete))
        return;
    if (for_gpus > 0) {
        add_item(finding, "Cause: all that were generated for a GPU (%s) were skipped.",
                 text_count(for_gpus).text);
        add_item(finding, "Cure: see the reasons for the skips.");
    } else if (blame_settings(run, finding)) {
        return;
    } else if (devices->len == 0) {
        add_item(finding, "Cause: the suites that ran have no such tests.");
        add_item(finding, "Cure: to test the GPUs, include a suite that has, such as test_torch.");
    } else {
        add_item(finding, "Cause: none was generated for a GPU, as when the tests cannot use it.");
        add_item(finding, "Cure: run \"testfan doctor\" with the same launcher and options.");
    }
}

static void find_untested(const Run *run, Finding *finding)
{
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
            add_item(finding, "%s: %s test%s, for up to %u GPU%s", suite->name,
                     text_count(count).text, text_plural(count), wanted, text_plural(wanted));
        all += count;
    }
    finding->text = g_strdup_printf("%s test%s went untested for too few GPUs",
                                    text_count(all).text, text_plural(all));
}

static void find_notices(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Notices");
    for (guint i = 0; i < run->notices->len; i++)
        add_item(finding, "%s", ((const Tf__Notice *)run->notices->pdata[i])->text);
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
        for (const RunAttempt *fault = suite->load_faults; fault; fault = fault->previous) {
            if (!outcome_fails(fault->outcome, fault->strict))
                continue;
            g_autofree char *message = phrase_brief(fault->message);
            const char *node = fault->task ? fault->task->node : "";
            add_item(finding, "%s%s%s: %s", suite->name, *node ? " on " : "", node, message);
        }
    }
}

/* Whether the entry names a test that the run would have, if the test existed. */
static bool is_stale(const Run *run, const Tf__KnownFailure *entry)
{
    const Tf__Settings *settings = run->plan->settings;
    const RunSuite *suite = run_find_suite(run, entry->suite);
    if (!suite)
        return !settings->n_include && !run->plan->n_excluded && !*run->plan->parent_path;
    return suite->state == SUITE_COUNTED && !suite->spec->n_only && !settings->n_framework_args &&
           !run_find_test(run, suite, entry->test);
}

static void find_stale_entries(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Known failures that name no test");
    const Tf__Settings *settings = run->plan->settings;
    for (size_t i = 0; i < settings->n_known_failures; i++) {
        const Tf__KnownFailure *entry = settings->known_failures[i];
        if (!known_is_glob(entry) && is_stale(run, entry))
            add_item(finding, "%s::%s", entry->suite, entry->test);
    }
}

static void find_plan_warnings(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Notes on the plan");
    for (size_t i = 0; i < run->plan->n_warnings; i++)
        add_item(finding, "%s", run->plan->warnings[i]);
}

static void find_exclusions(const Run *run, Finding *finding)
{
    const Tf__Plan *plan = run->plan;
    finding->text = g_strdup_printf("%s suite%s excluded", text_count(plan->n_excluded).text,
                                    plan->n_excluded == 1 ? " was" : "s were");
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    g_autoptr(GHashTable) suites =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < plan->n_excluded; i++) {
        char *reason = plan->excluded[i]->reason;
        if (!g_hash_table_contains(suites, reason)) {
            g_hash_table_insert(suites, reason, g_ptr_array_new());
            g_ptr_array_add(reasons, reason);
        }
        g_ptr_array_add(g_hash_table_lookup(suites, reason), plan->excluded[i]->suite);
    }
    for (guint i = 0; i < reasons->len; i++) {
        const char *reason = reasons->pdata[i];
        g_autofree char *names = phrase_list(g_hash_table_lookup(suites, reason), SUITES_NAMED);
        add_item(finding, "%s%s%s", reason, *reason ? ": " : "", names);
    }
}

GPtrArray *findings_of(const Run *run)
{
    static const struct {
        const char *kind;
        bool warning;
        void (*find)(const Run *run, Finding *finding);
    } kinds[] = {
        {"damage", true, find_damage},
        {"gpus_unused", true, find_unused_gpus},
        {"untested", false, find_untested},
        {"notices", false, find_notices},
        {"nodes_differ", false, find_odd_nodes},
        {"load_faults", false, find_load_faults},
        {"known_stale", false, find_stale_entries},
        {"plan", false, find_plan_warnings},
        {"excluded", false, find_exclusions},
    };
    GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        Finding *finding = g_new(Finding, 1);
        *finding = (Finding){.warning = kinds[i].warning,
                             .kind = kinds[i].kind,
                             .items = g_ptr_array_new_with_free_func(g_free)};
        kinds[i].find(run, finding);
        if (finding->items->len > 0)
            g_ptr_array_add(findings, finding);
        else
            finding_free(finding);
    }
    return findings;
}
