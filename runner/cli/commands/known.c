/* testfan known */
#include "runner/cli/commands/commands.h"

#include "proto/util/text.h"
#include "reports/causes/causes.h"
#include "reports/compare/compare.h"
#include "reports/model/failures.h"

#include <string.h>

/* An entry that already covers the failure lends its reason, its hardware and its message, which
 * the user may have shortened. Else `reason` serves where there is no message. */
static char *entry_line(const char *suite, const Failure *failure, const Tf__KnownFailure *covering,
                        const char *reason)
{
    Tf__KnownFailure *entry =
        covering ? message_copy(covering) : message_new(&tf__known_failure__descriptor);
    message_set(&entry->suite, suite);
    message_set(&entry->test, failure->test);
    entry->exact = true;
    failure_record(failure, entry);
    if (covering && *covering->message)
        message_set(&entry->message, covering->message);
    if (!*entry->reason && !*entry->message)
        message_set(&entry->reason, reason);
    char *line = known_line(entry);
    message_free(entry);
    return line;
}

static void print_line(const char *line, bool acceptable)
{
    printf("%s%s\n", acceptable ? "" : "# Cannot be accepted; mend or exclude the suite: ", line);
}

/* "(exit)" gets a line for each fault, but many processes may have ended in the same one. */
static void print_test(const Run *run, KnownIndex *index, const RunSuite *suite,
                       const RunTest *test)
{
    g_autoptr(GPtrArray) attempts = failures_of_test(suite, test);
    g_autoptr(GHashTable) printed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < attempts->len; i++) {
        const RunAttempt *attempt = attempts->pdata[i];
        Failure failure = failures_describe(run, test, attempt);
        const Tf__KnownFailure *covering = failures_find_entry(index, run, suite, test, attempt);
        g_autofree char *line = entry_line(suite->name, &failure, covering, failure.gist);
        if (g_hash_table_add(printed, g_strdup(line)))
            print_line(line, strcmp(test->name, LOAD_TEST_NAME) != 0);
    }
}

static uint32_t print_failures(const Run *run, KnownIndex *index)
{
    uint32_t printed = 0;
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    for (guint i = 0; i < causes->len; i++) {
        const Cause *cause = causes->pdata[i];
        putchar('\n');
        for (guint j = 0; j < cause->members->len; j++, printed++) {
            const CauseMember *member = &g_array_index(cause->members, CauseMember, j);
            print_test(run, index, member->suite, member->test);
        }
    }
    return printed;
}

/* The tests of a comparison's list that are missing or newly skipped. */
static void print_absences(const Run *run, KnownIndex *index,
                           Tf__Comparison__Change *const *changes, size_t count)
{
    for (size_t i = 0, printed = 0; i < count; i++) {
        const Tf__Comparison__Change *change = changes[i];
        bool skipped = change->new_outcome == TF__OUTCOME__SKIPPED;
        if (!skipped && change->new_outcome != TF__OUTCOME__NOT_RUN)
            continue;
        const RunSuite *suite = run_find_suite(run, change->suite);
        const RunTest *test = suite ? run_find_test(run, suite, change->name) : NULL;
        Failure failure = failure_without_cause(change->name, change->new_outcome);
        const Tf__KnownFailure *covering =
            test ? test->known
                 : known_index_find(index, change->suite, change->name, NULL, &failure);
        g_autofree char *line = entry_line(change->suite, &failure, covering, change->message);
        if (printed++ == 0)
            putchar('\n');
        print_line(line, skipped || compare_is_removed(suite, test));
    }
}

static Status known_main(const Command *command, char **argv, GError **error)
{
    g_auto(GStrv) words = command_parse(command, NULL, argv, 1, 1, error);
    g_autoptr(Run) run = words ? run_load_merged(words[0], error) : NULL;
    if (!run)
        return STATUS_ERROR;

    puts("# Known failures, for testfan run --known-failures. Each line is\n"
         "#   SUITE::TEST  if outcome=OUTCOME [failures=N] [message=\"TEXT\"] [gpu=MODEL] "
         "[arch=ARCH]  [# REASON]\n"
         "# A message covers any that begins like it, whatever its numbers and paths.\n"
         "# In a name, * and ? are wildcards, unless it stands in double quotes.");
    g_autoptr(KnownIndex) index = known_index_new(run->plan->settings, run->environments);
    uint32_t printed = print_failures(run, index);
    const Tf__Comparison *comparison = run->comparison;
    if (comparison) {
        print_absences(run, index, comparison->missing, comparison->n_missing);
        print_absences(run, index, comparison->newly_skipped, comparison->n_newly_skipped);
        print_absences(run, index, comparison->accepted, comparison->n_accepted);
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
