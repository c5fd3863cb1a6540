#include "runner/trials/inquiry.h"

#include "runner/trials/tuning.h"

static void cause_free(DoubtCause *cause)
{
    g_free(cause->name);
    g_hash_table_unref(cause->suspects);
    g_free(cause);
}

static DoubtCause *find_cause(const Inquiry *inquiry, const RunTest *test)
{
    g_autofree char *name = shortcuts_cause(test, test->decisive);
    DoubtCause *cause = g_hash_table_lookup(inquiry->causes, name);
    if (!cause) {
        cause = g_new(DoubtCause, 1);
        *cause = (DoubtCause){
            .name = g_steal_pointer(&name),
            .suspects = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
        g_hash_table_insert(inquiry->causes, cause->name, cause);
    }
    return cause;
}

static bool has_doubts(const RunSuite *suite)
{
    for (const RunTest *test = suite->tests; test < suite->tests + suite->n_listed; test++) {
        const RunAttempt *original = shortcuts_original(test);
        if (original && (test->fails ? original->shortcuts : shortcuts_in_doubt(original)))
            return true;
    }
    return false;
}

Inquiry *inquiry_new(const RunSuite *suite)
{
    if (!has_doubts(suite))
        return NULL;
    Inquiry *inquiry = g_new(Inquiry, 1);
    *inquiry = (Inquiry){
        .suite = suite,
        .doubts = g_array_new(false, false, sizeof(Doubt)),
        .causes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)cause_free),
    };
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        Doubt doubt = {i, &suite->tests[i], shortcuts_original(&suite->tests[i]), NULL, false};
        if (!doubt.original)
            continue;
        doubt.cause = find_cause(inquiry, doubt.test);
        doubt.cause->seen_unsplit |= !(doubt.original->shortcuts & TF__SHORTCUT__SPLIT);
        g_array_append_val(inquiry->doubts, doubt);
    }
    return inquiry;
}

void inquiry_free(Inquiry *inquiry)
{
    g_array_unref(inquiry->doubts);
    g_hash_table_unref(inquiry->causes);
    g_free(inquiry);
}

static int compare_turns(const void *left, const void *right)
{
    uint32_t a = (*(Doubt *const *)left)->original->serial;
    uint32_t b = (*(Doubt *const *)right)->original->serial;
    return (a > b) - (a < b);
}

/* Returns an array of Doubt. Victims begin behind their culprit, so it has the failures nearest to
 * the first victim in the task. */
static GPtrArray *find_suspects(const Inquiry *inquiry, const DoubtCause *cause,
                                const RunTask *task)
{
    GPtrArray *suspects = g_ptr_array_new();
    uint32_t first_victim = UINT32_MAX, before = 0;
    for (guint i = 0; i < inquiry->doubts->len; i++) {
        Doubt *doubt = inquiry_doubt(inquiry, i);
        if (doubt->original->task == task && doubt_may_be_culprit(doubt, cause))
            g_ptr_array_add(suspects, doubt);
        else if (doubt->original->task == task && doubt->cause == cause)
            first_victim = MIN(first_victim, doubt->original->serial);
    }
    g_ptr_array_sort(suspects, compare_turns);
    while (before < suspects->len &&
           ((Doubt *)suspects->pdata[before])->original->serial < first_victim)
        before++;
    if (before > MOST_CULPRITS)
        g_ptr_array_remove_range(suspects, 0, before - MOST_CULPRITS);
    g_ptr_array_set_size(suspects, (int)MIN(suspects->len, MOST_CULPRITS));
    return suspects;
}

GArray *inquiry_culprits(const Inquiry *inquiry, const Doubt *doubt)
{
    const RunTask *task = doubt->original->task;
    GPtrArray *suspects = g_hash_table_lookup(doubt->cause->suspects, task);
    if (!suspects) {
        suspects = find_suspects(inquiry, doubt->cause, task);
        g_hash_table_insert(doubt->cause->suspects, (void *)task, suspects);
    }
    GArray *culprits = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < suspects->len; i++) {
        const Doubt *suspect = suspects->pdata[i];
        if (suspect->original->serial < doubt->original->serial && !run_test_blames(suspect->test))
            g_array_append_val(culprits, suspect->index);
    }
    return culprits;
}
