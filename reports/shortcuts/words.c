#include "reports/shortcuts/words.h"

#include "proto/util/text.h"

static const struct {
    Tf__Shortcut shortcut;
    const char *name, *blame, *lesson;
} wordings[] = {
    {TF__SHORTCUT__SPLIT, "split", "without the tests that precede it", "is not split"},
    {TF__SHORTCUT__REORDERED, "reordered", "when its suite ran out of order", NULL},
    {TF__SHORTCUT__TEMPLATE, "template", "when forked from a template", "is not forked"},
    {TF__SHORTCUT__FRAMEWORK, "framework", "under unittest in pytest's place", "runs under pytest"},
    {TF__SHORTCUT__FEWER_GPUS, "fewer_gpus", "with some of its node's GPUs hidden",
     "gets all GPUs"},
    {TF__SHORTCUT__SHARED_GPU, "shared_gpu", "on a shared GPU", "has its GPUs to itself"},
    {TF__SHORTCUT__CASCADE, "cascade", "after the failure of", NULL},
};

GPtrArray *shortcuts_names(uint32_t set)
{
    GPtrArray *names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(wordings); i++)
        if (set & wordings[i].shortcut)
            g_ptr_array_add(names, (void *)wordings[i].name);
    return names;
}

static char *join(GPtrArray *words, const char *separator)
{
    g_ptr_array_add(words, NULL);
    return g_strjoinv(separator, (char **)words->pdata);
}

char *shortcuts_list(uint32_t set)
{
    g_autoptr(GPtrArray) names = shortcuts_names(set);
    return names->len ? join(names, ", ") : g_strdup("no shortcut");
}

/* Returns how the attempt ended that the trial's has replaced. */
static const char *replaced_end(const RunTest *test)
{
    const RunAttempt *replaced = run_attempt_replaced(test->decisive);
    Tf__Outcome outcome = replaced ? replaced->outcome : TF__OUTCOME__FAILED;
    if (outcome == TF__OUTCOME__SKIPPED)
        return "skipped only";
    if (test->fails)
        return "failed in another way";
    if (outcome == TF__OUTCOME__CRASHED)
        return "crashed only";
    return outcome == TF__OUTCOME__TIMED_OUT ? "timed out only" : "failed only";
}

char *shortcuts_blame(const RunTest *test)
{
    for (size_t i = 0; i < G_N_ELEMENTS(wordings); i++) {
        if (run_test_blames(test) != wordings[i].shortcut)
            continue;
        g_autofree char *culprits = g_strjoinv(" or ", (char **)test->trials->culprits);
        return g_strconcat(replaced_end(test), " ", wordings[i].blame, *culprits ? " " : "",
                           culprits, NULL);
    }
    return NULL;
}

char *shortcuts_lessons(const Tf__Suite *suite)
{
    g_autoptr(GPtrArray) lessons = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(wordings); i++)
        if (suite->forgoes & wordings[i].shortcut && wordings[i].lesson)
            g_ptr_array_add(lessons, g_strdup(wordings[i].lesson));
    for (size_t i = 0; i < suite->n_spoilers; i++)
        g_ptr_array_add(lessons,
                        g_strdup_printf("gets a new process if %s fails", suite->spoilers[i]));
    if (suite->n_alone_tests)
        g_ptr_array_add(lessons,
                        g_strdup_printf("has its GPUs to itself for %zu test%s",
                                        suite->n_alone_tests, text_plural(suite->n_alone_tests)));
    return lessons->len ? join(lessons, ", and ") : NULL;
}
