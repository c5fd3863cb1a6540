#include "worker/node/gpus.h"

#include "worker/process/origin.h"

#include <string.h>

#define CUDA "CUDA_VISIBLE_DEVICES"
#define ROCR "ROCR_VISIBLE_DEVICES"
#define HIP "HIP_VISIBLE_DEVICES"
#define ORDINAL "GPU_DEVICE_ORDINAL"
#define XPU "ZE_AFFINITY_MASK"

static bool means_none(const char *entry)
{
    return !*entry || *entry == '-' || strcmp(entry, "NoDevFiles") == 0 ||
           strcmp(entry, "none") == 0;
}

/* As in CUDA, a list ends at its first invalid entry. */
static char **split_list(const char *list)
{
    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    char **entries = g_new0(char *, g_strv_length(words) + 1);
    size_t count = 0;
    for (char **word = words; *word && !means_none(g_strstrip(*word)); word++)
        if (!g_strv_contains((const char *const *)entries, *word))
            entries[count++] = g_utf8_make_valid(*word, -1);
    return entries;
}

static char **read_list(char **env, const char *name)
{
    const char *list = g_environ_getenv(env, name);
    return split_list(list ? list : "");
}

/* NULL unless `inner` consists of indices into `outer`. */
static char **compose(const char *outer, const char *inner)
{
    g_auto(GStrv) cards = split_list(outer);
    g_auto(GStrv) entries = split_list(inner);
    for (char **entry = entries; *entry; entry++) {
        guint64 index;
        if (!g_ascii_string_to_unsigned(*entry, 10, 0, UINT32_MAX, &index, NULL) ||
            index >= g_strv_length(cards))
            return NULL;
        message_set(entry, cards[index]);
    }
    return g_steal_pointer(&entries);
}

/* The variable that the runtime heeds, leaving ROCR aside; NULL if none is set. */
static const char *inner_variable(char **env, Vendor vendor)
{
    const char *names[] = {vendor == VENDOR_AMD ? HIP : CUDA, HIP, CUDA, ORDINAL, XPU};
    if (vendor == VENDOR_UNKNOWN && g_environ_getenv(env, ROCR) && g_environ_getenv(env, HIP))
        return HIP;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_environ_getenv(env, names[i]))
            return names[i];
    return NULL;
}

/* NULL if no variable is set. */
static char **read_variables(char **env, Vendor vendor)
{
    const char *name = inner_variable(env, vendor);
    const char *outer = g_environ_getenv(env, ROCR);
    if (!name)
        return outer ? split_list(outer) : NULL;
    const char *inner = g_environ_getenv(env, name);
    bool rocm = vendor == VENDOR_AMD || (vendor == VENDOR_UNKNOWN && strcmp(name, CUDA) != 0);
    /* Slurm sets every variable to the same list, and means the same cards by it. */
    if (!outer || !rocm || strcmp(outer, inner) == 0)
        return split_list(inner);
    char **composed = compose(outer, inner);
    return composed ? composed : split_list(outer);
}

static char **list_devices(const Driver *driver)
{
    char **ids = g_new0(char *, driver->devices->len + 1);
    for (guint i = 0; i < driver->devices->len; i++)
        ids[i] = g_strdup(g_array_index(driver->devices, DriverGpu, i).id);
    return ids;
}

static char **ask_driver(char **env, const Driver *driver)
{
    if (!g_environ_getenv(env, "SLURM_JOB_ID"))
        return list_devices(driver);
    /* If the driver shows more than the job has, no device cgroup hides those of other jobs. */
    g_auto(GStrv) allocated = read_list(
        env, g_environ_getenv(env, "SLURM_STEP_GPUS") ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS");
    return driver->devices->len > g_strv_length(allocated) ? g_steal_pointer(&allocated)
                                                           : list_devices(driver);
}

/* Under device cgroups, each task numbers its own cards from 0. The driver knows which card a
 * number means. Without it, Slurm does: it lists the same cards by the node's numbers. */
static char *identify(const char *entry, char **visible, char **env, const Driver *driver)
{
    const DriverGpu *device = driver_find(driver, entry);
    if (device)
        return g_strdup(device->identity);
    g_auto(GStrv) on_node = read_list(env, "SLURM_STEP_GPUS");
    if (visible && g_ascii_isdigit(*entry) && g_strv_length(on_node) == g_strv_length(visible))
        for (size_t i = 0; visible[i]; i++)
            if (strcmp(visible[i], entry) == 0)
                return g_strdup(on_node[i]);
    return g_strdup(entry);
}

static bool is_among(const char *entry, char **list, const Driver *driver)
{
    const DriverGpu *device = driver_find(driver, entry);
    for (; *list; list++)
        if (strcmp(*list, entry) == 0 || (device && device == driver_find(driver, *list)))
            return true;
    return false;
}

/* Takes `identity` over. */
static void add_gpu(Tf__Hello *hello, const char *entry, char *identity, const Driver *driver)
{
    Tf__Gpu *gpu = message_new(&tf__gpu__descriptor);
    message_set(&gpu->id, entry);
    gpu->identity = identity;
    const DriverGpu *device = driver_find(driver, entry);
    if (device) {
        gpu->memory_mb = device->capacity.memory_mb;
        gpu->exclusive = device->capacity.exclusive;
    }
    MESSAGE_APPEND(hello, gpus, gpu);
}

void gpus_find(Tf__Hello *hello, const char *choice, char **env, const Driver *driver)
{
    g_auto(GStrv) visible = read_variables(env, driver->vendor);
    g_auto(GStrv) entries = *choice   ? split_list(choice)
                            : visible ? g_strdupv(visible)
                                      : ask_driver(env, driver);
    /* In a job the variables are the allocation, which --gpus can only narrow. */
    bool confined = visible && g_environ_getenv(env, "SLURM_JOB_ID");
    for (char **entry = entries; *entry; entry++)
        if (!confined || is_among(*entry, visible, driver))
            add_gpu(hello, *entry, identify(*entry, visible, env, driver), driver);

    if (*entries && hello->n_gpus == 0) {
        g_autofree char *given = g_strjoinv(",", visible);
        g_autofree char *problem =
            g_strdup_printf("--gpus %s names none of the GPUs that Slurm gave it (%s)", choice,
                            *given ? given : "none");
        message_set(&hello->problem, problem);
    }
}

char *gpus_warning(const char *node, const char *choice, char **env, const Driver *driver)
{
    if (*choice || !g_environ_getenv(env, "SLURM_JOB_ID"))
        return NULL;
    g_auto(GStrv) visible = read_variables(env, driver->vendor);
    g_auto(GStrv) allocated = read_list(env, "SLURM_JOB_GPUS");
    if (!visible && !*allocated && !g_environ_getenv(env, "SLURM_STEP_GPUS") &&
        driver->devices->len > 0)
        return g_strdup_printf("%s has GPUs, but the job was allocated none, so no test uses them. "
                               "Ask Slurm for them, or name them with --gpus.",
                               node);
    /* A batch script, and a daemon of mpirun, each count as one task. */
    bool is_srun_task = g_environ_getenv(env, "SLURM_STEP_ID") && !origin_has_mpirun_rank(env);
    if (visible && !is_srun_task && g_environ_getenv(env, "SLURM_GPUS_PER_TASK") &&
        g_strv_length(visible) < g_strv_length(allocated))
        return g_strdup_printf("The job has %u GPUs on %s, but under --gpus-per-task testfan sees "
                               "only %u. Launch it with srun, or ask for --gpus-per-node.",
                               g_strv_length(allocated), node, g_strv_length(visible));
    return NULL;
}

static char **set_if_set(char **env, const char *name, const char *value)
{
    return g_environ_getenv(env, name) ? g_environ_setenv(env, name, value, true) : env;
}

char **gpus_bind(char **env, char *const *ids, size_t n_ids, const Driver *driver)
{
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GString) indices = g_string_new(NULL);
    for (size_t i = 0; i < n_ids; i++) {
        g_string_append_printf(list, "%s%s", i ? "," : "", ids[i]);
        g_string_append_printf(indices, "%s%zu", i ? "," : "", i);
    }
    if (n_ids == 0) {
        env = g_environ_setenv(g_environ_setenv(env, CUDA, "", true), ROCR, "", true);
        return set_if_set(g_environ_setenv(env, HIP, "", true), ORDINAL, "");
    }

    env = set_if_set(env, XPU, list->str);
    bool amd = driver->vendor == VENDOR_AMD;
    if (amd || (driver->vendor == VENDOR_UNKNOWN && g_environ_getenv(env, ROCR))) {
        env = g_environ_unsetenv(g_environ_setenv(env, ROCR, list->str, true), ORDINAL);
        return set_if_set(set_if_set(env, HIP, indices->str), CUDA, amd ? indices->str : list->str);
    }
    /* Numbers that came from the driver or from --gpus are those of nvidia-smi. */
    if (driver->vendor == VENDOR_NVIDIA && !g_environ_getenv(env, CUDA))
        env = g_environ_setenv(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID", false);
    env = set_if_set(g_environ_setenv(env, CUDA, list->str, true), ROCR, list->str);
    return set_if_set(set_if_set(env, HIP, list->str), ORDINAL, list->str);
}
