#include "reports/causes/causes.h"

#include "proto/util/text.h"
#include "reports/causes/echoes.h"
#include "reports/causes/traits.h"
#include "reports/failure/mismatch.h"
#include "reports/failure/signature.h"

#include <math.h>
#include <string.h>

enum {
    HEADLINE_BYTES = 400,
    /* Tracebacks cost a read of the journal each. If so many of a cause's give no difference, the
     * others are taken to give none. */
    TRACEBACKS_TRIED = 3,
};

typedef struct {
    Cause cause; /* First, so that a Group is freed as one. */
    guint order;
    guint tracebacks_in_vain;
} Group;

typedef struct {
    const Run *run;
    GPtrArray *groups;
    GHashTable *by_signature;
} Grouping;

static void group_free(void *pointer)
{
    Group *group = pointer;
    g_free(group->cause.message);
    g_free(group->cause.shared);
    g_array_unref(group->cause.members);
    g_free(group);
}

/* Takes the signature over. */
static Group *find_group(Grouping *grouping, char *signature, const char *headline)
{
    Group *group = g_hash_table_lookup(grouping->by_signature, signature);
    if (group) {
        g_free(signature);
        return group;
    }
    g_autofree char *capped = text_cap(headline, HEADLINE_BYTES);
    group = g_new(Group, 1);
    *group = (Group){
        .cause = {text_one_line(capped), g_array_new(false, false, sizeof(CauseMember)), NAN, NAN,
                  NAN, NAN, false, NULL},
        .order = grouping->groups->len,
    };
    g_ptr_array_add(grouping->groups, group);
    g_hash_table_insert(grouping->by_signature, signature, group);
    return group;
}

static void keep_greatest(double *greatest, double *allowed, double difference, double tolerance)
{
    if (difference > *greatest || (isnan(*greatest) && !isnan(difference))) {
        *greatest = difference;
        *allowed = tolerance;
    } else if (isnan(*greatest) && isnan(*allowed)) {
        *allowed = tolerance;
    }
}

static bool add_differences(Cause *cause, const char *message)
{
    Mismatch found;
    if (!message || !mismatch_read(message, &found))
        return false;
    keep_greatest(&cause->absolute, &cause->absolute_tolerance, found.absolute,
                  found.absolute_tolerance);
    keep_greatest(&cause->relative, &cause->relative_tolerance, found.relative,
                  found.relative_tolerance);
    cause->has_nan |= found.has_nan;
    return true;
}

static void add_differences_of_traceback(const Run *run, Group *group, const RunAttempt *attempt)
{
    Cause *cause = &group->cause;
    if (group->tracebacks_in_vain >= TRACEBACKS_TRIED && isnan(cause->absolute))
        return;
    g_autoptr(Tf__Attempt) details = run_details(run, attempt);
    g_autofree char *message = signature_exception(details->traceback, false);
    if (!add_differences(cause, message ? message : details->traceback))
        group->tracebacks_in_vain++;
}

/* The attempt's message, or a better one from its traceback. */
static char *telling_message(const Run *run, const RunAttempt *attempt)
{
    bool wrapper = signature_is_wrapper(attempt->message);
    if (!wrapper && *attempt->message)
        return g_strdup(attempt->message);
    g_autoptr(Tf__Attempt) details = run_details(run, attempt);
    char *message = signature_exception(details->traceback, wrapper);
    return message ? message : g_strdup(attempt->message);
}

static char *telling_headline(const Run *run, const RunAttempt *attempt, const char *message)
{
    g_autofree char *headline = signature_headline(message);
    if (!*headline)
        return g_strdup_printf("(%s, with no message)", outcome_name(attempt->outcome));
    if (!signature_is_vague(headline))
        return g_steal_pointer(&headline);
    g_autoptr(Tf__Attempt) details = run_details(run, attempt);
    g_autofree char *statement = signature_statement(details->traceback);
    if (!statement || strstr(headline, statement))
        return g_steal_pointer(&headline);
    return g_strdup_printf("%s, at: %s", headline, statement);
}

/* A verbose build prints its compiler's error, and leaves it out of the exception. */
static char *find_diagnostic(const Run *run, const RunAttempt *attempt, const char *message)
{
    /* The first line is the exception's own, which may speak of an error too. */
    char *diagnostic = signature_diagnostic(message + strcspn(message, "\n"));
    if (diagnostic || !signature_is_of_build(message))
        return diagnostic;
    g_autoptr(Tf__Attempt) details = run_details(run, attempt);
    g_autofree char *output =
        details->output.len
            ? text_printable((const char *)details->output.data, (gssize)details->output.len)
            : NULL;
    return output ? signature_diagnostic(output) : NULL;
}

static Group *group_of_failure(Grouping *grouping, const RunTest *test)
{
    if (!test->fails || !test->decisive)
        return NULL;
    g_autofree char *message = telling_message(grouping->run, test->decisive);
    g_autofree char *relayed = telling_headline(grouping->run, test->decisive, message);
    const char *headline = signature_unrelayed(relayed);
    /* A compiler's error is the cause, whatever was being built. What leads up to it is long. */
    g_autofree char *diagnostic = find_diagnostic(grouping->run, test->decisive, message);
    g_autofree char *type = signature_type(headline);
    g_autofree char *shown =
        diagnostic ? g_strconcat(type, *type ? ": " : "", diagnostic, NULL) : NULL;
    Group *group =
        find_group(grouping, signature_of_cause(diagnostic ? diagnostic : headline, test->name),
                   shown ? shown : headline);
    if (!add_differences(&group->cause, message))
        add_differences_of_traceback(grouping->run, group, test->decisive);
    return group;
}

/* Numbers stay, because to need two GPUs is another reason than to need eight. */
static Group *group_of_skip(Grouping *grouping, const RunTest *test)
{
    if (test->outcome != TF__OUTCOME__SKIPPED || !test->decisive)
        return NULL;
    const char *message = test->decisive->message;
    Group *group = g_hash_table_lookup(grouping->by_signature, message);
    if (group)
        return group;
    g_autofree char *headline = signature_headline(message);
    return find_group(grouping, signature_of(headline, test->name, false),
                      *headline ? headline : "(no reason given)");
}

static int largest_first(const void *a, const void *b)
{
    const Group *left = *(Group *const *)a, *right = *(Group *const *)b;
    if (left->cause.members->len != right->cause.members->len)
        return left->cause.members->len > right->cause.members->len ? -1 : 1;
    return left->order < right->order ? -1 : 1;
}

static GPtrArray *group_tests(const Run *run, Group *(*group_of)(Grouping *, const RunTest *),
                              CauseFilter includes, void *data)
{
    g_autoptr(GHashTable) by_signature =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Grouping grouping = {run, g_ptr_array_new_with_free_func(group_free), by_signature};
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        for (uint32_t i = 0; i < suite->n_tests; i++) {
            CauseMember member = {suite, &suite->tests[i]};
            Group *group =
                !includes || includes(member.test, data) ? group_of(&grouping, member.test) : NULL;
            if (group)
                g_array_append_val(group->cause.members, member);
        }
    }
    g_ptr_array_sort(grouping.groups, largest_first);
    return grouping.groups;
}

GPtrArray *causes_of_failures(const Run *run)
{
    return causes_of_some_failures(run, NULL, NULL);
}

GPtrArray *causes_of_some_failures(const Run *run, CauseFilter includes, void *data)
{
    GPtrArray *causes = group_tests(run, group_of_failure, includes, data);
    echoes_fold(run, causes);
    g_ptr_array_sort(causes, largest_first);
    g_autoptr(Variety) variety = causes->len > 0 ? traits_variety(run) : NULL;
    for (guint i = 0; i < causes->len; i++) {
        Cause *cause = causes->pdata[i];
        g_autoptr(GPtrArray) tests = g_ptr_array_new();
        for (guint j = 0; j < cause->members->len; j++)
            g_ptr_array_add(tests, (void *)g_array_index(cause->members, CauseMember, j).test);
        cause->shared = traits_shared(tests, variety);
    }
    return causes;
}

GPtrArray *causes_of_skips(const Run *run)
{
    return group_tests(run, group_of_skip, NULL, NULL);
}

static void append_difference(GString *text, const char *kind, double difference, double tolerance)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (isnan(difference))
        return;
    g_string_append_printf(text, "%s%s %s", text->len ? ", " : "greatest difference ",
                           g_ascii_formatd(number, sizeof number, "%.3g", difference), kind);
    if (!isnan(tolerance))
        g_string_append_printf(text, " (%s allowed)",
                               g_ascii_formatd(number, sizeof number, "%.3g", tolerance));
}

char *cause_differences(const Cause *cause)
{
    GString *text = g_string_new(NULL);
    append_difference(text, "absolute", cause->absolute, cause->absolute_tolerance);
    append_difference(text, "relative", cause->relative, cause->relative_tolerance);
    if (cause->has_nan)
        g_string_append(text, text->len ? "; also a difference of NaN" : "a difference of NaN");
    return g_string_free(text, text->len == 0);
}

char *cause_remarks(const Cause *cause)
{
    g_autofree char *differences = cause_differences(cause);
    if (cause->shared && differences)
        return g_strconcat(cause->shared, "; ", differences, NULL);
    return g_strdup(differences ? differences : cause->shared);
}

const char *causes_last_failure(const RunTest *test)
{
    for (const RunAttempt *attempt = test->last; attempt; attempt = attempt->previous)
        if (outcome_fails(attempt->outcome, attempt->strict))
            return attempt->message;
    return "";
}
