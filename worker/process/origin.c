#include "worker/process/origin.h"

#include "worker/process/procfs.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CPUS = 8192 };

typedef struct {
    char **env;
    char *node;
    GArray *cpus;
} Origin;

/* Open MPI sets the first, and Hydra (MPICH, Intel MPI) the second. srun sets neither. */
bool origin_has_mpirun_rank(char **env)
{
    return g_environ_getenv(env, "OMPI_COMM_WORLD_RANK") ||
           g_environ_getenv(env, "MPI_LOCALRANKID");
}

/* mpirun, or its daemon on this node. Wrapper scripts may stand between it and us. */
static pid_t find_launcher(void)
{
    for (pid_t pid = getppid();; pid = procfs_parent(pid)) {
        g_auto(GStrv) env = procfs_words(pid, "environ");
        if (!origin_has_mpirun_rank(env))
            return pid;
    }
}

/* Open MPI 4 passes a choice of binding on in variables. Open MPI 5 shows it only on the command
 * line, and so only on mpirun's own node. */
static bool binding_was_chosen(char **env, pid_t launcher)
{
    g_autoptr(GRegex) choice =
        g_regex_new("^(OMPI|PRTE)_MCA_(hwloc_\\w*(binding_policy|cpu_list|cpu_set)|\\w*rankfile|"
                    "rmaps_\\w*(cpus_per_|mapping_policy=.*\\bpe\\b))|"
                    "^--?(bind-to|cpu-set|cpu-list|rankfile)|^[\\w:]*\\bpe(-list)?=\\d",
                    G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_auto(GStrv) arguments = procfs_words(launcher, "cmdline");
    char **lists[] = {env, arguments};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (char **word = lists[i]; *word; word++)
            if (g_regex_match(choice, *word, 0, NULL))
                return true;
    return false;
}

static GArray *cpus_of(pid_t pid)
{
    cpu_set_t set[MAX_CPUS / CPU_SETSIZE];
    GArray *cpus = g_array_new(false, false, sizeof(uint32_t));
    if (sched_getaffinity(pid, sizeof set, set) != 0 && sched_getaffinity(0, sizeof set, set) != 0)
        return cpus;
    for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof set, set))
            g_array_append_val(cpus, cpu);
    return cpus;
}

/* Some mpiruns copy the batch script's variables to every node, so their daemon knows better. */
static char *find_node(char **env, pid_t launcher)
{
    const char *name = g_environ_getenv(env, "SLURMD_NODENAME");
    g_auto(GStrv) daemon_env = NULL;
    if (launcher && g_environ_getenv(env, "SLURM_JOB_ID")) {
        daemon_env = procfs_words(launcher, "environ");
        name = g_environ_getenv(daemon_env, "SLURMD_NODENAME");
    }
    return g_utf8_make_valid(name && *name ? name : g_get_host_name(), -1);
}

static void *look(void *data)
{
    Origin *origin = data;
    origin->env = g_get_environ();
    pid_t launcher = origin_has_mpirun_rank(origin->env) ? find_launcher() : 0;
    origin->node = find_node(origin->env, launcher);

    /* Open MPI pins each rank to a core or a socket by default. mpirun itself has what it was
     * given, by Slurm or by taskset. */
    bool pinned = g_environ_getenv(origin->env, "OMPI_COMM_WORLD_RANK") &&
                  !binding_was_chosen(origin->env, launcher);
    origin->cpus = cpus_of(pinned ? launcher : 0);
    return origin;
}

static const Origin *get(void)
{
    static Origin origin;
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, look, &origin);
}

void origin_remember(void)
{
    get();
}

char **origin_environment(void)
{
    return get()->env;
}

const char *origin_getenv(const char *name)
{
    return g_environ_getenv(get()->env, name);
}

uint64_t origin_number(const char *name)
{
    const char *text = origin_getenv(name);
    guint64 number;
    return text && g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &number, NULL) ? number : 0;
}

const char *origin_node(void)
{
    return get()->node;
}

const GArray *origin_cpus(void)
{
    return get()->cpus;
}
