#include "worker/node/slots.h"

#include "proto/util/text.h"
#include "worker/mpi/guest.h"
#include "worker/node/gpus.h"
#include "worker/node/port.h"
#include "worker/process/environment.h"
#include "worker/process/keeper_link.h"
#include "worker/process/origin.h"

#include <string.h>
#include <sys/stat.h>

struct Slots {
    const Tf__Setup *setup;
    char *scratch;
    GArray *ports; /* Of Port, by slot. */
    uint32_t
        *cpu_owners; /* For each of the setup's `cpu_ids`: the task that is bound to it, or 0. */
};

Slots *slots_new(const Tf__Setup *setup, const char *scratch)
{
    Slots *slots = g_new(Slots, 1);
    *slots = (Slots){setup, g_strdup(scratch), g_array_new(false, true, sizeof(Port)),
                     g_new0(uint32_t, setup->n_cpu_ids)};
    g_array_set_clear_func(slots->ports, (GDestroyNotify)port_release);
    return slots;
}

void slots_free(Slots *slots)
{
    g_array_unref(slots->ports);
    g_free(slots->cpu_owners);
    g_free(slots->scratch);
    g_free(slots);
}

static char **set_number(char **env, const char *name, uint32_t number, bool overwrite)
{
    char text[16];
    g_snprintf(text, sizeof text, "%u", number);
    return g_environ_setenv(env, name, text, overwrite);
}

static bool suite_sets(const Tf__Suite *suite, const char *name)
{
    for (size_t i = 0; suite && i < suite->n_env; i++)
        if (g_str_has_prefix(suite->env[i], name) && strcspn(suite->env[i], "=") == strlen(name))
            return true;
    return false;
}

/* A task that has its GPU to itself keeps the GPU's other slots idle, and may use their CPUs. */
static uint32_t count_threads(const Tf__Setup *setup, const Tf__Start *start)
{
    bool is_pinned = start->suite && start->suite->pinned;
    uint32_t of_gpu =
        start->n_gpus && !start->sharers && !is_pinned ? setup->cpus / MAX(setup->n_gpus, 1) : 0;
    return MAX(MAX(start->cpus, of_gpu), 1);
}

static char **set_threads(char **env, const Tf__Start *start, uint32_t threads)
{
    /* Extension builds would use every CPU, and Inductor up to 32. With one worker Inductor starts
     * no pool, and would leave that code untested. */
    env = set_number(env, "MAX_JOBS", threads, false);
    env = set_number(env, "TORCHINDUCTOR_COMPILE_THREADS", CLAMP(threads, 2, 32), false);
    /* Spinning threads doubled the time of every parallel run that was measured. */
    env = g_environ_setenv(env, "OMP_WAIT_POLICY", "PASSIVE", false);
    /* The libraries' own variables would override a choice that was made with OpenMP's. */
    if (g_environ_getenv(env, "OMP_NUM_THREADS") || suite_sets(start->suite, "OMP_NUM_THREADS"))
        return env;
    const char *names[] = {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        env = set_number(env, names[i], threads, false);
    return env;
}

static char **set_gpus(char **env, const Tf__Setup *setup, const Tf__Start *start)
{
    const Driver *driver = driver_get();
    bool matters = start->n_gpus > 0 || setup->run_has_gpus || *setup->settings->gpus ||
                   driver->devices->len > 0;
    return matters ? gpus_bind(env, start->gpus, start->n_gpus, driver) : env;
}

/* PyTorch's tests set 0.85 GB aside for each of this many processes, share out the rest, and round
 * the share to a hundredth. Too large a number leaves nothing, and fails the import. */
static char **set_gpu_share(char **env, const Tf__Start *start)
{
    enum { MOST_SHARES = 64, SHARES_OF_RUN_TEST = 3 };
    if (!start->sharers)
        return env;
    const DriverGpu *gpu = driver_find(driver_get(), start->gpus[0]);
    uint32_t most =
        gpu && gpu->capacity.memory_mb ? capacity_of_gpu(gpu->capacity) : SHARES_OF_RUN_TEST;
    return set_number(env, "NUM_PARALLEL_PROCS", MIN(start->sharers, MIN(most, MOST_SHARES)),
                      false);
}

static char **set_folder(char **env, const Slots *slots, uint32_t slot)
{
    g_autofree char *folder = g_strdup_printf("%s/%u", slots->scratch, slot);
    g_mkdir_with_parents(folder, S_IRWXU); /* Each time, since a test may have removed it. */
    return g_environ_setenv(env, "TMPDIR", folder, true);
}

static char **set_port(char **env, Slots *slots, uint32_t slot)
{
    if (g_environ_getenv(env, "MASTER_PORT"))
        return env;
    if (slot >= slots->ports->len)
        g_array_set_size(slots->ports, slot + 1);
    Port *port = &g_array_index(slots->ports, Port, slot);
    return port_renew(port) ? set_number(env, "MASTER_PORT", port->number, true) : env;
}

/* Where slots outnumber CPUs, a task has none to itself, and is better left to the kernel. */
static char **set_cpus(char **env, Slots *slots, const Tf__Start *start)
{
    const Tf__Setup *setup = slots->setup;
    if (!start->suite || !start->suite->pinned || setup->slots > setup->cpus)
        return env;
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0, taken = 0; i < setup->n_cpu_ids && taken < start->cpus; i++) {
        if (slots->cpu_owners[i])
            continue;
        slots->cpu_owners[i] = start->task;
        g_string_append_printf(list, "%s%u", taken++ ? "," : "", setup->cpu_ids[i]);
    }
    return list->len ? g_environ_setenv(env, KEEPER_CPUS_VARIABLE, list->str, true) : env;
}

void slots_release(Slots *slots, uint32_t task)
{
    for (size_t i = 0; i < slots->setup->n_cpu_ids; i++)
        if (slots->cpu_owners[i] == task)
            slots->cpu_owners[i] = 0;
}

char **slots_environment(Slots *slots, const Tf__Start *start)
{
    char **env = environment_clean();
    env = set_number(env, "PYTHONHASHSEED", slots->setup->settings->hash_seed, false);
    env = set_threads(env, start, count_threads(slots->setup, start));
    env = set_gpu_share(env, start);
    env = set_gpus(env, slots->setup, start);
    env = set_folder(env, slots, start->slot);
    env = set_port(env, slots, start->slot);
    env = g_environ_setenv(env, "TESTFAN_NODE", origin_node(), true);
    env = set_number(env, "TESTFAN_LOCAL_RANK", slots->setup->local_rank, true);
    env = set_number(env, "TESTFAN_SLOT", start->slot, true);
    env = guest_confine(set_cpus(env, slots, start));
    if (!start->suite)
        return env;
    return environment_change(env, (const char *const *)start->suite->env, start->suite->n_env);
}

char **slots_ordinary_environment(Slots *slots, uint32_t gpu)
{
    const Tf__Setup *setup = slots->setup;
    uint32_t n_slots = MAX(setup->slots, 1);
    Tf__Start start = TF__START__INIT;
    start.slot = gpu % n_slots;
    start.cpus = setup->cpus / n_slots;
    if (gpu < setup->n_gpus) {
        start.gpus = &setup->gpus[gpu];
        start.n_gpus = 1;
        if (gpu < setup->n_gpu_slots && setup->gpu_slots[gpu] > 1)
            start.sharers = setup->gpu_slots[gpu];
    }
    return slots_environment(slots, &start);
}

static void append_setting(GString *out, char **env, const char *name)
{
    const char *value = g_environ_getenv(env, name);
    if (!value)
        return;
    g_autofree char *setting = g_strconcat(name, "=", value, NULL);
    g_autofree char *word = text_shell_word(setting);
    g_string_append_printf(out, "%s ", word);
}

/* The slot's folder and port are gone by the time that anyone runs the command, and its GPUs may be
 * another job's. */
char *slots_command_prefix(char **env, const Tf__Suite *suite)
{
    g_autoptr(GString) unsets = g_string_new(NULL);
    g_autoptr(GString) sets = g_string_new(NULL);
    const char *ours[] = {"PYTHONHASHSEED", "OMP_NUM_THREADS"};
    for (size_t i = 0; i < G_N_ELEMENTS(ours); i++)
        if (!suite_sets(suite, ours[i]))
            append_setting(sets, env, ours[i]);
    for (size_t i = 0; i < suite->n_env; i++) {
        g_autofree char *name = g_strndup(suite->env[i], strcspn(suite->env[i], "="));
        g_autofree char *word = text_shell_word(name);
        if (g_environ_getenv(env, name))
            append_setting(sets, env, name);
        else
            g_string_append_printf(unsets, "-u %s ", word);
    }
    g_autofree char *folder = text_shell_word(*suite->cwd ? suite->cwd : ".");
    return g_strdup_printf("cd %s && env %s%s", folder, unsets->str, sets->str);
}
