#include "runner/launch/invocation.h"

#include "proto/transport/uplink.h"
#include "proto/transport/wire.h"
#include "worker/process/origin.h"

/* srun would take these for options. They describe the tasks that the job was asked for, which need
 * not be one on each node, or they would send the ranks' output elsewhere. */
static const char steering_variables[] =
    "^(SLURM_(NTASKS\\w*|NPROCS|CPUS_PER_\\w*|THREADS_PER_CORE|EXACT|EXCLUSIVE|HINT|DISTRIBUTION|"
    "(CPU|MEM|GPU)_BIND\\w*|GPUS(_PER_(TASK|SOCKET))?|TRES_(BIND|PER_TASK)|STD\\w*"
    "MODE|"
    "LABELIO)|SRUN_(CPUS_PER_TASK|INPUT|OUTPUT|ERROR))=";

static void add(GPtrArray *words, const char *const *more)
{
    for (; *more; more++)
        g_ptr_array_add(words, g_strdup(*more));
}

static char *join_names(const GPtrArray *nodes)
{
    GString *names = g_string_new(NULL);
    for (guint i = 0; i < nodes->len; i++)
        g_string_append_printf(names, "%s%s", i ? "," : "", ((JobNode *)nodes->pdata[i])->name);
    return g_string_free(names, false);
}

/* docs/reference/launchers.md says what each option is for. */
static void add_srun(GPtrArray *words, const Job *job, const GPtrArray *nodes, const char *names)
{
    add(words,
        (const char *[]){"srun", origin_getenv("SLURM_MPI_TYPE") ? NULL : wire_srun_flag(), NULL});
    g_ptr_array_add(words, g_strdup_printf("--nodes=%u", nodes->len));
    g_ptr_array_add(words, g_strdup_printf("--ntasks=%u", nodes->len));
    if (nodes->len < job->nodes->len)
        g_ptr_array_add(words, g_strconcat("--nodelist=", names, NULL));
    /* Slurm 22.05 does not give a step that asks for --gpus=N all of those. */
    uint32_t gpus = UINT32_MAX;
    for (guint i = 0; i < nodes->len; i++)
        gpus = MIN(gpus, ((JobNode *)nodes->pdata[i])->gpus);
    if (gpus > 0 && !job->gpus_per_node)
        g_ptr_array_add(words, g_strdup_printf("--gpus-per-node=%u", gpus));
    add(words,
        (const char *[]){"--ntasks-per-node=1", "--overlap", "--whole", "--cpu-bind=none",
                         "--mem=0", "--no-kill", "--kill-on-bad-exit=1", "--export=ALL", NULL});
}

static void add_mpiexec(GPtrArray *words, const GPtrArray *nodes, const char *names)
{
    static const char *const of_modules[] = {"PATH", "LD_LIBRARY_PATH", "PYTHONPATH"};
    const char *variables[G_N_ELEMENTS(of_modules) + 2] = {UPLINK_VARIABLE};
    for (size_t i = 0, count = 1; i < G_N_ELEMENTS(of_modules); i++)
        if (origin_getenv(of_modules[i]))
            variables[count++] = of_modules[i];
    add(words, (const char *[]){"mpiexec", "-n", NULL});
    g_ptr_array_add(words, g_strdup_printf("%u", nodes->len));
    wire_add_mpiexec_options(words, names, variables);
}

char **invocation_words(const Job *job, const GPtrArray *nodes, char *const *users,
                        const char *const *command)
{
    GPtrArray *words = g_ptr_array_new();
    g_autofree char *names = join_names(nodes);
    if (job->slurm_id)
        add_srun(words, job, nodes, names);
    else
        add_mpiexec(words, nodes, names);
    add(words, (const char *const *)users);
    add(words, command);
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, false);
}

char **invocation_environment(void)
{
    g_autoptr(GRegex) steering = g_regex_new(steering_variables, G_REGEX_RAW, 0, NULL);
    char **env = g_new0(char *, g_strv_length(origin_environment()) + 1);
    size_t count = 0;
    for (char **entry = origin_environment(); *entry; entry++)
        if (!g_regex_match(steering, *entry, 0, NULL))
            env[count++] = g_strdup(*entry);
    env = g_environ_setenv(env, UPLINK_VARIABLE, "", true);
    return g_environ_setenv(env, "SLURM_OOM_KILL_STEP", "0", true);
}
