/* scope.c - what the user left out of a run, which is therefore not missing. */
#include "reports/compare/parts.h"

#include "proto/util/sample.h"

#include <string.h>

static bool same_words(char *const *a, size_t n_a, char *const *b, size_t n_b)
{
    for (size_t i = 0; n_a == n_b && i < n_a; i++)
        if (strcmp(a[i], b[i]) != 0)
            return false;
    return n_a == n_b;
}

static bool any_matches(char *const *patterns, size_t count, const Tf__Suite *suite, bool by_prefix)
{
    for (size_t i = 0; i < count; i++)
        if (suite_matches(patterns[i], suite, by_prefix))
            return true;
    return false;
}

static bool is_below_any(const char *path, const Tf__Settings *settings)
{
    for (size_t i = 0; i < settings->n_paths; i++) {
        size_t length = strlen(settings->paths[i]);
        if (strncmp(path, settings->paths[i], length) == 0 &&
            (!path[length] || path[length] == '/' || g_str_has_suffix(settings->paths[i], "/")))
            return true;
    }
    return false;
}

/* The new run was given a part of the old one's tree. A tree in another place says nothing. */
static bool is_outside_narrower_paths(const Tf__Settings *old, const Tf__Settings *new,
                                      const Tf__Suite *suite)
{
    for (size_t i = 0; i < new->n_paths; i++)
        if (!is_below_any(new->paths[i], old))
            return false;
    return new->n_paths > 0 && is_below_any(suite->path, old) && !is_below_any(suite->path, new);
}

static const Tf__Exclusion *find_exclusion(const Tf__Plan *plan, const RunSuite *suite)
{
    for (size_t i = 0; i < plan->n_excluded; i++)
        if (strcmp(plan->excluded[i]->suite, suite->name) == 0 ||
            strcmp(plan->excluded[i]->suite, suite_own_name(suite->spec)) == 0)
            return plan->excluded[i];
    return NULL;
}

/* A node that the run did not have says nothing. A GPU that is gone from its node does. */
static bool is_for_absent_node(const Tf__Suite *suite, const Tf__Settings *settings)
{
    for (size_t i = 0; i < settings->n_places; i++)
        if (g_str_equal(settings->places[i]->node, suite->needs->node))
            return false;
    return *suite->needs->node;
}

bool compare_suite_unselected(const Run *old, const Run *new, const RunSuite *suite)
{
    const Tf__Plan *plan = new->plan;
    const Tf__Settings *before = old->plan->settings, *now = plan->settings;
    const Tf__Exclusion *exclusion = find_exclusion(plan, suite);
    if ((exclusion && !exclusion->unavailable) || is_for_absent_node(suite->spec, now))
        return true;
    /* A suite that the runner leaves out is lost, unless other flags may be the cause. A plan that
     * lists what was left out, and not this suite, shows that the runner no longer has it. */
    bool may_be_flags =
        exclusion ? !exclusion->refused : now->n_run_test_flags > 0 && plan->n_excluded == 0;
    bool flags_explain =
        may_be_flags && !same_words(before->run_test_flags, before->n_run_test_flags,
                                    now->run_test_flags, now->n_run_test_flags);
    return *plan->parent_id || *plan->parent_path ||
           any_matches(now->exclude, now->n_exclude, suite->spec,
                       plan->conventions->excludes_prefixes) ||
           (now->n_include && !any_matches(now->include, now->n_include, suite->spec, false)) ||
           flags_explain || is_outside_narrower_paths(before, now, suite->spec);
}

/* The words that select tests, each with the value that follows it. */
static GPtrArray *filter_words(const Tf__Settings *settings)
{
    static const char *const filters[] = {
        "-k", "-m", "--deselect", "--ignore", "--lf", "--last-failed", "--gtest_filter"};
    GPtrArray *words = g_ptr_array_new();
    char *const *args = settings->framework_args;
    for (size_t i = 0; i < settings->n_framework_args; i++) {
        for (size_t f = 0; f < G_N_ELEMENTS(filters); f++) {
            if (!g_str_has_prefix(args[i], filters[f]))
                continue;
            g_ptr_array_add(words, args[i]);
            if (i + 1 < settings->n_framework_args && args[i + 1][0] != '-')
                g_ptr_array_add(words, args[i + 1]);
        }
    }
    for (size_t i = 0; i < settings->n_run_test_flags; i++)
        if (g_str_has_prefix(settings->run_test_flags[i], "--pytest-k-expr"))
            g_ptr_array_add(words, settings->run_test_flags[i]);
    return words;
}

bool compare_filter_changed(const Run *old, const Run *new)
{
    g_autoptr(GPtrArray) before = filter_words(old->plan->settings);
    g_autoptr(GPtrArray) now = filter_words(new->plan->settings);
    return now->len > 0 &&
           !same_words((char **)before->pdata, before->len, (char **)now->pdata, now->len);
}

bool *compare_sample_would_hold(const Run *new, const RunSuite *suite, const RunSuite *before)
{
    /* Tests that the suite still has, and that lost their place to the sample's, lose it here too.
     */
    g_autofree char **names = g_new(char *, (size_t)before->n_listed + suite->n_listed);
    size_t count = 0;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < before->n_listed; i++)
        g_hash_table_add(seen, names[count++] = (char *)before->tests[i].name);
    for (uint32_t i = 0; i < suite->n_listed; i++)
        if (!g_hash_table_contains(seen, suite->tests[i].name))
            names[count++] = (char *)suite->tests[i].name;
    return sample_choose(names, count, new->plan->settings->sample);
}

bool compare_is_sample(const Run *run)
{
    for (uint32_t i = 0; i < run->n_suites; i++)
        if (run->suites[i].unsampled > 0)
            return true;
    return false;
}
