#include "runner/plan/selection.h"

#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"

#include <string.h>

typedef enum { ORDER_UNSEEN, ORDER_VISITING, ORDER_FINE } OrderMark;

typedef struct {
    Tf__Suite *suite;
    bool selected;
    const char *excluded_by; /* The pattern. */
    OrderMark mark;
} Candidate;

typedef struct {
    Tf__Plan *plan;
    Candidate *candidates;
    GHashTable *by_name; /* To Candidate. */
} Selection;

static const Tf__Exclusion *find_excluded(const Tf__Plan *plan, const char *pattern, bool by_prefix)
{
    for (size_t i = 0; i < plan->n_excluded; i++)
        if (suite_name_matches(pattern, plan->excluded[i]->suite, by_prefix))
            return plan->excluded[i];
    return NULL;
}

/* The suite of which only the folder was forgotten, else one that is spelled nearly so. */
static const char *guess_suite(const Tf__Plan *plan, const char *pattern)
{
    const char *close = NULL;
    for (size_t i = 0; i < plan->n_suites; i++) {
        const char *name = plan->suites[i]->name, *slash = strrchr(name, '/');
        if (slash && strcmp(pattern, slash + 1) == 0)
            return name;
        if (!close && text_is_close(pattern, name))
            close = name;
    }
    return close;
}

static bool fail_unmatched(const Tf__Plan *plan, const char *option, const char *pattern,
                           GError **error)
{
    const Tf__Exclusion *excluded = find_excluded(plan, pattern, false);
    if (excluded)
        return fail(error, "%s: the suite %s cannot run: %s", option, excluded->suite,
                    excluded->reason);

    const char *meant = guess_suite(plan, pattern);
    if (meant)
        return fail(error, "%s: no suite matches \"%s\"; did you mean %s?", option, pattern, meant);
    return fail(error, "%s: no suite matches \"%s\"; %s", option, pattern,
                g_file_test(pattern, G_FILE_TEST_IS_DIR) ? "if it is a PATH, put it first"
                                                         : "\"testfan list\" shows them all");
}

static bool apply_include(Selection *selection, GError **error)
{
    const Tf__Plan *plan = selection->plan;
    for (size_t i = 0; i < plan->n_suites; i++)
        selection->candidates[i].selected = plan->settings->n_include == 0;
    for (size_t p = 0; p < plan->settings->n_include; p++) {
        const char *pattern = plan->settings->include[p];
        bool used = false;
        for (size_t i = 0; i < plan->n_excluded; i++)
            used |= plan->excluded[i]->in_other_shard &&
                    suite_name_matches(pattern, plan->excluded[i]->suite, false);
        for (size_t i = 0; i < plan->n_suites; i++)
            if (suite_matches(pattern, plan->suites[i], false))
                used = selection->candidates[i].selected = true;
        if (!used)
            return fail_unmatched(plan, "--include", pattern, error);
    }
    return true;
}

static bool names_wanted(GHashTable *wanted, const char *pattern, bool by_prefix)
{
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, wanted);
    for (void *name; g_hash_table_iter_next(&iter, &name, NULL);)
        if (suite_name_matches(pattern, name, by_prefix))
            return true;
    return false;
}

static bool apply_exclude(Selection *selection, GHashTable *wanted, GError **error)
{
    Tf__Plan *plan = selection->plan;
    bool by_prefix = plan->conventions->excludes_prefixes;
    for (size_t p = 0; p < plan->settings->n_exclude; p++) {
        const char *pattern = plan->settings->exclude[p];
        bool used = find_excluded(plan, pattern, by_prefix) ||
                    (wanted && names_wanted(wanted, pattern, by_prefix));
        for (size_t i = 0; i < plan->n_suites; i++) {
            if (suite_matches(pattern, plan->suites[i], by_prefix)) {
                selection->candidates[i].excluded_by = pattern;
                used = true;
            }
        }
        /* An easyconfig's list is inherited from version to version; a stale name in it should not
         * cost a build that has been hours in the making. */
        if (!used && plan->settings->easybuild)
            MESSAGE_APPEND(plan, warnings,
                           g_strdup_printf("--exclude: no suite matches \"%s\"", pattern));
        else if (!used)
            return fail_unmatched(plan, "--exclude", pattern, error);
    }
    return true;
}

/* Whether -i and -x leave in a suite of this name, which need not exist. */
static bool is_let_through(const Tf__Plan *plan, const char *name)
{
    bool included = plan->settings->n_include == 0;
    for (size_t p = 0; p < plan->settings->n_include; p++)
        included |= suite_name_matches(plan->settings->include[p], name, false);
    for (size_t p = 0; p < plan->settings->n_exclude; p++)
        included &= !suite_name_matches(plan->settings->exclude[p], name,
                                        plan->conventions->excludes_prefixes);
    return included;
}

static bool apply_wanted(Selection *selection, GHashTable *wanted, GError **error)
{
    g_autoptr(GHashTable) found = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < selection->plan->n_suites; i++) {
        Tf__Suite *suite = selection->plan->suites[i];
        /* A log may name a suite without its variant, and so mean them all. */
        const char *name =
            g_hash_table_contains(wanted, suite->name) ? suite->name : suite_own_name(suite);
        selection->candidates[i].selected &= g_hash_table_contains(wanted, name);
        g_hash_table_add(found, (char *)name);
        const Tf__TestList *only = g_hash_table_lookup(wanted, name);
        for (size_t t = 0; only && t < only->n_names; t++)
            MESSAGE_APPEND(suite, only, g_strdup(only->names[t]));
        for (size_t t = 0; only && t < only->n_fingerprints; t++)
            MESSAGE_APPEND(suite, only_fingerprints, only->fingerprints[t]);
    }

    g_autoptr(GString) missing = g_string_new(NULL);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(wanted), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        if (!g_hash_table_contains(found, name->data) &&
            is_let_through(selection->plan, name->data))
            g_string_append_printf(missing, " %s", (char *)name->data);
    return missing->len == 0 ||
           fail(error,
                "some of the failed suites are not among these tests; give another PATH, or "
                "leave them out with: -x%s",
                missing->str);
}

static bool is_in(const Candidate *candidate)
{
    return candidate->selected && !candidate->excluded_by;
}

static void bring_along(Selection *selection, const Tf__Suite *suite)
{
    for (size_t i = 0; i < suite->n_prerequisites + suite->n_brings; i++) {
        const char *name = i < suite->n_prerequisites ? suite->prerequisites[i]
                                                      : suite->brings[i - suite->n_prerequisites];
        Candidate *other = g_hash_table_lookup(selection->by_name, name);
        if (other && !other->selected) {
            other->selected = true;
            bring_along(selection, other->suite);
        }
    }
}

static bool check_order(Selection *selection, Candidate *candidate, GError **error)
{
    if (!candidate || !is_in(candidate) || candidate->mark == ORDER_FINE)
        return true;
    const Tf__Suite *suite = candidate->suite;
    if (candidate->mark == ORDER_VISITING)
        return fail(error, "the suite %s waits for itself, through those that it comes after",
                    suite->name);
    candidate->mark = ORDER_VISITING;
    for (size_t i = 0; i < suite->n_after + suite->n_prerequisites; i++) {
        const char *name =
            i < suite->n_after ? suite->after[i] : suite->prerequisites[i - suite->n_after];
        if (!check_order(selection, g_hash_table_lookup(selection->by_name, name), error))
            return false;
    }
    candidate->mark = ORDER_FINE;
    return true;
}

static void drop_unselected(Selection *selection)
{
    Tf__Plan *plan = selection->plan;
    size_t kept = 0;
    for (const Candidate *candidate = selection->candidates, *end = candidate + plan->n_suites;
         candidate < end; candidate++) {
        if (is_in(candidate)) {
            plan->suites[kept++] = candidate->suite;
            continue;
        }
        if (candidate->selected) {
            Tf__Exclusion *exclusion = message_new(&tf__exclusion__descriptor);
            exclusion->suite = g_strdup(candidate->suite->name);
            exclusion->reason = g_strconcat("--exclude ", candidate->excluded_by, NULL);
            MESSAGE_APPEND(plan, excluded, exclusion);
        }
        message_free(candidate->suite);
    }
    plan->n_suites = kept;
}

bool selection_apply(Tf__Plan *plan, GHashTable *wanted, GError **error)
{
    if (plan->n_suites > LIMIT_SUITES)
        return fail(error, "%zu suites were found, and the limit is %d", plan->n_suites,
                    LIMIT_SUITES);
    g_autofree Candidate *candidates = g_new0(Candidate, plan->n_suites);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    Selection selection = {plan, candidates, by_name};
    for (size_t i = 0; i < plan->n_suites; i++) {
        candidates[i].suite = plan->suites[i];
        if (!g_hash_table_insert(by_name, plan->suites[i]->name, &candidates[i]))
            return fail(error, "two suites are named %s", plan->suites[i]->name);
    }
    if (!apply_include(&selection, error) || !apply_exclude(&selection, wanted, error) ||
        (wanted && !apply_wanted(&selection, wanted, error)))
        return false;

    for (size_t i = 0; i < plan->n_suites; i++)
        if (is_in(&candidates[i]))
            bring_along(&selection, candidates[i].suite);
    for (size_t i = 0; i < plan->n_suites; i++)
        if (!check_order(&selection, &candidates[i], error))
            return false;
    drop_unselected(&selection);
    return plan->n_suites > 0 || fail(error, "no tests are left after --include and --exclude");
}
