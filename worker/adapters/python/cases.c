#include "worker/adapters/python/cases.h"

#include "proto/message.h"
#include "proto/outcome.h"
#include "reports/read/junit/junit.h"

static void add_case(const JunitCase *test, void *cases)
{
    /* The agent knows only two ways to fail. */
    const Tf__Attempt *attempt = test->attempt;
    Tf__Outcome outcome = attempt->outcome;
    if (outcome != TF__OUTCOME__ERROR && outcome_fails(outcome, attempt->strict))
        outcome = TF__OUTCOME__FAILED;
    const char *texts[] = {test->suite, test->name, outcome_name(outcome), attempt->message,
                           attempt->traceback};
    json_t *fields = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *valid = g_utf8_make_valid(texts[i], -1);
        json_array_append_new(fields, json_string(valid));
    }
    json_array_append_new(cases, fields);
}

void python_cases_write(const char *junit_path, const char *folder)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) cases = json_array();
    g_autoptr(json_t) answer = junit_read_file(junit_path, add_case, cases, &error)
                                   ? json_pack("{sO}", "cases", cases)
                                   : json_pack("{ss}", "problem", error->message);
    /* If this fails, so does the agent's reading, which it reports as an error of the load. */
    g_autofree char *path = g_build_filename(folder, "cases.json", NULL);
    json_dump_file(answer, path, 0);
}
