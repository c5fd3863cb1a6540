#include "proto/util/sample.h"

#include <glib.h>
#include <string.h>

/* Returns the chosen names, sorted, between spaces. */
static char *chosen_of(const GPtrArray *names, size_t size)
{
    g_autofree bool *chosen = sample_choose((char **)names->pdata, names->len, size);
    g_autoptr(GList) sorted = NULL;
    for (guint i = 0; i < names->len; i++)
        if (chosen[i])
            sorted = g_list_insert_sorted(sorted, names->pdata[i], (GCompareFunc)strcmp);
    GString *text = g_string_new(" ");
    for (const GList *name = sorted; name; name = name->next)
        g_string_append_printf(text, "%s ", (char *)name->data);
    return g_string_free(text, FALSE);
}

static guint count_of(const char *text, const char *part)
{
    guint count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* Returns how many names of `before` are not in `after`. */
static guint count_lost(const char *before, const char *after)
{
    g_auto(GStrv) names = g_strsplit(before + 1, " ", -1);
    guint lost = 0;
    for (char **name = names; **name; name++) {
        g_autofree char *word = g_strconcat(" ", *name, " ", NULL);
        lost += !strstr(after, word);
    }
    return lost;
}

static GPtrArray *four_classes(void)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(names, g_strdup("Small::test"));
    for (int i = 0; i < 100; i++) {
        g_ptr_array_add(names, g_strdup_printf("Large::test[a%d::b]", i));
        g_ptr_array_add(names, g_strdup_printf("Typed/Google.Test/%d", i));
        g_ptr_array_add(names, g_strdup_printf("test_plain[%d.5]", i));
    }
    return names;
}

static void test_spread(void)
{
    g_autoptr(GPtrArray) names = four_classes();
    g_autofree char *chosen = chosen_of(names, 10), *all = chosen_of(names, 1000);
    g_assert_cmpuint(count_of(chosen, "Small"), ==, 1);
    g_assert_cmpuint(count_of(chosen, "Large"), ==, 3);
    g_assert_cmpuint(count_of(chosen, "Google"), ==, 3);
    g_assert_cmpuint(count_of(chosen, "test_plain"), ==, 3);
    g_assert_cmpuint(count_of(all, " "), ==, names->len + 1);
}

static void test_stable(void)
{
    g_autoptr(GPtrArray) names = four_classes();
    for (size_t size = 1; size < 40; size++) {
        g_autofree char *chosen = chosen_of(names, size), *larger = chosen_of(names, size + 1);
        g_assert_cmpuint(count_lost(chosen, larger), ==, 0);

        g_ptr_array_add(names, g_strdup(names->pdata[0]));
        g_ptr_array_remove_index(names, 0);
        g_autofree char *rotated = chosen_of(names, size);
        g_assert_cmpstr(rotated, ==, chosen);

        g_ptr_array_add(names, g_strdup_printf("%s::test_%zu", size % 2 ? "Small" : "New", size));
        g_autofree char *grown = chosen_of(names, size);
        g_assert_cmpuint(count_lost(chosen, grown), <=, 1);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sample/spread", test_spread);
    g_test_add_func("/sample/stable", test_stable);
    return g_test_run();
}
