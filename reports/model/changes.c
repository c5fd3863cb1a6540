#include "reports/model/changes.h"

ChangeList changes_list(const Tf__Comparison *comparison, int index)
{
#define LIST(field, title, one, many, regression)                                                  \
    {                                                                                              \
        (#field), title, one, many, regression, comparison->field, comparison->n_##field           \
    }
    const ChangeList lists[CHANGE_LISTS] = {
        LIST(new_failures, "New failures", "new failure", "new failures", true),
        LIST(missing, "Missing", "missing", "missing", true),
        LIST(newly_skipped, "Newly skipped", "newly skipped", "newly skipped", true),
        LIST(fixed, "Fixed", "fixed", "fixed", false),
        LIST(flaky, "Flaky", "flaky", "flaky", false),
        LIST(slower, "Much slower", "much slower", "much slower", false),
        LIST(accepted, "Accepted as known", "accepted", "accepted", false),
        LIST(still_failing, "Still failing", "still failing", "still failing", false),
        LIST(added, "Added", "added", "added", false),
    };
#undef LIST
    return lists[index];
}

size_t changes_regressions(const Tf__Comparison *comparison)
{
    return comparison->n_new_failures + comparison->n_missing + comparison->n_newly_skipped;
}
