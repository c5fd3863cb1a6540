#include "worker/process/environment.h"

#include "worker/process/origin.h"

#include <string.h>

/* Slurm's variables of the step go, and so do the two old names by which mpirun knows a job. Those
 * that merely describe the job or the node stay. */
static const char slurm_variables[] =
    "^(SLURM_(JOBID|NODELIST|PROCID|LOCALID|GTIDS|NTASKS\\w*|NPROCS|TASK_PID|TASKS_PER_NODE|"
    "STEP\\w*|SRUN_\\w*|LAUNCH_NODE_IPADDR|MPI_TYPE|PMIX?P?_\\w*|(CPU|MEM)_BIND\\w*|PTY_\\w*)|"
    "PMIXP_\\w*)=";

static const char launcher_variables[] =
    "^((OMPI|ORTE|PRTE|OPAL|PMIX?|HYDRA|HYDI)_|MPI_LOCAL|I_MPI_(INFO|HYDRA|PIN)|"
    "(PSM2_DEVICES|HFI_NO_BACKTRACE|IPATH_NO_BACKTRACE|MPIR_CVAR_CH3_INTERFACE_HOSTNAME|"
    "GFORTRAN_UNBUFFERED_PRECONNECTED)=)";

/* Among those, what a user or a module sets. */
static const char users_variables[] =
    "^((OMPI|PRTE|PMIX)_MCA_(?!orte_|ess|pmix=|initial_wdir|shmem_RUNTIME_QUERY_hint|"
    "mpi_oversubscribe|num_procs|cpu_type|mca_base_component_show_load_errors|prte_launch|"
    "hwloc_base_topo|PREFIXES)|"
    "(OMPI|PRTE)_ALLOW_RUN_AS_ROOT|OMPI_(CC|CXX|FC|\\w*FLAGS|LIBS)=|"
    "(OMPI|OPAL|PRTE|PMIX)_(\\w*PREFIX|\\w*DIR|HOME|ROOT)(?<!TMPDIR)=|"
    "HYDRA_(LAUNCHER|IFACE|BOOTSTRAP))";

static bool is_a_rank(char **env)
{
    return g_environ_getenv(env, "PMIX_RANK") || g_environ_getenv(env, "PMI_RANK") ||
           origin_has_mpirun_rank(env);
}

char **environment_without_launcher(char **env)
{
    g_autoptr(GRegex) slurm = g_regex_new(slurm_variables, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) launcher = g_regex_new(launcher_variables, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) users = g_regex_new(users_variables, G_REGEX_RAW, 0, NULL);
    bool launched = is_a_rank(env);
    char **kept = g_new0(char *, g_strv_length(env) + 1);
    for (size_t count = 0; *env; env++) {
        bool launchers = launched && g_regex_match(launcher, *env, 0, NULL) &&
                         !g_regex_match(users, *env, 0, NULL);
        if (!launchers && !g_regex_match(slurm, *env, 0, NULL))
            kept[count++] = g_strdup(*env);
    }
    return kept;
}

static void *clean_origin(void *unused G_GNUC_UNUSED)
{
    return environment_without_launcher(origin_environment());
}

char **environment_clean(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_strdupv(g_once(&once, clean_origin, NULL));
}

char **environment_change(char **env, const char *const *changes, size_t n_changes)
{
    for (size_t i = 0; i < n_changes; i++) {
        const char *equals = strchr(changes[i], '=');
        if (equals) {
            g_autofree char *name = g_strndup(changes[i], (size_t)(equals - changes[i]));
            env = g_environ_setenv(env, name, equals + 1, true);
        } else {
            env = g_environ_unsetenv(env, changes[i]);
        }
    }
    return env;
}
