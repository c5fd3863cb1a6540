#include "worker/adapters/adapters.h"

#include "proto/util/error.h"
#include "worker/adapters/automake/automake.h"
#include "worker/adapters/command.h"
#include "worker/adapters/ctest/ctest.h"
#include "worker/adapters/foreign.h"
#include "worker/adapters/gtest/gtest.h"
#include "worker/adapters/meson/meson.h"
#include "worker/adapters/python/discover.h"
#include "worker/adapters/python/python.h"
#include "worker/adapters/python/pytorch.h"
#include "worker/process/capture.h"

#include <string.h>
#include <unistd.h>

const Adapter *const adapters[N_ADAPTERS] = {&ctest_adapter, &meson_adapter,  &automake_adapter,
                                             &gtest_adapter, &python_adapter, &command_adapter};

const Adapter *adapter_find(const char *name)
{
    for (size_t i = 0; i < N_ADAPTERS; i++)
        if (strcmp(adapters[i]->name, name) == 0)
            return adapters[i];
    return NULL;
}

uint32_t adapters_to_probe(const Tf__Plan *plan)
{
    uint32_t set = 0;
    for (size_t i = 0; i < N_ADAPTERS; i++) {
        bool is_used = !plan;
        for (size_t j = 0; !is_used && j < plan->n_suites; j++)
            is_used = strcmp(plan->suites[j]->adapter, adapters[i]->name) == 0;
        if (is_used && adapters[i]->probe)
            set |= 1U << i;
    }
    return set;
}

bool adapter_may_find_tests(const char *folder)
{
    return ctest_adapter.claims(folder) || meson_adapter.claims(folder) ||
           automake_adapter.claims(folder) ||
           (python_discover_sees_files(folder) && foreign_check(folder, NULL)) ||
           gtest_adapter.claims(folder);
}

static bool discover_path(const char *path, Tf__Plan *plan, GError **error)
{
    if (access(path, R_OK) != 0)
        return fail_errno(error, "%s", path);
    /* Many a tree has a few Python tests beside its own, whose pass would say little. */
    bool wants_python = *plan->settings->framework || pytorch_is_tree(path);
    if (wants_python && (meson_adapter.claims(path) || automake_adapter.claims(path)) &&
        python_discover_sees_files(path))
        return python_adapter.discover(path, plan, error);
    for (size_t i = 0; i < N_ADAPTERS; i++) {
        if (adapters[i] == &python_adapter && !wants_python && !foreign_check(path, error))
            return false;
        if (adapters[i]->claims && adapters[i]->claims(path))
            return adapters[i]->discover(path, plan, error);
    }
    return fail(
        error, "%s holds no Python tests, GoogleTest program, or build of CMake, Meson or Automake",
        path);
}

bool adapter_discover(Tf__Plan *plan, GError **error)
{
    const Tf__Settings *settings = plan->settings;
    for (size_t i = 0; i < settings->n_paths; i++)
        if (!discover_path(settings->paths[i], plan, error))
            return false;
    return settings->n_modules == 0 || python_adapter.discover(NULL, plan, error);
}

void adapter_cancel_discovery(void)
{
    capture_cancel_all();
}
