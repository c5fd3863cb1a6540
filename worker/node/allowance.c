#include "worker/node/allowance.h"

#include "worker/process/procfs.h"

#include <string.h>

/* Memory is short below this share of the total, or below this amount if that is less. The rest is
 * for the running processes to grow into. */
enum { RESERVE_DIVISOR = 10, MOST_RESERVE_MB = 4096 };

uint64_t allowance_tighter(uint64_t a, uint64_t b)
{
    return a && b ? MIN(a, b) : a + b;
}

static char *read_file(const char *folder, const char *file)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

/* Returns the file's word with this index as a number. "max" and "-1" are no limit, and so zero. */
static uint64_t read_number(const char *folder, const char *file, guint index)
{
    g_autofree char *text = read_file(folder, file);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int64_t number = index < g_strv_length(words) ? g_ascii_strtoll(words[index], NULL, 10) : 0;
    return (uint64_t)MAX(number, 0);
}

static uint64_t read_value(const char *folder, const char *file, const char *key)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    return procfs_number(path, key);
}

/* Returns the folders of our cgroups that have the controller, and of all those above them. */
static GPtrArray *find_groups(const char *root, const char *controller)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text = read_file(root, "proc/self/cgroup");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) < 3)
            continue;
        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1); /* Version 2 names none. */
        if (*controllers && !g_strv_contains((const char *const *)controllers, controller))
            continue;
        char *group = fields[2];
        for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
            *end = '\0';
            g_ptr_array_add(folders,
                            g_build_filename(root, "sys/fs/cgroup", fields[1], group, NULL));
        }
    }
    return folders;
}

/* Here and below, a group has only one version's files, so their numbers can be added. */
uint32_t allowance_cpus(const char *root)
{
    g_autoptr(GPtrArray) groups = find_groups(root, "cpu");
    uint64_t cpus = 0;
    for (guint i = 0; i < groups->len; i++) {
        const char *group = groups->pdata[i];
        uint64_t quota =
            read_number(group, "cpu.max", 0) + read_number(group, "cpu.cfs_quota_us", 0);
        uint64_t period =
            read_number(group, "cpu.max", 1) + read_number(group, "cpu.cfs_period_us", 0);
        if (period)
            cpus = allowance_tighter(cpus, (quota + period - 1) / period);
    }
    return (uint32_t)MIN(cpus, UINT32_MAX);
}

static uint64_t used_mb(const char *group)
{
    uint64_t used = read_number(group, "memory.current", 0);
    const char *cached[] = {"active_file", "inactive_file"};
    if (!used) {
        used = read_number(group, "memory.usage_in_bytes", 0);
        cached[0] = "total_active_file";
        cached[1] = "total_inactive_file";
    }
    uint64_t cache =
        read_value(group, "memory.stat", cached[0]) + read_value(group, "memory.stat", cached[1]);
    return (used - MIN(cache, used)) >> 20;
}

MemoryAllowance allowance_memory(const char *root)
{
    uint64_t node_mb = read_value(root, "proc/meminfo", "MemTotal") >> 10;
    /* A kernel that does not say what is available never counts as short. */
    uint64_t available_kib = read_value(root, "proc/meminfo", "MemAvailable");
    MemoryAllowance memory = {node_mb, available_kib ? available_kib >> 10 : node_mb};
    g_autoptr(GPtrArray) groups = find_groups(root, "memory");
    for (guint i = 0; i < groups->len; i++) {
        const char *group = groups->pdata[i];
        uint64_t limit_mb = (read_number(group, "memory.max", 0) +
                             read_number(group, "memory.limit_in_bytes", 0)) >>
                            20;
        if (!limit_mb || limit_mb >= node_mb)
            continue;
        uint64_t used = used_mb(group);
        memory.total_mb = MIN(memory.total_mb, limit_mb);
        memory.free_mb = MIN(memory.free_mb, limit_mb - MIN(used, limit_mb));
    }
    return memory;
}

bool allowance_is_short(MemoryAllowance memory)
{
    return memory.free_mb < MIN(memory.total_mb / RESERVE_DIVISOR, MOST_RESERVE_MB);
}
