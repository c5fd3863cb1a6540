/* words.c - how every format speaks of a comparison. */
#include "reports/compare/compare.h"

#include "proto/util/text.h"
#include "reports/analysis/quota.h"

#include <string.h>

static gboolean in_same_suite(const void *a, const void *b)
{
    const Tf__Comparison__Change *left = a, *right = b;
    return strcmp(left->suite, right->suite) == 0;
}

GPtrArray *compare_sample(const ChangeList *list, size_t max)
{
    return quota_sample((void *const *)list->changes, list->count, max, in_same_suite);
}

char *compare_summary(const Tf__Comparison *comparison)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < CHANGE_LISTS; i++) {
        ChangeList list = changes_list(comparison, i);
        if (list.count)
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
                                   text_count(list.count).text,
                                   list.count == 1 ? list.one : list.many);
    }
    if (comparison->n_environment)
        g_string_append_printf(text, "%s%s change%s in the environment", text->len ? ", " : "",
                               text_count(comparison->n_environment).text,
                               text_plural(comparison->n_environment));
    return g_string_free(text->len ? text : g_string_append(text, "no change"), false);
}

char *compare_remark(const Tf__Comparison__Change *change)
{
    bool passed_twice =
        change->old_outcome == TF__OUTCOME__PASSED && change->new_outcome == TF__OUTCOME__PASSED;
    if (passed_twice && !*change->message)
        return g_strdup_printf("%s to %s", text_duration((int64_t)change->old_us).text,
                               text_duration((int64_t)change->new_us).text);
    g_autofree char *message = text_one_line(change->message);
    if (*change->before) {
        g_autofree char *before = text_one_line(change->before);
        return g_strdup_printf("%s; before, %s",
                               *message ? message : outcome_name(change->new_outcome), before);
    }
    bool fixed = outcome_fails(change->old_outcome, false) &&
                 change->new_outcome == TF__OUTCOME__PASSED && *message &&
                 g_strcmp0(change->name, UNNAMED_TEST_NAME) != 0;
    return g_strconcat(fixed ? "was " : "", message, NULL);
}
