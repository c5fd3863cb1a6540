#include "proto/message.h"

#include <string.h>

static Tf__Plan *plan_from(const char *text, GError **error)
{
    g_autoptr(json_t) json = json_loads(text, 0, NULL);
    g_assert_nonnull(json);
    return message_from_json(&tf__plan__descriptor, json, error);
}

static void test_from_json(void)
{
    g_autoptr(Tf__Plan) plan =
        plan_from("{\"pytorch\": true, \"suites\": [{\"name\": \"a\", \"args\": [\"-x\", \"y\"], "
                  "\"retries\": 0, \"timeout_ms\": 5000000000, \"needs\": {\"gpus\": 2}}]}",
                  NULL);
    g_autoptr(Tf__Plan) copy = message_copy(plan);
    const Tf__Suite *suite = copy->suites[0];
    g_assert_true(copy->pytorch);
    g_assert_cmpstr(suite->args[1], ==, "y");
    g_assert_cmpint(suite->retries_choice_case, ==, TF__SUITE__RETRIES_CHOICE_RETRIES);
    g_assert_cmpuint(suite->timeout_ms, ==, 5000000000);
    g_assert_cmpuint(suite->needs->gpus, ==, 2);
}

static void test_from_json_names_what_is_wrong(void)
{
    static const char *const cases[][2] = {
        {"{\"suites\": [{\"name\": \"a\"}, {\"nmae\": \"b\"}]}", "nmae"},
        {"{\"warnings\": [\"a\", 1]}", "warnings"},
        {"{\"suites\": {}}", "suites"},
        {"{\"suites\": [{\"needs\": {\"gpus\": -1}}]}", "gpus"},
        {"[]", "Plan"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(plan_from(cases[i][0], &error));
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static void test_append_to_a_copy(void)
{
    g_autoptr(Tf__Suite) suite = suite_new("gloo/a", "python");
    for (int i = 0; i < 100; i++) {
        MESSAGE_APPEND(suite, only, g_strdup_printf("%d", i));
        g_autoptr(Tf__Suite) old = suite;
        suite = message_copy(old);
    }
    g_assert_cmpuint(suite->n_only, ==, 100);
    g_assert_cmpstr(suite->only[99], ==, "99");
    g_assert_cmpstr(suite_own_name(suite), ==, "gloo/a");
    message_set(&suite->variant, "gloo");
    g_assert_cmpstr(suite_own_name(suite), ==, "a");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/message/from-json", test_from_json);
    g_test_add_func("/message/from-json-names-what-is-wrong", test_from_json_names_what_is_wrong);
    g_test_add_func("/message/append-to-a-copy", test_append_to_a_copy);
    return g_test_run();
}
