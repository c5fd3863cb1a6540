#include "worker/process/environment.h"

#include "proto/transport/uplink.h"
#include "worker/process/origin.h"

#include <string.h>

/* What tells an mpiexec that it is in a job, whose nodes it would then use, or tells a program that
 * it is one of the job's tasks. What merely describes the job or the node stays. */
static const char scheduler_variables[] =
    "^(SLURM_(JOBID|NODELIST|PROCID|LOCALID|GTIDS|NTASKS\\w*|NPROCS|TASK_PID|TASKS_PER_NODE|"
    "STEP\\w*|SRUN_\\w*|LAUNCH_NODE_IPADDR|PMIX?P?_\\w*|(CPU|MEM)_BIND\\w*|PTY_\\w*)|"
    "PMIXP_\\w*|"
    "PBS_(JOBID|ENVIRONMENT|NODEFILE|JOBCOOKIE|MOMPORT|V?NODENUM|TASKNUM)|"
    "LSB_(JOBID|(MCPU_)?HOSTS|\\w*(HOST|RANK)FILE)|JSM_\\w*|"
    "FLUX_(JOB_(ID\\w*|SIZE|NNODES)|TASK_\\w*|URI|KVS_NAMESPACE|PMI_\\w*)|"
    "PALS_(?!\\w*(PREFIX|ROOT|VERSION)=)\\w*|PE_HOSTFILE|" UPLINK_VARIABLE ")=";

/* Settings that would send an mpiexec to that scheduler or its nodes all the same. Slurm itself has
 * set HYDRA_BOOTSTRAP and --external-launcher in every job since 23.11. */
static const char scheduler_settings[] =
    "^(((I_MPI_)?HYDRA_(BOOTSTRAP|LAUNCHER|RMK)|(OMPI|PRTE)_MCA_(plm|ras|pmix|schizo))="
    "(slurm|tm|pbs|pbsdsh|lsf|flux|pals|sge|gridengine)$|"
    "(I_MPI_)?HYDRA_(HOST_FILE=|\\w*_EXEC=.*\\b(srun|blaunch|pbsdsh|pbs_tmrsh|qrsh)$|"
    "\\w*_EXTRA_ARGS=.*--external-launcher))";

static const char launcher_variables[] =
    "^((OMPI|ORTE|PRTE|OPAL|PMIX?|HYDRA|HYDI)_|MPI_LOCAL|I_MPI_(INFO|HYDRA|PIN|PMI)|"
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
           g_environ_getenv(env, "PALS_RANKID") || origin_has_mpirun_rank(env);
}

char **environment_without_launcher(char **env)
{
    g_autoptr(GRegex) scheduler = g_regex_new(scheduler_variables, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) settings = g_regex_new(scheduler_settings, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) launcher = g_regex_new(launcher_variables, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) users = g_regex_new(users_variables, G_REGEX_RAW, 0, NULL);
    bool launched = is_a_rank(env);
    char **kept = g_new0(char *, g_strv_length(env) + 1);
    for (size_t count = 0; *env; env++) {
        bool launchers = launched && g_regex_match(launcher, *env, 0, NULL) &&
                         !g_regex_match(users, *env, 0, NULL);
        bool schedulers =
            g_regex_match(scheduler, *env, 0, NULL) || g_regex_match(settings, *env, 0, NULL);
        if (!launchers && !schedulers)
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
