/* test_sources.c - plans whose record of the tree is an earlier release's. tests/e2e/identity.bats
 * has the rest. */
#include "runner/plan/plan.h"
#include "runner/plan/sources.h"

#include <glib/gstdio.h>
#include <unistd.h>

/* Release 21fbaa2 recorded a suite in such a folder, but not the conftest.py beside it. */
static void test_narrow_record(const void *folder)
{
    g_autofree char *root = g_dir_make_tmp("sources-XXXXXX", NULL);
    g_autofree char *tree = g_build_filename(root, "t", NULL);
    g_autofree char *inner = g_build_filename(tree, folder, NULL);
    g_autofree char *conftest = g_build_filename(inner, "conftest.py", NULL);
    g_autofree char *top_conftest = g_build_filename(tree, "conftest.py", NULL);
    g_autofree char *outside = g_build_filename(root, "outside", NULL);
    g_assert_cmpint(g_mkdir(tree, 0700) | g_mkdir(outside, 0700), ==, 0);
    bool is_link = g_str_equal(folder, "link");
    g_assert_cmpint(is_link ? symlink(outside, inner) : g_mkdir(inner, 0700), ==, 0);
    g_assert_true(g_file_set_contents(conftest, "", 0, NULL));

    Tf__Settings settings = TF__SETTINGS__INIT;
    g_autoptr(Tf__Plan) plan = plan_new(&settings);
    MESSAGE_APPEND(plan->settings, paths, g_strdup(tree));
    MESSAGE_APPEND(plan, suites, suite_new("test_a", "python"));
    plan->suites[0]->path = g_build_filename(inner, "test_a.py", NULL);
    g_assert_true(sources_check(plan, NULL));

    plan->wide_sources = true;
    g_assert_false(sources_check(plan, NULL));

    plan->wide_sources = false;
    g_assert_true(g_file_set_contents(top_conftest, "", 0, NULL));
    g_assert_false(sources_check(plan, NULL));

    const char *const made[] = {top_conftest, conftest, inner, outside, tree, root};
    for (size_t i = 0; i < G_N_ELEMENTS(made); i++)
        g_assert_cmpint(g_remove(made[i]), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/sources/narrow/build", "build", test_narrow_record);
    g_test_add_data_func("/sources/narrow/install", "install", test_narrow_record);
    g_test_add_data_func("/sources/narrow/hidden", ".hidden", test_narrow_record);
    g_test_add_data_func("/sources/narrow/link", "link", test_narrow_record);
    return g_test_run();
}
