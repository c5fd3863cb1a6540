/* testfan known */
#include "runner/cli/commands/commands.h"

#include "proto/util/text.h"
#include "reports/analysis/causes.h"
#include "reports/known/known.h"

#include <string.h>

/* An entry that already covers the test lends its reason and its condition. */
static void print_entry(const char *suite, const char *test, const Tf__KnownFailure *covering,
                        const char *reason)
{
    Tf__KnownFailure entry = TF__KNOWN_FAILURE__INIT;
    if (covering)
        entry = *covering;
    entry.suite = (char *)suite;
    entry.test = (char *)test;
    entry.exact = true;
    if (!*entry.reason)
        entry.reason = (char *)reason;
    g_autofree char *line = known_line(&entry);
    bool acceptable = strcmp(test, LOAD_TEST_NAME) != 0;
    printf("%s%s\n", acceptable ? "" : "# Cannot be accepted; mend or exclude the suite: ", line);
}

static uint32_t print_failures(const Run *run)
{
    uint32_t printed = 0;
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    for (guint i = 0; i < causes->len; i++) {
        const Cause *cause = causes->pdata[i];
        putchar('\n');
        for (guint j = 0; j < cause->members->len; j++, printed++) {
            const CauseMember *member = &g_array_index(cause->members, CauseMember, j);
            print_entry(member->suite->name, member->test->name, member->test->known,
                        cause->message);
        }
    }
    return printed;
}

static void print_regressions(const char *what, Tf__Comparison__Change *const *changes,
                              size_t count)
{
    if (count)
        putchar('\n');
    for (size_t i = 0; i < count; i++) {
        g_autofree char *reason = g_strdup_printf("%s: %s", what, changes[i]->message);
        print_entry(changes[i]->suite, changes[i]->name, NULL, reason);
    }
}

static Status known_main(const Command *command, char **argv, GError **error)
{
    g_auto(GStrv) words = command_parse(command, NULL, argv, 1, 1, error);
    g_autoptr(Run) run = words ? run_load_merged(words[0], error) : NULL;
    if (!run)
        return STATUS_ERROR;

    puts("# Known failures, for testfan run --known-failures. Each line is\n"
         "#   SUITE::TEST  [if gpu=MODEL arch=ARCH]  [# REASON]\n"
         "# In a name, * and ? are wildcards, unless it stands in double quotes.");
    uint32_t printed = print_failures(run);
    if (run->comparison) {
        print_regressions("missing", run->comparison->missing, run->comparison->n_missing);
        print_regressions("newly skipped", run->comparison->newly_skipped,
                          run->comparison->n_newly_skipped);
    }
    if (printed < run->totals.failing)
        fprintf(stderr, "testfan: the run counts %s more failing than it names\n",
                text_count(run->totals.failing - printed).text);
    if (!run->complete)
        fputs("testfan: the run is incomplete, so these may not be all of its failures\n", stderr);
    return STATUS_PASSED;
}

const Command known_command = {
    .name = "known",
    .arguments = "RUN",
    .summary = "Print a run's failures as a file for --known-failures",
    .example = "testfan known runs/monday > known-failures.txt",
    .main = known_main,
};
