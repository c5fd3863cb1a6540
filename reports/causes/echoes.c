#include "reports/causes/echoes.h"

#include <string.h>

enum {
    CAUSES_SOUGHT = 20,
    SHORTEST_QUOTE = 24, /* A shorter text may be there by chance. */
    /* Outputs cost a read of the journal each, so those of the smallest causes are not searched. */
    CAUSES_SEARCHED = 2000,
};

static bool is_assertion(const Cause *cause)
{
    return g_str_has_prefix(cause->message, "AssertionError");
}

/* Returns the text of the cause's exception, without its type; or NULL if it is not sought. */
static const char *quotable(const Cause *cause)
{
    const char *colon = strstr(cause->message, ": ");
    return colon && !is_assertion(cause) && strlen(colon + 2) >= SHORTEST_QUOTE ? colon + 2 : NULL;
}

static Cause *find_quoted(const Run *run, const GPtrArray *sought, const RunAttempt *attempt)
{
    g_autoptr(Tf__Attempt) details = run_details(run, attempt);
    for (guint i = 0; i < sought->len; i++) {
        const char *text = quotable(sought->pdata[i]);
        if (strstr(attempt->message, text) ||
            (details->output.len &&
             memmem(details->output.data, details->output.len, text, strlen(text))))
            return sought->pdata[i];
    }
    return NULL;
}

/* If the first test quotes nothing, the others are taken not to. */
static void fold_cause(const Run *run, const GPtrArray *sought, Cause *echo)
{
    CauseMember *members = (void *)echo->members->data;
    guint kept = 0;
    for (guint i = 0; i < echo->members->len; i++) {
        Cause *quoted = find_quoted(run, sought, members[i].test->decisive);
        if (quoted)
            g_array_append_val(quoted->members, members[i]);
        else if (i == 0)
            return;
        else
            members[kept++] = members[i];
    }
    g_array_set_size(echo->members, kept);
}

static int in_order_of_run(const void *a, const void *b)
{
    const CauseMember *x = a, *y = b;
    if (x->suite != y->suite)
        return x->suite < y->suite ? -1 : 1;
    return (x->test > y->test) - (x->test < y->test);
}

void echoes_fold(const Run *run, GPtrArray *causes)
{
    g_autoptr(GPtrArray) sought = g_ptr_array_new();
    for (guint i = 0; i < MIN(causes->len, CAUSES_SOUGHT); i++)
        if (quotable(causes->pdata[i]))
            g_ptr_array_add(sought, causes->pdata[i]);

    for (guint i = sought->len ? MIN(causes->len, CAUSES_SEARCHED) : 0; i-- > 0;) {
        Cause *cause = causes->pdata[i];
        if (is_assertion(cause))
            fold_cause(run, sought, cause);
        if (cause->members->len == 0)
            g_ptr_array_remove_index(causes, i);
    }
    for (guint i = 0; i < sought->len; i++)
        g_array_sort(((Cause *)sought->pdata[i])->members, in_order_of_run);
}
