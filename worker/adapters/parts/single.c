#include "worker/adapters/parts/single.h"

#include "proto/util/text.h"
#include "worker/adapters/parts/last_words.h"

enum { TAIL_BYTES = 8192 };

Single single_new(Task *task)
{
    return (Single){.task = task, .tail = excerpt_for_tail(TAIL_BYTES)};
}

void single_clear(Single *single)
{
    excerpt_clear(&single->tail);
}

void single_load(Single *single, const char *framework)
{
    char *name = (char *)suite_own_name(task_suite(single->task));
    Tf__TestList list = TF__TEST_LIST__INIT;
    list.names = &name;
    list.n_names = 1;
    single->loaded = true;
    task_loaded(single->task, &list, framework);
}

bool single_begin(Single *single)
{
    uint32_t test;
    if (!single->loaded || single->begun)
        return false;
    single->begun = task_take(single->task, &test);
    if (single->begun)
        task_test_began(single->task, test);
    else if (task_is_finished(single->task))
        task_done(single->task);
    return single->begun;
}

void single_output(Single *single, const char *bytes, size_t length)
{
    task_output(single->task, bytes, length);
    excerpt_add(&single->tail, bytes, length);
}

char *single_describe(const Single *single, const Exit *exit)
{
    g_autofree char *ending = exit_describe(exit);
    g_autofree char *line = last_words_of(&single->tail);
    return g_strconcat(ending, *line ? ": " : "", line, NULL);
}

bool single_died(Single *single, const Exit *exit)
{
    bool died = exit->signal || exit->timed_out || exit->problem;
    if (died)
        task_died(single->task, exit);
    return died;
}

void single_end(Single *single, Tf__Outcome outcome, const char *message)
{
    Tf__Attempt result = TF__ATTEMPT__INIT;
    result.outcome = outcome;
    result.strict = outcome == TF__OUTCOME__XPASSED;
    result.message = (char *)(outcome == TF__OUTCOME__PASSED ? "" : message);
    task_test_ended(single->task, 0, &result);
    task_done(single->task);
}
