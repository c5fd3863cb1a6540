#include "worker/adapters/ctest/plan.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "worker/adapters/ctest/regex.h"

#include <string.h>

#define FOREVER_S (3650.0 * 24 * 3600)

/* What decides the outcome, when the test runs. */
static const char *const for_running[] = {"DISABLED",
                                          "ENVIRONMENT_MODIFICATION",
                                          "FAIL_REGULAR_EXPRESSION",
                                          "FIXTURES_CLEANUP",
                                          "FIXTURES_SETUP",
                                          "PASS_REGULAR_EXPRESSION",
                                          "REQUIRED_FILES",
                                          "SKIP_REGULAR_EXPRESSION",
                                          "SKIP_RETURN_CODE",
                                          "WILL_FAIL",
                                          NULL};

/* What links tests, which takes them all; and what only describes one. */
static const char *const for_later[] = {"DEPENDS", "FIXTURES_REQUIRED", "LABELS", "DEF_SOURCE_LINE",
                                        NULL};

/* Tables from a name to a GPtrArray of suites. */
typedef struct {
    GHashTable *tests, *setups, *cleanups;
    GHashTable *unhonoured; /* By the property that they have. */
} Index;

GPtrArray *ctest_lister(const Tf__Settings *settings)
{
    GPtrArray *argv = g_ptr_array_new();
    g_ptr_array_add(argv, "ctest");
    g_ptr_array_add(argv, "--show-only=json-v1");
    for (size_t i = 0; i < settings->n_framework_args; i++)
        if (!g_str_has_prefix(settings->framework_args[i], "--gtest_"))
            g_ptr_array_add(argv, settings->framework_args[i]);
    g_ptr_array_add(argv, NULL);
    return argv;
}

json_t *ctest_parse_listing(const char *output, GError **error)
{
    /* The project's scripts may print before and after it. */
    const char *start = g_str_has_prefix(output, "{\n") ? output : strstr(output, "\n{\n");
    g_autoptr(json_t) listing = json_loads(start ? start : output, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *tests = json_object_get(listing, "tests");
    if (json_is_array(tests))
        return json_incref(tests);
    fail(error, "ctest printed no list of tests in JSON, which takes CMake 3.14 or later");
    return NULL;
}

static const char *text_of(json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static json_t *property_of(json_t *test, const char *name)
{
    size_t i;
    json_t *property;
    json_array_foreach (json_object_get(test, "properties"), i, property)
        if (strcmp(text_of(json_object_get(property, "name")), name) == 0)
            return json_object_get(property, "value");
    return NULL;
}

static GHashTable *table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
}

static GPtrArray *table_row(GHashTable *table, const char *name)
{
    if (!g_hash_table_contains(table, name))
        g_hash_table_insert(table, (char *)name, g_ptr_array_new());
    return g_hash_table_lookup(table, name);
}

static void table_add(GHashTable *table, json_t *names, Tf__Suite *suite)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        g_ptr_array_add(table_row(table, text_of(json_array_get(names, i))), suite);
}

static void add_texts(char ***list, size_t *count, json_t *texts)
{
    for (size_t i = 0; i < json_array_size(texts); i++) {
        *list = message_grow(*list, *count, sizeof(char *));
        (*list)[(*count)++] = g_strdup(text_of(json_array_get(texts, i)));
    }
}

static void add_facts(Tf__Suite *suite, const char *name, json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        MESSAGE_APPEND(suite, properties, fact_new(name, text_of(json_array_get(value, i))));
    if (json_is_true(value) || json_is_integer(value)) {
        g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);
        MESSAGE_APPEND(suite, properties, fact_new(name, text));
    }
}

/* Returns a group as CTEST_GROUP has it, or NULL if it asks for anything but GPUs. */
static char *describe_group(json_t *requirements)
{
    const char *type = text_of(json_object_get(json_array_get(requirements, 0), ".type"));
    g_autoptr(GString) text = g_string_new(type);
    size_t i;
    json_t *requirement;
    json_array_foreach (requirements, i, requirement) {
        if (strcmp(text_of(json_object_get(requirement, ".type")), type) != 0)
            return NULL;
        g_string_append_printf(text, " %" JSON_INTEGER_FORMAT,
                               json_integer_value(json_object_get(requirement, "slots")));
    }
    return strstr(type, "gpu") ? g_strdup(text->str) : NULL;
}

static bool add_resource_groups(Tf__Suite *suite, json_t *groups)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    uint32_t gpus = 0;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        json_t *requirements = json_object_get(json_array_get(groups, i), "requirements");
        g_ptr_array_add(texts, describe_group(requirements));
        if (!texts->pdata[i])
            return false;
        gpus += (uint32_t)json_array_size(requirements);
    }
    for (guint i = 0; i < texts->len; i++)
        MESSAGE_APPEND(suite, properties, fact_new(CTEST_GROUP, texts->pdata[i]));
    suite->needs->gpus_up_to = gpus;
    suite->needs->alone_on_gpus = gpus > 0;
    return true;
}

/* False if testfan cannot honour the property. */
static bool apply_property(Tf__Suite *suite, const char *name, json_t *value)
{
    Tf__Needs *needs = suite->needs;
    double number = CLAMP(json_number_value(value), 0, FOREVER_S);
    if (g_strv_contains(for_running, name))
        add_facts(suite, name, value);
    else if (strcmp(name, "WORKING_DIRECTORY") == 0)
        message_set(&suite->cwd, text_of(value));
    else if (strcmp(name, "ENVIRONMENT") == 0)
        add_texts(&suite->env, &suite->n_env, value);
    else if (strcmp(name, "TIMEOUT") == 0)
        suite->timeout_ms = (uint64_t)MAX(1, 1000 * (number > 0 ? number : FOREVER_S));
    else if (strcmp(name, "COST") == 0)
        suite->size_hint = (uint64_t)(1000 * number);
    else if (strcmp(name, "PROCESSORS") == 0)
        needs->cpus_up_to = (uint32_t)number;
    else if (strcmp(name, "RESOURCE_GROUPS") == 0)
        return add_resource_groups(suite, value);
    else if (strcmp(name, "RESOURCE_LOCK") == 0)
        add_texts(&needs->run_locks, &needs->n_run_locks, value);
    else if (strcmp(name, "RUN_SERIAL") == 0)
        needs->alone_on_node = json_is_true(value);
    else
        return g_strv_contains(for_later, name);
    return true;
}

static Tf__Suite *suite_of(json_t *test, const char *folder, const Index *index)
{
    /* Each folder of a project may have a test of the same name. */
    const char *name = text_of(json_object_get(test, "name"));
    GPtrArray *namesakes = table_row(index->tests, name);
    g_autofree char *numbered = g_strdup_printf("%s (%u)", name, namesakes->len + 1);
    Tf__Suite *suite = suite_new(namesakes->len ? numbered : name, "ctest");
    suite->one_test = true;
    g_ptr_array_add(namesakes, suite);
    table_add(index->setups, property_of(test, "FIXTURES_SETUP"), suite);
    table_add(index->cleanups, property_of(test, "FIXTURES_CLEANUP"), suite);

    size_t i;
    json_t *property;
    json_array_foreach (json_object_get(test, "properties"), i, property) {
        const char *key = text_of(json_object_get(property, "name"));
        if (!apply_property(suite, key, json_object_get(property, "value")))
            g_ptr_array_add(table_row(index->unhonoured, key), suite);
    }
    suite->pinned = suite->needs->cpus_up_to > 0;
    if (!g_path_is_absolute(suite->cwd)) {
        g_autofree char *cwd = g_build_filename(folder, suite->cwd, NULL);
        message_set(&suite->cwd, cwd);
    }
    /* The nodes share the build folder, so two such tests must not meet across them either. */
    if (suite->needs->alone_on_node)
        MESSAGE_APPEND(suite->needs, run_locks, g_strdup("RUN_SERIAL"));

    add_facts(suite, CTEST_ARGV, json_object_get(test, "command"));
    if (json_array_size(json_object_get(test, "command")) == 0) {
        MESSAGE_APPEND(suite, properties, fact_new(CTEST_NAME, name));
        MESSAGE_APPEND(suite, properties, fact_new(CTEST_FOLDER, folder));
    }
    return suite;
}

static void mark_linked(Tf__Suite *suite)
{
    if (!fact_find(suite->properties, suite->n_properties, CTEST_LINKED))
        MESSAGE_APPEND(suite, properties, fact_new(CTEST_LINKED, "yes"));
}

static void link_to(Tf__Suite *suite, char ***list, size_t *count, GHashTable *table, json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const GPtrArray *row = table_row(table, text_of(json_array_get(names, i)));
        for (guint j = 0; j < row->len; j++) {
            Tf__Suite *other = row->pdata[j];
            if (other == suite)
                continue;
            mark_linked(suite);
            mark_linked(other);
            *list = message_grow(*list, *count, sizeof(char *));
            (*list)[(*count)++] = g_strdup(other->name);
        }
    }
}

/* CTest has already put the order that fixtures need into DEPENDS. */
static void link_suite(Tf__Suite *suite, json_t *test, const Index *index)
{
    link_to(suite, &suite->after, &suite->n_after, index->tests, property_of(test, "DEPENDS"));
    if (json_is_true(property_of(test, "DISABLED")))
        return;
    json_t *fixtures = property_of(test, "FIXTURES_REQUIRED");
    link_to(suite, &suite->prerequisites, &suite->n_prerequisites, index->setups, fixtures);
    link_to(suite, &suite->brings, &suite->n_brings, index->setups, fixtures);
    link_to(suite, &suite->brings, &suite->n_brings, index->cleanups, fixtures);
}

static const char *const fixture_roles[] = {"FIXTURES_SETUP", "FIXTURES_REQUIRED",
                                            "FIXTURES_CLEANUP"};

/* `joined` leads from a fixture to one that shares a test with it. */
static const char *group_of(GHashTable *joined, const char *fixture)
{
    for (const char *next; (next = g_hash_table_lookup(joined, fixture));)
        fixture = next;
    return fixture;
}

/* Joins all fixtures of the test, and returns their group; NULL if it has none. */
static const char *join_fixtures(GHashTable *joined, json_t *test)
{
    const char *group = NULL;
    for (size_t role = 0; role < G_N_ELEMENTS(fixture_roles); role++) {
        json_t *names = property_of(test, fixture_roles[role]);
        for (size_t i = 0; i < json_array_size(names); i++) {
            const char *other = group_of(joined, text_of(json_array_get(names, i)));
            if (group && strcmp(group, other) != 0)
                g_hash_table_insert(joined, (char *)other, (char *)group);
            group = group ? group : other;
        }
    }
    return group;
}

/* A set-up may start a server, or write to its node's own disk. */
static void group_by_fixtures(json_t *tests, Tf__Suite **suites)
{
    g_autoptr(GHashTable) joined = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(tests); i++)
        join_fixtures(joined, json_array_get(tests, i));
    for (size_t i = 0; i < json_array_size(tests); i++)
        message_set(&suites[i]->needs->group, join_fixtures(joined, json_array_get(tests, i)));
}

static void warn_of_patterns(const Tf__Suite *suite, Tf__Plan *plan)
{
    for (size_t i = 0; i < suite->n_properties; i++) {
        const Tf__Fact *fact = suite->properties[i];
        if (!g_str_has_suffix(fact->key, "_REGULAR_EXPRESSION"))
            continue;
        g_autoptr(CtestRegex) regex = ctest_regex_new(fact->value);
        if (!regex)
            MESSAGE_APPEND(
                plan, warnings,
                g_strdup_printf("CTest test %s: %s \"%s\" is malformed, and never matches",
                                suite->name, fact->key, fact->value));
    }
}

static void warn_of_properties(GHashTable *unhonoured, Tf__Plan *plan)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(unhonoured), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next) {
        const GPtrArray *row = table_row(unhonoured, name->data);
        g_autofree char *more = g_strdup_printf(" and %s more", text_count(row->len - 1).text);
        MESSAGE_APPEND(plan, warnings,
                       g_strdup_printf("the CTest property %s is not honoured; it is set on %s%s",
                                       (char *)name->data, ((Tf__Suite *)row->pdata[0])->name,
                                       row->len > 1 ? more : ""));
    }
}

/* What works only when CTest runs the tests itself. It takes listing them for that. */
static void warn_of_settings(const char *folder, Tf__Plan *plan)
{
    static const char commands[] =
        "(?im)^\\s*set\\s*\\(\\s*CTEST_CUSTOM_POST_TEST\\s++(?!(\"\")?\\s*\\))";
    static const char options[] = "^--(timeout|repeat|resource-spec-file|stop-|output-junit)";
    g_autofree char *path = g_build_filename(folder, "CTestCustom.cmake", NULL);
    g_autofree char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL) &&
        g_regex_match_simple(commands, text, G_REGEX_RAW, 0))
        MESSAGE_APPEND(
            plan, warnings,
            g_strdup_printf("%s: CTEST_CUSTOM_POST_TEST runs before the tests, as they are listed",
                            path));
    for (size_t i = 0; i < plan->settings->n_framework_args; i++) {
        const char *word = plan->settings->framework_args[i];
        if (g_regex_match_simple(options, word, G_REGEX_RAW, 0))
            MESSAGE_APPEND(
                plan, warnings,
                g_strdup_printf("ctest's %s is ignored: its options only select tests", word));
    }
}

void ctest_plan(const char *folder, json_t *tests, Tf__Plan *plan)
{
    const Index index = {table_new(), table_new(), table_new(), table_new()};
    size_t first = plan->n_suites;
    size_t i;
    json_t *test;
    json_array_foreach (tests, i, test)
        MESSAGE_APPEND(plan, suites, suite_of(test, folder, &index));
    json_array_foreach (tests, i, test) {
        link_suite(plan->suites[first + i], test, &index);
        warn_of_patterns(plan->suites[first + i], plan);
    }
    if (plan->n_suites > first)
        group_by_fixtures(tests, plan->suites + first);
    warn_of_properties(index.unhonoured, plan);
    warn_of_settings(folder, plan);
    g_hash_table_unref(index.tests);
    g_hash_table_unref(index.setups);
    g_hash_table_unref(index.cleanups);
    g_hash_table_unref(index.unhonoured);
}
