#include "runner/config/config.h"
#include "runner/config/keys.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

static char *path;

static Tf__Plan *plan_from_bytes(const char *bytes, gssize length, GError **error)
{
    g_assert_true(g_file_set_contents(path, bytes, length, NULL));
    g_autoptr(Tf__Plan) plan = message_new(&tf__plan__descriptor);
    plan->settings = message_new(&tf__settings__descriptor);
    plan->conventions = message_new(&tf__conventions__descriptor);
    plan->settings->timeout_ms = 7000;
    MESSAGE_APPEND(plan, suites, suite_new("test_nn", "python"));
    MESSAGE_APPEND(plan, suites, suite_new("distributed/test_store", "python"));
    bool ok = config_load(path, plan->settings, error) && config_apply(plan, error);
    return ok ? g_steal_pointer(&plan) : NULL;
}

static Tf__Plan *plan_from(const char *text)
{
    g_autoptr(GError) error = NULL;
    Tf__Plan *plan = plan_from_bytes(text, -1, &error);
    g_assert_no_error(error);
    return plan;
}

static const Tf__Suite *find(const Tf__Plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->n_suites; i++)
        if (strcmp(plan->suites[i]->name, name) == 0)
            return plan->suites[i];
    g_error("no suite %s", name);
}

#define ASSERT_LIST(message, field, expected)                                                      \
    assert_list((message)->field, (message)->n_##field, expected)

static void assert_list(char *const *items, size_t count, const char *expected)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(joined, "%s%s", i ? "|" : "", items[i]);
    g_assert_cmpstr(joined->str, ==, expected);
}

static char *read_source(const char *name)
{
    g_autofree char *file = g_test_build_filename(G_TEST_DIST, name, NULL);
    char *text;
    g_assert_true(g_file_get_contents(file, &text, NULL, NULL));
    return text;
}

static void assert_is_site(const Tf__Plan *plan)
{
    g_assert_nonnull(plan);
    g_assert_cmpuint(plan->n_suites, ==, 4);
    ASSERT_LIST(plan, warnings, "");
    ASSERT_LIST(plan->settings, poison, "device lost #\\d+");

    const Tf__Suite *store = find(plan, "distributed/test_store");
    const Tf__Needs *needs = store->needs;
    g_assert_true(needs->gpus == 2 && needs->gpus_up_to == 4 && !needs->no_gpu);
    g_assert_true(needs->cpus == 8 && needs->memory_mb == 1536);
    g_assert_true(needs->alone_on_gpus && !needs->alone_on_node);
    g_assert_true(store->no_split && store->process_per_test);
    g_assert_true(store->timeout_ms == 1200000 && store->load_timeout_ms == 90000);
    g_assert_cmpuint(store->suite_timeout_ms, ==, 5400000);
    g_assert_true(store->retries_choice_case && store->retries == 0);
    ASSERT_LIST(needs, node_locks, "port|shm");
    ASSERT_LIST(needs, run_locks, "tree");
    ASSERT_LIST(store, env, "A=1|B=x y|C");
    ASSERT_LIST(store, args, "-k|not slow");
    ASSERT_LIST(store, after, "cpu/test_nn|cuda/test_nn");

    const Tf__Suite *cuda = find(plan, "cuda/test_nn");
    g_assert_cmpstr(cuda->variant, ==, "cuda");
    ASSERT_LIST(cuda, env, "DEVICE=cuda");
    ASSERT_LIST(cuda, prerequisites, "build");

    const Tf__Suite *build = find(plan, "build");
    g_assert_cmpstr(fact_find(build->properties, build->n_properties, "command"), ==,
                    "make -j4 && echo \"#done\"; true");
    g_assert_cmpstr(fact_find(build->properties, build->n_properties, "junit"), ==, "/src/out.xml");
    g_assert_true(build->no_split && build->runs_on_load);
}

static void test_ways_of_saving(void)
{
    static const char *const changes[][2] = {
        {"^", ""},
        {"\\A", "\xef\xbb\xbf"},
        {"\n", "\r\n"},
        {"\n", "\r"},
        {"\n\\z", ""},
        {"^", "\t"},
        {" = ", "="},
        {" = ", ": "},
        {"^\\w+|^\\[\\w+", "\\U\\0"},
        {"^(\\w+)_", "\\1-"},
        {"^(?!command).+$", "\\0  # a comment [really] isn't a \"value"},
        {"^(?!command).+$", "\\0 ; another"},
    };
    g_autofree char *site = read_source("tests/fixtures/config/site.ini");
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_autoptr(GRegex) regex = g_regex_new(changes[i][0], G_REGEX_MULTILINE, 0, NULL);
        g_autofree char *text = g_regex_replace(regex, site, -1, 0, changes[i][1], 0, NULL);
        g_autoptr(Tf__Plan) plan = plan_from(text);
        assert_is_site(plan);
    }
    static const char *const encodings[] = {"UTF-16LE", "UTF-16BE"};
    g_autofree char *marked = g_strconcat("\xef\xbb\xbf", site, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        gsize length;
        g_autofree char *bytes = g_convert(marked, -1, encodings[i], "UTF-8", NULL, &length, NULL);
        g_autoptr(Tf__Plan) plan = plan_from_bytes(bytes, (gssize)length, NULL);
        assert_is_site(plan);
    }
}

static void test_gpus(void)
{
    static const struct {
        const char *value;
        bool none;
        uint32_t least, most;
    } cases[] = {
        {"0", true, 0, 0},    {"None", true, 0, 0},          {"2", false, 2, 0},
        {"0-2", false, 0, 2}, {"all", false, 0, UINT32_MAX}, {"2 .. all", false, 2, UINT32_MAX}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            g_strconcat("[suite *]\ngpus = 3-9\n[suite *nn]\ngpus = ", cases[i].value, NULL);
        g_autoptr(Tf__Plan) plan = plan_from(text);
        const Tf__Needs *needs = find(plan, "test_nn")->needs;
        g_assert_cmpint(needs->no_gpu, ==, cases[i].none);
        g_assert_cmpuint(needs->gpus, ==, cases[i].least);
        g_assert_cmpuint(needs->gpus_up_to, ==, cases[i].most);
    }
}

static void test_lists(void)
{
    g_setenv("CONFIG_TEST", "a b", true);
    g_autoptr(Tf__Plan) plan = plan_from("[suite *]\n"
                                         "env = A=1, B=8.0;9.0 \\\n"
                                         "C='# $CONFIG_TEST'\n"
                                         "  # Between lines.\n"
                                         "  TIMEOUT=${CONFIG_TEST}:$CONFIG_TEST\n"
                                         "  retries = 3\n"
                                         "env.D = two words\n"
                                         "[suite test_nn]\n"
                                         "env = A=2\n");
    const Tf__Suite *suite = find(plan, "test_nn");
    ASSERT_LIST(suite, env, "B=8.0;9.0|C=# $CONFIG_TEST|TIMEOUT=a b:a b|D=two words|A=2");
    g_assert_cmpuint(suite->retries, ==, 3);
}

static void test_variants(void)
{
    g_autoptr(Tf__Plan) plan = plan_from("[suite b/test_nn]\ncpus = 2\n"
                                         "[suite *]\nvariant.a = X=a\nvariant.b =\nenv = X=0\n"
                                         "[suite test_nn]\nrequires = distributed/*\n");
    g_assert_cmpuint(plan->n_suites, ==, 4);
    const Tf__Suite *a = find(plan, "a/test_nn"), *b = find(plan, "b/test_nn");
    ASSERT_LIST(a, env, "X=a");
    ASSERT_LIST(b, env, "X=0");
    g_assert_true(a->needs->cpus == 0 && b->needs->cpus == 2);
    ASSERT_LIST(a, prerequisites, "a/distributed/test_store");
    ASSERT_LIST(b, prerequisites, "b/distributed/test_store");
}

static void test_unused_rule(void)
{
    g_autoptr(Tf__Plan) plan = plan_from("\n[suite test_nn.py]\nsplit = no\n");
    g_assert_cmpuint(plan->n_warnings, ==, 1);
    g_assert_true(g_str_has_suffix(plan->warnings[0],
                                   ":2: [suite test_nn.py]: \"test_nn.py\" "
                                   "matches no suite; did you mean \"test_nn\"?"));
}

static void test_errors(void)
{
    static const char *const cases[][2] = {
        {"gpus = 2", ":1: \"gpus\" is outside any section*"},
        {"[suit a]", ":1: [suit a]: *did you mean [suite GLOB]?"},
        {"[suite]", ":1: [suite]: *did you mean [suite GLOB]?"},
        {"[test_nn]", ":1: [test_nn]: *try [suite GLOB], *"},
        {"[suite a", ":1: *does not end with \"]\""},
        {"[suite a]\nsplit", ":2: [suite a]: \"split\" is not of the form*"},
        {"[suite a]\nGPU = 2", ":2: [suite a]: GPU: *did you mean \"gpus\"?"},
        {"[suite a]\nserial = yes", ":2: [suite a]: serial: *did you mean \"exclusive\"?"},
        {"[suite a]\ncolour = red", ":2: [suite a]: colour: *this section has: gpus, *"},
        {"[suite a]\njunit = x", ":2: [suite a]: junit: *belongs in a [command NAME] section"},
        {"[suite a]\ngpus =", ":2: [suite a]: gpus: the value is missing"},
        {"[suite a]\ngpus = -1", ":2: [suite a]: gpus: \"-1\" is not a number of GPUs*"},
        {"[suite a]\ngpus = 4-2", ":2: [suite a]: gpus: \"4-2\" is not*"},
        {"[suite a]\ngpus = 0,1", ":2: [suite a]: gpus: \"0,1\" is not*"},
        {"[suite a]\ncpus = 0", ":2: [suite a]: cpus: \"0\" is not a whole number*"},
        {"[suite a]\nmemory = 1,5G", ":2: [suite a]: memory: \"1,5G\" is not*"},
        {"[suite a]\nmemory = nan", ":2: [suite a]: memory: \"nan\" is not*"},
        {"[suite a]\nsplit = maybe", ":2: [suite a]: split: \"maybe\" is neither*"},
        {"[suite a]\ntimeout = soon", ":2: [suite a]: timeout: \"soon\" is not a duration*"},
        {"[suite a]\nenv = A=x y", ":2: [suite a]: env: \"y\" is not NAME=VALUE*"},
        {"[suite a]\nargs = 'x", ":2: [suite a]: args: a quote is not closed*"},
        {"[suite a]\ncwd = caf\xe9", ":2: [suite a]: cwd: the value is not UTF-8*"},
        {"[suite a]\nvariant = A=1", ":2: [suite a]: variant: write \"variant.NAME = *"},
        {"[suite a]\ngpus = 1\nGpus = 2", ":3: [suite a]: Gpus: line 2 has set this already"},
        {"[suite *]\nrequires = x", ":2: [suite *]: requires: \"x\" matches no suite"},
        {"[run]\npoison = (", ":2: [run]: poison: \"(\" is not a regular expression*"},
        {"[command a]\ngpus = 1", ":1: [command a]: \"command = ...\" is missing"},
        {"[command test_nn]\ncommand = true", ": two suites have the name \"test_nn\"*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(plan_from_bytes(cases[i][0], -1, &error));
        g_assert_true(g_str_has_prefix(error->message, path));
        if (!g_pattern_match_simple(cases[i][1], error->message + strlen(path)))
            g_assert_cmpstr(error->message, ==, cases[i][1]);
    }
}

/* The tables of the page have a row for each key and no other, and its examples are valid. */
static void test_manual(void)
{
    g_autofree char *page = read_source("docs/reference/configuration.md");
    g_auto(GStrv) rows =
        g_regex_split_simple("^\\| `(\\w+)(?:\\.NAME)?` \\|", page, G_REGEX_MULTILINE, 0);
    char **row = rows + 1;
    for (const Key *key = config_keys; key->name; key++, row += 2)
        g_assert_cmpstr(*row, ==, key->name);
    g_assert_null(*row);

    g_auto(GStrv) examples = g_regex_split_simple("```ini\n([^`]*)", page, 0, 0);
    g_assert_nonnull(examples[1]);
    for (char **example = examples + 1; *example; example += 2)
        message_free(plan_from(*example));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    close(g_file_open_tmp("config-XXXXXX.ini", &path, NULL));
    g_test_add_func("/config/ways-of-saving", test_ways_of_saving);
    g_test_add_func("/config/gpus", test_gpus);
    g_test_add_func("/config/lists", test_lists);
    g_test_add_func("/config/variants", test_variants);
    g_test_add_func("/config/unused-rule", test_unused_rule);
    g_test_add_func("/config/errors", test_errors);
    g_test_add_func("/config/manual", test_manual);
    int status = g_test_run();
    g_unlink(path);
    g_free(path);
    return status;
}
