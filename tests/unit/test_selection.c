#include "runner/plan/selection.h"

#define SUITES                                                                                     \
    "'suites': [{'name': 'test_nn'}, {'name': 'test_nn_more'}, {'name': 'dist/test_a'},"           \
    "{'name': 'gloo/dist/test_b', 'variant': 'gloo'}]"

/* The suites that are selected from a plan in JSON with single quotes; or the error. */
static void check(const char *text, GHashTable *wanted, const char *expected)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    g_autoptr(json_t) json = json_loads(quoted, 0, NULL);
    g_autoptr(Tf__Plan) plan = message_from_json(&tf__plan__descriptor, json, NULL);
    if (!plan->conventions)
        plan->conventions = message_new(&tf__conventions__descriptor);
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) got = g_string_new(NULL);
    if (!selection_apply(plan, wanted, &error))
        g_string_assign(got, error->message);
    for (size_t i = 0; !error && i < plan->n_suites; i++)
        g_string_append_printf(got, "%s ", plan->suites[i]->name);
    for (size_t i = 0; !error && i < plan->n_excluded; i++)
        g_string_append_printf(got, "-%s ", plan->excluded[i]->suite);
    g_assert_cmpstr(g_strchomp(got->str), ==, expected);
}

static void test_names_and_globs(void)
{
    check("{" SUITES ", 'settings': {'include': ['test_nn.py']}}", NULL, "test_nn");
    check("{" SUITES ", 'settings': {'include': ['dist/*']}}", NULL,
          "dist/test_a gloo/dist/test_b");
    check("{" SUITES ", 'settings': {'include': ['test_*'], 'exclude': ['test_nn']}}", NULL,
          "test_nn_more -test_nn");
}

static void test_pytorch_excludes_by_prefix(void)
{
    check("{" SUITES ", 'conventions': {'excludes_prefixes': true},"
          "'settings': {'exclude': ['test_nn', 'dist/test_b']}}",
          NULL, "dist/test_a -test_nn -test_nn_more -gloo/dist/test_b");
}

static void test_mistakes(void)
{
    check("{" SUITES ", 'settings': {'include': ['test_mn']}}", NULL,
          "--include: no suite matches \"test_mn\"; did you mean test_nn?");
    check("{" SUITES ", 'settings': {'exclude': ['test_a']}}", NULL,
          "--exclude: no suite matches \"test_a\"; did you mean dist/test_a?");
    check("{" SUITES ", 'settings': {'exclude': ['*']}}", NULL,
          "no tests are left after --include and --exclude");
    check("{'suites': [{'name': 'a'}, {'name': 'a'}], 'settings': {}}", NULL,
          "two suites are named a");
    check("{'suites': [{'name': 'a', 'after': ['b']}, {'name': 'b', 'prerequisites': ['a']}],"
          "'settings': {}}",
          NULL, "the suite a waits for itself, through those that it comes after");
}

static void test_fixtures_come_along(void)
{
    check("{'suites': [{'name': 'up'}, {'name': 'a', 'prerequisites': ['up'], 'brings': ['down']},"
          "{'name': 'b'}, {'name': 'down'}], 'settings': {'include': ['a']}}",
          NULL, "up a down");
}

static void test_wanted(void)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(wanted, "dist/test_b", NULL);
    check("{" SUITES ", 'settings': {}}", wanted, "gloo/dist/test_b");
    g_hash_table_insert(wanted, "test_gone", NULL);
    check("{" SUITES ", 'settings': {}}", wanted,
          "some of the failed suites are not among these tests; give another PATH, or leave them "
          "out with: -x test_gone");
    check("{" SUITES ", 'settings': {'exclude': ['test_gone']}}", wanted, "gloo/dist/test_b");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/selection/names-and-globs", test_names_and_globs);
    g_test_add_func("/selection/pytorch-excludes-by-prefix", test_pytorch_excludes_by_prefix);
    g_test_add_func("/selection/mistakes", test_mistakes);
    g_test_add_func("/selection/fixtures-come-along", test_fixtures_come_along);
    g_test_add_func("/selection/wanted", test_wanted);
    return g_test_run();
}
