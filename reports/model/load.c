/* Reading a run from its journal. */
#include "reports/model/fold.h"

#include "proto/util/error.h"

bool fold_journal(Run *run, const char *folder, FoldStep step, void *context, GError **error)
{
    g_autoptr(JournalReader) reader = journal_reader_open(folder, error);
    if (!reader)
        return false;

    g_autoptr(GError) problem = NULL;
    bool planned = false;
    uint64_t n_records = 0;
    for (;;) {
        JournalPlace place;
        g_autoptr(Tf__Record) record = journal_reader_next(reader, &place, &problem);
        if (!record)
            break;
        if (!step(context, record, place, &problem)) {
            g_prefix_error(&problem, "the journal is damaged: ");
            break;
        }
        planned |= record->kind_case == TF__RECORD__KIND_PLAN;
        n_records++;
    }
    run->n_records = n_records;

    g_prefix_error(&problem, "%s: ", folder);
    if (!planned && problem)
        return fail(error, "%s", problem->message);
    if (!planned)
        return fail(error, "%s holds no run: its journal ends before the plan", folder);
    if (problem && !run->damage)
        run->damage = g_strdup(problem->message);
    if (problem) {
        run->complete = false;
        run->resumable = run->knows.tree;
    }
    return true;
}

static bool apply(void *run, Tf__Record *record, JournalPlace place, GError **error)
{
    return run_apply(run, record, place, error);
}

Run *load_alone(const char *folder, GError **error)
{
    g_autoptr(Run) run = run_new(folder);
    if (!fold_journal(run, folder, apply, run, error))
        return NULL;
    run_settle(run);
    return g_steal_pointer(&run);
}
