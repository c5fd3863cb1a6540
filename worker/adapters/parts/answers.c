#include "worker/adapters/parts/answers.h"

Answers answers_new(void)
{
    return (Answers){.names = g_ptr_array_new_with_free_func(g_free),
                     .results = g_ptr_array_new_with_free_func(message_free),
                     .output = excerpt_for_output()};
}

void answers_clear(Answers *answers)
{
    g_ptr_array_unref(answers->names);
    g_ptr_array_unref(answers->results);
    excerpt_clear(&answers->output);
}

void answers_add(Answers *answers, const char *name, const Tf__Attempt *result)
{
    g_ptr_array_add(answers->names, g_strdup(name));
    g_ptr_array_add(answers->results, message_copy(result));
}

void answers_load(Answers *answers, Task *task, const char *framework)
{
    Tf__TestList list = TF__TEST_LIST__INIT;
    list.names = (char **)answers->names->pdata;
    list.n_names = answers->names->len;
    task_loaded(task, &list, framework);
    answers->loaded = true;
}

void answers_feed(const Answers *answers, Task *task)
{
    if (!answers->loaded)
        return;
    g_autoptr(GString) output = excerpt_text(&answers->output);
    for (uint32_t test; task_take(task, &test);) {
        Tf__Attempt result = *(Tf__Attempt *)answers->results->pdata[test];
        if (result.output.len == 0)
            result.output = (ProtobufCBinaryData){output->len, (uint8_t *)output->str};
        task_test_ended(task, test, &result);
    }
    if (task_is_finished(task))
        task_done(task);
}
