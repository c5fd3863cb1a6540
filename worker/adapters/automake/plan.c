#include "worker/adapters/automake/plan.h"

#include "worker/process/capture.h"
#include "worker/process/environment.h"
#include "worker/process/origin.h"
#include "worker/process/scratch.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Every make of the recursion reads this first, from descriptor 3. */
static const char listing_rule[] = "check-am: testfan-list\n"
                                   "testfan-list:\n"
                                   "\t@printf '%s\\t%s\\t%s\\n' '$(CURDIR)' '$(strip $(TESTS))' "
                                   "'$(strip $(TEST_LOGS))' >>/dev/fd/4\n";

/* One folder of the build. */
typedef struct {
    const char *path, *prefix; /* The second begins the names of its suites. */
    const char *rules;         /* make's database. */
    GHashTable *by_log;        /* Its suites. */
} MakeFolder;

bool automake_claims(const char *path)
{
    g_autofree char *name = g_build_filename(path, "Makefile", NULL);
    FILE *file = g_file_test(name, G_FILE_TEST_IS_REGULAR) ? fopen(name, "re") : NULL;
    char line[256] = "";
    bool claims = file && fgets(line, sizeof line, file) && strstr(line, " by automake ");
    if (file)
        fclose(file);
    return claims;
}

/* There is no limit, since it may have much to build. */
static Capture *run_make(const char *const *words, Launch launch, const Tf__Settings *settings,
                         GError **error)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, "make");
    for (; *words; words++)
        g_ptr_array_add(argv, (char *)*words);
    for (size_t i = 0; i < settings->n_framework_args; i++)
        g_ptr_array_add(argv, settings->framework_args[i]);
    g_ptr_array_add(argv, NULL);
    launch.argv = (const char *const *)argv->pdata;
    return capture_run(&launch, 0, error);
}

/* Does all of "make check" but run the tests. Returns the lines that `listing_rule` writes. */
static char *build_and_list(const char *path, const Tf__Settings *settings, GError **error)
{
    int fds[] = {scratch_nameless_file(), scratch_nameless_file()};
    dprintf(fds[0], "%s", listing_rule);
    g_auto(GStrv) env = g_environ_setenv(environment_clean(), "MAKEFILES", "/dev/fd/3", true);
    g_autofree char *jobs = g_strdup_printf("-j%u", MAX(origin_cpus()->len, 1));
    const char *words[] = {"-s", jobs, "check", "MAKE=make -o check-TESTS -o check-local", NULL};
    Launch launch = {.env = (const char *const *)env, .cwd = path, .fds = fds, .n_fds = 2};
    g_autoptr(Capture) capture = run_make(words, launch, settings, error);
    g_autofree char *list = g_strdup_printf("/dev/fd/%d", fds[1]);
    char *lines = NULL;
    if (capture && capture_succeeded(capture, "make", error))
        g_file_get_contents(list, &lines, NULL, error);
    close(fds[0]);
    close(fds[1]);
    return lines;
}

static bool has_rule(const MakeFolder *folder, const char *pattern)
{
    return g_regex_match_simple(pattern, folder->rules, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

/* Any other driver, such as that for TAP, may give several results. */
static bool has_plain_driver(const MakeFolder *folder, const char *test, const char *base)
{
    const char *extension =
        strlen(test) > strlen(base) && test[strlen(base)] == '.' ? test + strlen(base) + 1 : "";
    g_autofree char *upper = g_ascii_strup(extension, -1),
                    *escaped = g_regex_escape_string(upper, -1);
    g_autofree char *pattern =
        g_strconcat("^", escaped, *extension ? "_" : "", "LOG_DRIVER :?= .*/test-driver$", NULL);
    return has_rule(folder, pattern);
}

static Tf__Suite *add_suite(const MakeFolder *folder, const char *own_name, Tf__Plan *plan)
{
    g_autofree char *name = g_strconcat(folder->prefix, own_name, NULL);
    Tf__Suite *suite = suite_new(name, "automake");
    message_set(&suite->cwd, folder->path);
    suite->one_test = true;
    MESSAGE_APPEND(plan, suites, suite);
    return suite;
}

static Tf__Suite *add_test(const MakeFolder *folder, const char *test, const char *log,
                           Tf__Plan *plan)
{
    Tf__Suite *suite = add_suite(folder, test, plan);
    MESSAGE_APPEND(suite, properties, fact_new(AUTOMAKE_TEST, test));
    g_hash_table_insert(folder->by_log, (char *)(log ? log : test), suite);
    if (!log)
        return suite;
    g_autofree char *base = g_strndup(log, strlen(log) - MIN(strlen(log), strlen(".log")));
    MESSAGE_APPEND(suite, properties, fact_new(AUTOMAKE_BASE, base));
    suite->one_test = has_plain_driver(folder, test, base);
    suite->no_split = suite->runs_on_load = !suite->one_test;
    return suite;
}

/* A project orders its tests by making one log depend on another. Returns whether any does. */
static bool link_logs(const MakeFolder *folder)
{
    bool has_links = false;
    g_autoptr(GRegex) rule =
        g_regex_new("^(\\S+\\.log):(.*)", G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(rule, folder->rules, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *log = g_match_info_fetch(match, 1), *needed = g_match_info_fetch(match, 2);
        Tf__Suite *suite = g_hash_table_lookup(folder->by_log, log);
        g_auto(GStrv) words = g_strsplit(needed, " ", -1);
        for (char **word = words; suite && *word; word++) {
            const Tf__Suite *other = g_hash_table_lookup(folder->by_log, *word);
            if (!other || other == suite)
                continue;
            MESSAGE_APPEND(suite, after, g_strdup(other->name));
            MESSAGE_APPEND(suite, brings, g_strdup(other->name));
            has_links = true;
        }
    }
    return has_links;
}

static void run_in_turn(Tf__Plan *plan, size_t first)
{
    for (size_t i = first; i < plan->n_suites; i++) {
        Tf__Suite *suite = plan->suites[i];
        suite->needs->alone_on_node = true;
        MESSAGE_APPEND(suite->needs, run_locks, g_strdup(suite->cwd));
    }
}

static void add_folder(const MakeFolder *folder, char **tests, char **logs, Tf__Plan *plan)
{
    size_t first = plan->n_suites;
    bool has_logs = g_strv_length(logs) == g_strv_length(tests);
    for (size_t i = 0; tests[i]; i++)
        if (!g_hash_table_contains(folder->by_log, has_logs ? logs[i] : tests[i]))
            add_test(folder, tests[i], has_logs ? logs[i] : NULL, plan);
    bool has_links = link_logs(folder);
    if (!has_logs || has_rule(folder, "^\\.NOTPARALLEL:")) {
        run_in_turn(plan, first);
        for (size_t i = first + 1; i < plan->n_suites && !has_links; i++)
            MESSAGE_APPEND(plan->suites[i], after, g_strdup(plan->suites[i - 1]->name));
    }
    if (!has_rule(folder, "^check-local:"))
        return;
    Tf__Suite *local = add_suite(folder, "check-local", plan);
    for (size_t i = first; plan->suites[i] != local; i++)
        MESSAGE_APPEND(local, after, g_strdup(plan->suites[i]->name));
}

static bool read_folder(const char *top, const char *line, Tf__Plan *plan, GError **error)
{
    g_auto(GStrv) fields = g_strsplit(line, "\t", 3);
    if (g_strv_length(fields) != 3)
        return true;
    /* With -q, make's status only says whether the target is up to date. */
    g_autoptr(Capture) rules = run_make((const char *[]){"-pqr", "Makefile", NULL},
                                        (Launch){.cwd = fields[0]}, plan->settings, error);
    if (!rules || (rules->exit.status != 1 && !capture_succeeded(rules, "make", error)))
        return false;
    const char *below = fields[0] + (g_str_has_prefix(fields[0], top) ? strlen(top) : 0);
    g_autofree char *prefix = g_strconcat(below + (*below == '/'), *below ? "/" : "", NULL);
    g_auto(GStrv) tests = g_strsplit(fields[1], " ", -1);
    g_auto(GStrv) logs = g_strsplit(fields[2], " ", -1);
    g_autoptr(GHashTable) by_log = g_hash_table_new(g_str_hash, g_str_equal);
    add_folder(&(MakeFolder){fields[0], prefix, rules->out->str, by_log}, tests, logs, plan);
    return true;
}

bool automake_discover(const char *path, Tf__Plan *plan, GError **error)
{
    g_autofree char *listing = build_and_list(path, plan->settings, error);
    g_autofree char *top = realpath(path, NULL);
    g_auto(GStrv) lines = g_strsplit(listing ? listing : "", "\n", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    size_t first = plan->n_suites;
    bool is_read = listing != NULL;
    for (char **line = lines; is_read && *line; line++)
        is_read =
            !g_hash_table_add(seen, *line) || read_folder(top ? top : path, *line, plan, error);
    for (size_t i = first; i < plan->n_suites; i++)
        plan->suites[i]->size_hint = plan->n_suites - i; /* They start in make's order. */
    g_prefix_error(error, "cannot build and list the tests of the Automake build in %s: ", path);
    return is_read;
}
