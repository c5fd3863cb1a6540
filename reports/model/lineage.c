#include "reports/model/lineage.h"

#include "proto/util/error.h"
#include "reports/model/state.h"

#include <stdlib.h>
#include <string.h>

static Tf__Plan *read_plan(const char *folder, GError **error)
{
    g_autoptr(JournalReader) reader = journal_reader_open(folder, error);
    if (!reader)
        return NULL;
    g_autoptr(GError) problem = NULL;
    g_autoptr(Tf__Record) record = journal_reader_next(reader, NULL, &problem);
    if (record && record->kind_case == TF__RECORD__KIND_PLAN)
        return g_steal_pointer(&record->plan);
    if (problem)
        fail(error, "%s: %s", folder, problem->message);
    else
        fail(error, "%s holds no run: its journal does not start with a plan", folder);
    return NULL;
}

static char *parent_folder(const char *folder, const char *parent_path)
{
    g_autofree char *path = g_path_is_absolute(parent_path)
                                ? g_strdup(parent_path)
                                : g_build_filename(folder, parent_path, NULL);
    char *resolved = realpath(path, NULL);
    return resolved ? resolved : g_steal_pointer(&path);
}

GPtrArray *lineage_of(const char *folder, GError **error)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_strdup(folder));
    g_autoptr(Tf__Plan) plan = read_plan(folder, error);
    while (plan && *plan->parent_path) {
        g_autoptr(Tf__Plan) child = g_steal_pointer(&plan);
        const char *child_folder = g_ptr_array_index(folders, folders->len - 1);
        if (folders->len == MAX_SOURCES) {
            fail(error, "%s: its parents go round in a circle, or are more than %d", folder,
                 MAX_SOURCES - 1);
            return NULL;
        }
        char *parent = parent_folder(child_folder, child->parent_path);
        g_ptr_array_add(folders, parent);
        plan = read_plan(parent, error);
        if (!plan) {
            g_prefix_error(error, "cannot read the run that %s repeats: ", child_folder);
        } else if (strcmp(plan->id, child->parent_id) != 0) {
            fail(error, "%s now holds another run than the one that %s repeats", parent,
                 child_folder);
            return NULL;
        }
    }
    return plan ? g_steal_pointer(&folders) : NULL;
}

static bool holds_run(const char *folder, const char *id)
{
    g_autoptr(Tf__Plan) plan = read_plan(folder, NULL);
    return plan && strcmp(plan->id, id) == 0;
}

char *lineage_find_baseline(const char *folder, const Tf__Settings *settings, GError **error)
{
    if (!*settings->baseline_id || holds_run(settings->baseline, settings->baseline_id))
        return g_strdup(settings->baseline);
    g_autofree char *name = g_path_get_basename(settings->baseline);
    g_autofree char *path = g_build_filename("..", name, NULL);
    g_autofree char *beside = parent_folder(folder, path);
    if (holds_run(beside, settings->baseline_id))
        return g_steal_pointer(&beside);

    g_autoptr(Tf__Plan) other = read_plan(settings->baseline, error);
    if (other)
        fail(error, "%s now holds another run than the one that was named as the baseline",
             settings->baseline);
    return NULL;
}
