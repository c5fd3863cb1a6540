#include "runner/plan/plan.h"

#include "configured.h"
#include "proto/util/error.h"
#include "runner/config/config.h"
#include "runner/plan/places.h"
#include "runner/plan/selection.h"
#include "runner/plan/sources.h"
#include "worker/adapters/adapters.h"
#include "worker/mpi/starter.h"

Tf__Plan *plan_new(const Tf__Settings *settings)
{
    Tf__Plan *plan = message_new(&tf__plan__descriptor);
    plan->settings = message_copy(settings);
    plan->conventions = message_new(&tf__conventions__descriptor);
    plan->id = g_uuid_string_random();
    plan->created_unix_ms = g_get_real_time() / 1000;
    plan->testfan_version = g_strdup(PACKAGE_VERSION);
    return plan;
}

bool plan_path_is_optional(const Tf__Settings *settings)
{
    return settings->path_is_default && *settings->config_text && settings->n_modules == 0;
}

/* run_test.py leaves some suites out unless they are asked for, so discovery is told what a rerun
 * wants as if the user had included it. */
static bool discover(Tf__Plan *plan, GHashTable *wanted, GError **error)
{
    Tf__Settings *settings = plan->settings;
    if (plan_path_is_optional(settings) && !adapter_may_find_tests(settings->paths[0]))
        return true;
    size_t n_include = settings->n_include;
    g_autofree void **names = wanted ? g_hash_table_get_keys_as_array(wanted, NULL) : NULL;
    for (void **name = names; name && *name; name++)
        MESSAGE_APPEND(settings, include, *name);
    bool found = adapter_discover(plan, error);
    settings->n_include = n_include;
    return found;
}

Tf__Plan *plan_make(const Tf__Settings *settings, GHashTable *wanted, GError **error)
{
    g_autoptr(Tf__Plan) plan = plan_new(settings);
    if (!discover(plan, wanted, error) || !config_apply(plan, error) || !starter_plan(plan, error))
        return NULL;
    places_expand(plan);
    if (plan->n_suites == 0) {
        fail(error, "no tests were found in %s",
             settings->n_paths ? settings->paths[0] : settings->modules[0]);
        return NULL;
    }
    if (settings->n_run_test_flags > 0 && !plan->conventions->takes_flags) {
        fail(error, "%s is for a PyTorch tree, and these tests have no run_test.py",
             settings->run_test_flags[0]);
        return NULL;
    }
    return selection_apply(plan, wanted, error) ? g_steal_pointer(&plan) : NULL;
}

/* The checksums tell of files that changed or went, and this of suites that came. */
static bool check_no_new_suite(const Tf__Plan *plan, const Tf__Settings *settings, GError **error)
{
    g_autoptr(Tf__Plan) now = plan_make(settings, NULL, error);
    if (!now)
        return false;
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < plan->n_suites; i++)
        g_hash_table_add(known, plan->suites[i]->name);
    for (size_t i = 0; i < now->n_suites; i++)
        if (!g_hash_table_contains(known, now->suites[i]->name))
            return fail(error, "the suite %s is new", now->suites[i]->name);
    return true;
}

bool plan_check_unchanged(const Tf__Plan *plan, const Tf__Settings *settings, GError **error)
{
    bool is_rerun = *plan->parent_id;
    return sources_check(plan, error) && (is_rerun || check_no_new_suite(plan, settings, error));
}
