#include "worker/mpi/guest.h"

#include "worker/process/keeper_link.h"
#include "worker/process/origin.h"
#include "worker/process/scratch.h"

#define BINDING_VARIABLE "TESTFAN_BINDING"

enum { MOST_TASKS = 4096 };

/* Two launchers would bind their ranks to the same first cores, and count the whole node's as
 * theirs. Ranks that share a core must not spin. */
static const char *const for_mpiexec[][2] = {
    {"OMPI_MCA_hwloc_base_binding_policy", "none"},
    {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
    {"OMPI_MCA_mpi_yield_when_idle", "1"},
    {"PRTE_MCA_hwloc_default_binding_policy", "none"},
    {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
    {"I_MPI_PIN", "off"},
};

/* srun takes a line of this for each of its tasks. */
static const char *host_file(void)
{
    static const char *path;
    if (path)
        return path;
    g_autoptr(GString) lines = g_string_new(NULL);
    for (int i = 0; i < MOST_TASKS; i++)
        g_string_append_printf(lines, "%s\n", origin_node());
    return path = scratch_share_file(lines->str, lines->len);
}

/* Slurm starts a task afresh, with the CPUs and GPUs of its step. This runs after that. */
static const char *task_prolog(void)
{
    static const char *path;
    if (path)
        return path;
    g_autoptr(GString) script = g_string_new("#!/bin/sh\nfor setting in $" BINDING_VARIABLE
                                             "; do echo \"export $setting\"; done\n"
                                             "taskset -pc \"${" KEEPER_CPUS_VARIABLE ":-");
    for (guint i = 0; i < origin_cpus()->len; i++)
        g_string_append_printf(script, "%s%u", i ? "," : "",
                               g_array_index(origin_cpus(), uint32_t, i));
    g_string_append(script, "}\" \"$SLURM_TASK_PID\" >/dev/null 2>&1\nexit 0\n");
    return path = scratch_share_file(script->str, script->len);
}

static char **confine_srun(char **env)
{
    g_autoptr(GString) binding = g_string_new(NULL);
    for (char **variable = env; *variable; variable++)
        if (g_regex_match_simple("^(\\w+_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK)=",
                                 *variable, G_REGEX_RAW, 0))
            g_string_append_printf(binding, "%s ", *variable);
    env = g_environ_setenv(env, BINDING_VARIABLE, binding->str, true);
    /* Without the first it would wait for ever for the step that testfan itself is in. */
    env = g_environ_setenv(env, "SLURM_OVERLAP", "1", false);
    env = g_environ_setenv(env, "SLURM_OVERCOMMIT", "1", false);
    env = g_environ_setenv(env, "SLURM_HOSTFILE", host_file(), false);
    return g_environ_setenv(env, "SLURM_TASK_PROLOG", task_prolog(), false);
}

char **guest_confine(char **env)
{
    for (size_t i = 0; i < G_N_ELEMENTS(for_mpiexec); i++)
        env = g_environ_setenv(env, for_mpiexec[i][0], for_mpiexec[i][1], false);
    return g_environ_getenv(env, "SLURM_JOB_ID") ? confine_srun(env) : env;
}

char **guest_let_out(char **env)
{
    static const char *const names[] = {
        "SLURM_HOSTFILE", "SLURM_TASK_PROLOG",   "SLURM_JOB_NUM_NODES", "SLURM_NNODES",
        "SLURM_GPUS",     "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_TASK", KEEPER_CPUS_VARIABLE};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        env = g_environ_unsetenv(env, names[i]);
    return env;
}
