#include "worker/adapters/python/pytorch.h"

#include <glib.h>
#include <string.h>

bool pytorch_is_tree(const char *folder)
{
    /* Other projects have a run_test.py too, so its text decides. */
    g_autofree char *script = g_build_filename(folder, "run_test.py", NULL);
    g_autofree char *text = NULL;
    return g_file_test(script, G_FILE_TEST_IS_REGULAR) &&
           g_file_get_contents(script, &text, NULL, NULL) &&
           (strstr(text, "CUSTOM_HANDLERS") || (strstr(text, "torch") && strstr(text, "TESTS")));
}

char *pytorch_find_tree(const char *path)
{
    if (pytorch_is_tree(path))
        return g_strdup(path);
    g_autofree char *parent = g_path_get_dirname(path);
    return g_str_equal(parent, path) ? NULL : pytorch_find_tree(parent);
}
