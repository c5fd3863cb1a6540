#include "reports/analysis/hardware.h"

#include <string.h>

static void obstacle_free(void *data)
{
    GpuObstacle *obstacle = data;
    g_free(obstacle->cause);
    g_free(obstacle->cure);
    g_free(obstacle);
}

static void add_obstacle(GPtrArray *obstacles, const char *cause, const char *cure)
{
    GpuObstacle *obstacle = g_new(GpuObstacle, 1);
    *obstacle = (GpuObstacle){g_strdup(cause), g_strdup(cure)};
    g_ptr_array_add(obstacles, obstacle);
}

/* Returns the value on the first node that has one, or NULL. */
static const char *find_fact(const Tf__Environment *const *nodes, size_t n_nodes, const char *key)
{
    for (size_t i = 0; i < n_nodes; i++) {
        const char *value = fact_find(nodes[i]->facts, nodes[i]->n_facts, key);
        if (value && *value)
            return value;
    }
    return NULL;
}

GPtrArray *hardware_obstacles(const Tf__Environment *const *nodes, size_t n_nodes)
{
    GPtrArray *obstacles = g_ptr_array_new_with_free_func(obstacle_free);
    if (g_strcmp0(find_fact(nodes, n_nodes, "env.SANDCASTLE"), "1") == 0 &&
        !find_fact(nodes, n_nodes, "torch.devices") &&
        g_strcmp0(find_fact(nodes, n_nodes, "env.PYTORCH_TEST_REMOTE_GPU"), "1") != 0)
        add_obstacle(obstacles,
                     "SANDCASTLE=1, which EasyBuild sets, makes PyTorch generate device-generic "
                     "tests for the CPU alone",
                     "add --all-devices to generate them for the GPU too; or set "
                     "PYTORCH_TEST_REMOTE_GPU=1 for the GPU alone");

    static const char *const filters[] = {"env.PYTORCH_TESTING_DEVICE_ONLY_FOR",
                                          "env.PYTORCH_TESTING_DEVICE_EXCEPT_FOR"};
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        const char *value = find_fact(nodes, n_nodes, filters[i]);
        bool only_for = i == 0;
        if (!value || (strstr(value, "cuda") != NULL) == only_for)
            continue;
        const char *name = filters[i] + strlen("env.");
        g_autofree char *cause = g_strdup_printf("%s=%s leaves the GPU out", name, value);
        g_autofree char *cure = g_strconcat("unset ", name, NULL);
        add_obstacle(obstacles, cause, cure);
    }

    if (find_fact(nodes, n_nodes, "torch.version") && !find_fact(nodes, n_nodes, "torch.cuda") &&
        !find_fact(nodes, n_nodes, "torch.hip") && !find_fact(nodes, n_nodes, "torch.xpu"))
        add_obstacle(obstacles, "this PyTorch was built without CUDA or ROCm",
                     "test a GPU build, or say --gpus none");
    return obstacles;
}

GPtrArray *hardware_mismatches(const Tf__Environment *node, size_t n_gpus)
{
    bool matters = n_gpus > 0 && find_fact(&node, 1, "torch.version");
    return matters ? hardware_obstacles(&node, 1) : g_ptr_array_new();
}
