#include "reports/model/repeat.h"

#include "proto/util/text.h"
#include "reports/model/fold.h"

#include <string.h>

/* Returns the framework's options on one line, without those that are known to select nothing. */
static char *selecting_words(char *const *words, size_t count)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        if (!g_regex_match_simple("^(-[vqsl]+|-r[a-zA-Z]+|--(verbose|quiet|showlocals|full-trace)|"
                                  "--(tb|capture|color|durations|log-[a-z-]+)=.*)$",
                                  words[i], G_REGEX_RAW, 0))
            g_string_append_printf(text, "%s\n", words[i]);
    return g_string_free(text, FALSE);
}

static bool may_select_less(char *const *before, size_t n_before, char *const *now, size_t n_now)
{
    g_autofree char *old = selecting_words(before, n_before), *new = selecting_words(now, n_now);
    return *new &&strcmp(old, new) != 0;
}

bool repeat_is_filtered(const Tf__Settings *before, const Tf__Settings *now)
{
    /* A sample holds every smaller one. */
    bool samples_less = now->sample > 0 && (before->sample == 0 || now->sample < before->sample);
    return samples_less || may_select_less(before->framework_args, before->n_framework_args,
                                           now->framework_args, now->n_framework_args);
}

bool repeat_has_suite(const Tf__Plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->n_suites; i++)
        if (strcmp(plan->suites[i]->name, name) == 0)
            return true;
    return false;
}

bool repeat_has_fixture_users(const Run *run, const Tf__Plan *rerun, const RunSuite *suite)
{
    for (size_t i = 0; run_suite_failed_as_cleanup(suite) && i < suite->spec->n_after; i++) {
        const char *user = suite->spec->after[i];
        if (run_find_suite(run, user) && !repeat_has_suite(rerun, user))
            return false;
    }
    return true;
}

bool repeat_may_lack_variants(const Tf__Plan *rerun, const Tf__Suite *again)
{
    g_autofree char *ending = g_strconcat("/", suite_own_name(again), NULL);
    for (size_t i = 0; i < rerun->n_excluded; i++)
        if (g_str_has_suffix(rerun->excluded[i]->suite, ending))
            return true;
    for (size_t i = 0; i < rerun->settings->n_include; i++)
        if (text_matches(rerun->settings->include[i], suite_own_name(again)))
            return false;
    return rerun->settings->n_include > 0;
}

bool repeat_is_whole(const Run *run, const Tf__Suite *before, const Tf__Plan *rerun,
                     const Tf__Suite *again)
{
    if (again->n_only > 0 || repeat_is_filtered(run->plan->settings, rerun->settings))
        return false;
    return !run->knows.tests ||
           !may_select_less(before->args, before->n_args, again->args, again->n_args);
}

static bool is_of_rerun(const Run *run, const RunAttempt *attempt)
{
    return attempt && attempt->source == run->n_reruns;
}

static bool is_only_in_log(const Run *run, const RunTest *test)
{
    return !run->knows.tests && (!test->last || test->last->source == 0);
}

bool repeat_is_fixture(const char *name)
{
    return g_regex_match_simple("(^|::)(setUp|tearDown)(Class|Module)$", name, G_REGEX_RAW, 0);
}

/* A log may also name a test without its class. */
static bool is_another_name(const Run *run, const RunSuite *suite, const char *name)
{
    if (repeat_is_fixture(name))
        return true;
    g_autofree char *ending = g_strconcat("::", name, NULL);
    bool found = false;
    for (const RunTest *test = suite->tests; test < suite->tests + suite->n_listed; test++) {
        if (is_only_in_log(run, test) || !g_str_has_suffix(test->name, ending))
            continue;
        if (test->outcome == TF__OUTCOME__SKIPPED)
            return false;
        found = true;
    }
    return found;
}

/* The rerun replaces what a log counts and names, but for failures that it did not run. */
static void replace_log(Run *run, RunSuite *suite, uint32_t n_repeated)
{
    Unnamed *unnamed = &run->fold->suites[suite - run->suites].unnamed;
    uint32_t logged = unnamed->tally ? unnamed->tally->tests : 0, kept = 0;
    g_clear_pointer(&unnamed->tally, message_free);
    if (n_repeated < logged)
        g_ptr_array_add(run->shortfalls,
                        g_strdup_printf("%s: %s in the log, and %s in the rerun", suite->name,
                                        text_count(logged).text, text_count(n_repeated).text));

    g_autofree RunTest *tests = g_new(RunTest, suite->n_listed);
    for (const RunTest *test = suite->tests; test < suite->tests + suite->n_listed; test++)
        if (!is_only_in_log(run, test) || (test->fails && !is_another_name(run, suite, test->name)))
            tests[kept++] = *test;
    memcpy(suite->tests, tests, kept * sizeof(RunTest));
    fold_resize_tests(run, suite, kept, NULL);
}

void repeat_conclude(Run *run, const Repeated *repeated)
{
    RunSuite *suite = &run->suites[repeated->index];
    SuiteFold *fold = &run->fold->suites[repeated->index];
    if (!repeated->whole || !repeated->tests)
        return;
    bool any_ran = false;
    for (guint i = 0; i < repeated->tests->len; i++) {
        const RunTest *test = &suite->tests[g_array_index(repeated->tests, uint32_t, i)];
        if (!is_of_rerun(run, test->last) || !test->final ||
            test->last->outcome == TF__OUTCOME__NOT_RUN)
            return;
        any_ran |= test->last->outcome != TF__OUTCOME__SKIPPED;
    }
    fold->end_owed = false;
    if (!fold_end_seen(run, suite) || (repeated->tests->len == 0 && !fold->any_ended))
        return;
    if (!run->knows.tests && any_ran)
        replace_log(run, suite, repeated->tests->len);

    /* A test that ran then and not now may be the one that caused the fault at exit. */
    for (uint32_t i = 0; i < suite->n_listed; i++)
        if (suite->tests[i].outcome != TF__OUTCOME__SKIPPED &&
            !is_of_rerun(run, suite->tests[i].decisive))
            return;
    if (!is_of_rerun(run, fold->exit.last) && (any_ran || run->knows.tests))
        fold->exit = (RunTest){.name = fold->exit.name};
}

static void note_change(Run *run, char *text)
{
    if (g_ptr_array_find_with_equal_func(run->build_changes, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(run->build_changes, text);
}

void repeat_compare_sources(Run *run, const Tf__Plan *rerun)
{
    g_autoptr(GHashTable) before = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < run->plan->n_sources; i++)
        g_hash_table_insert(before, run->plan->sources[i]->path, run->plan->sources[i]);
    const char *first = NULL;
    uint32_t changed = 0;
    for (size_t i = 0; i < rerun->n_sources; i++) {
        const Tf__SourceFile *now = rerun->sources[i],
                             *old = g_hash_table_lookup(before, now->path);
        if (old && (old->crc != now->crc || old->bytes != now->bytes) && changed++ == 0)
            first = now->path;
    }
    if (changed > 0)
        note_change(run, g_strdup_printf("%s file%s of the tests changed, such as %s",
                                         text_count(changed).text, text_plural(changed), first));
}

void repeat_compare_build(Run *run, const Tf__Environment *before, const Tf__Environment *now)
{
    for (size_t i = 0; before && i < now->n_facts; i++) {
        const Tf__Fact *fact = now->facts[i];
        /* A rerun probes only what its suites use, so a fact that one lacks means nothing. */
        const char *old = fact_find(before->facts, before->n_facts, fact->key);
        if (fact->identity && old && strcmp(old, fact->value) != 0)
            note_change(run,
                        g_strdup_printf("%s was %s, and then %s", fact->key, old, fact->value));
    }
}
