/* Finding, sharing and binding GPUs. The drivers are fakes: a library, and a tree of files. */
#include "worker/node/allowance.h"
#include "worker/node/gpus.h"
#include "worker/node/share.h"
#include "worker/process/scratch.h"

#include <string.h>

#define NOWHERE "/nonexistent"

/* See fake_nvml.c for `cards`. With NULL the library finds no driver. */
static Driver *nvidia(const char *cards)
{
    g_unsetenv("FAKE_CARDS");
    if (cards)
        g_setenv("FAKE_CARDS", cards, true);
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program);
    g_autofree char *library = g_build_filename(folder, "libfake-nvml.so", NULL);
    return driver_load(library, NOWHERE);
}

static void put(const char *root, const char *file, const char *text)
{
    g_autofree char *path = g_build_filename(root, file, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
}

/* A CPU and three cards, of which the first cannot be opened. */
static Driver *amd(void)
{
    g_autofree char *root = g_dir_make_tmp(NULL, NULL);
    for (int i = 0; i < 4; i++) {
        g_autofree char *file =
            g_strdup_printf("sys/class/kfd/kfd/topology/nodes/%d/properties", i);
        g_autofree char *text = g_strdup_printf(
            "simd_count %d\ngfx_target_version 90010\ndrm_render_minor %d\nunique_id %d\n",
            i ? 440 : 0, 127 + i, 160 + i);
        put(root, file, text);
    }
    put(root, "dev/dri/renderD129", "");
    put(root, "dev/dri/renderD130", "");
    put(root, "sys/class/drm/renderD129/device/product_name", "Fake 250\n");
    put(root, "sys/class/kfd/kfd/topology/nodes/2/mem_banks/0/properties",
        "heap_type 1\nsize_in_bytes 68702699520\n");
    put(root, "sys/module/amdgpu/version", "6.8\n");
    Driver *driver = driver_load(NOWHERE, root);
    g_assert_true(scratch_remove(root));
    return driver;
}

/* `variables` are separated by blanks, and C, R, H and O are short for the visibility variables. */
static char **parse_env(const char *variables)
{
    const char *names[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                           "GPU_DEVICE_ORDINAL"};
    const char *letters = "CRHO";
    char **env = g_strsplit(variables, " ", -1);
    for (char **word = env; *word; word++) {
        if ((*word)[1] != '=')
            continue;
        char *whole = g_strconcat(names[strchr(letters, **word) - letters], *word + 1, NULL);
        g_free(*word);
        *word = whole;
    }
    return env;
}

static Tf__Hello *hello_of(const char *variables, const char *choice, const Driver *driver)
{
    g_auto(GStrv) env = parse_env(variables);
    Tf__Hello *hello = message_new(&tf__hello__descriptor);
    gpus_find(hello, choice, env, driver);
    return hello;
}

static void expect_found(const char *variables, const char *choice, const Driver *driver,
                         const char *expected)
{
    g_autoptr(Tf__Hello) hello = hello_of(variables, choice, driver);
    g_autoptr(GString) ids = g_string_new(*hello->problem ? "problem" : "");
    for (size_t i = 0; i < hello->n_gpus; i++)
        g_string_append_printf(ids, "%s%s", i ? "," : "", hello->gpus[i]->id);
    g_assert_cmpstr(ids->str, ==, expected);
}

static void test_variables(void)
{
    g_autoptr(Driver) none = nvidia(NULL);
    const char *cases[][2] = {
        {"", ""},
        {"C=", ""},
        {"C=-1", ""},
        {"C=NoDevFiles", ""},
        {"C=2,0,2", "2,0"},
        {"C=1,-1,0", "1"},
        {"C=GPU-a,MIG-GPU-b/1/0", "GPU-a,MIG-GPU-b/1/0"},
        {"R=4,5", "4,5"},
        {"H=4,5", "4,5"},
        {"ZE_AFFINITY_MASK=0.0,0.1", "0.0,0.1"},
        {"R=4,5,6 H=2,0", "6,4"},
        {"R=4,5 H=", ""},
        {"R= H=0", ""},
        {"C=1,2 R=1,2 O=1,2", "1,2"},
        {"C=1 R=1,2", "1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_found(cases[i][0], "", none, cases[i][1]);
}

static void test_choice(void)
{
    g_autoptr(Driver) driver = nvidia("abcd");
    expect_found("C=0", "2,3", driver, "2,3");
    expect_found("C=0", "none", driver, "");
    expect_found("SLURM_JOB_ID=1 C=1,2", "2,3", driver, "2");
    expect_found("SLURM_JOB_ID=1 C=1,2", "GPU-b", driver, "GPU-b");
    expect_found("SLURM_JOB_ID=1 C=1,2", "0", driver, "problem");
}

static void test_nvml(void)
{
    g_autoptr(Driver) driver = nvidia("a-bC");
    expect_found("", "", driver, "0,1,MIG-C-1,MIG-C-2");
    expect_found("C=", "", driver, "");
    g_assert_cmpstr(driver->version, ==, "999.1");
    g_assert_cmpstr(driver_find(driver, "1")->identity, ==, "GPU-b-0");
    g_assert_cmpstr(driver_find(driver, "1")->model, ==, "Fake 100");
    g_assert_cmpstr(driver_find(driver, "MIG-C-2")->arch, ==, "sm_90");
}

static void test_kfd(void)
{
    g_autoptr(Driver) driver = amd();
    expect_found("", "", driver, "0,1");
    expect_found("C=1 R=1,0", "", driver, "0");
    g_assert_cmpstr(driver->version, ==, "6.8");
    g_assert_cmpstr(driver_find(driver, "GPU-00000000000000a2")->model, ==, "Fake 250");
    g_assert_cmpstr(driver_find(driver, "1")->arch, ==, "gfx90a");
    g_assert_cmpuint(driver_find(driver, "0")->capacity.memory_mb, ==, 65520);
    g_assert_cmpuint(driver_find(driver, "1")->capacity.memory_mb, ==, 0);
}

static void test_driver_in_a_job(void)
{
    g_autoptr(Driver) all = nvidia("abcd");
    g_autoptr(Driver) confined = nvidia("cd");
    expect_found("SLURM_JOB_ID=1", "", all, "");
    expect_found("SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3", "", all, "2,3");
    expect_found("SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3", "", confined, "0,1");

    g_autofree char *warning = gpus_warning("n1", "", (char *[]){"SLURM_JOB_ID=1", NULL}, all);
    g_assert_nonnull(strstr(warning, "allocated none"));
    g_assert_null(gpus_warning("n1", "", (char *[]){NULL}, all));
}

static void expect_bound(const char *variables, const char *ids, const Driver *driver,
                         const char *expected)
{
    g_auto(GStrv) list = g_strsplit(ids, ",", -1);
    g_auto(GStrv) env = gpus_bind(parse_env(variables), list, g_strv_length(list), driver);
    g_auto(GStrv) wanted = parse_env(expected);
    g_autofree char *left = g_strjoinv(" ", env);
    g_autofree char *right = g_strjoinv(" ", wanted);
    g_assert_cmpstr(left, ==, right);
}

static void test_bind(void)
{
    g_autoptr(Driver) none = nvidia(NULL);
    g_autoptr(Driver) cuda = nvidia("abcd");
    g_autoptr(Driver) rocm = amd();
    expect_bound("C=2,3", "3", none, "C=3");
    expect_bound("C=2,3", "", none, "C= R= H=");
    expect_bound("H=2,3", "3", none, "H=3 C=3");
    expect_bound("R=4,5,6 H=1,2", "5,6", none, "R=5,6 H=0,1");
    expect_bound("C=2,3 R=2,3 O=2,3", "3", none, "C=3 R=3");
    expect_bound("C=2,3 R=2,3 O=2,3", "3", cuda, "C=3 R=3 O=3");
    expect_bound("C=0,1 R=0,1 O=0,1", "1", rocm, "C=0 R=1");
    expect_bound("ZE_AFFINITY_MASK=2,3", "3", none, "ZE_AFFINITY_MASK=3 C=3");
    expect_bound("", "1", rocm, "R=1");
    expect_bound("", "1", cuda, "CUDA_DEVICE_ORDER=PCI_BUS_ID C=1");
}

/* Takes the hellos over. `expected` has "GPUS/CPUS/SLOTS " for each rank. */
static void expect_shares(Tf__Hello **hellos, size_t count, const Tf__Settings *settings,
                          const char *expected)
{
    Tf__Settings defaults = TF__SETTINGS__INIT;
    g_autoptr(GPtrArray) setups = share_out(hellos, count, settings ? settings : &defaults);
    g_autoptr(GString) shares = g_string_new(NULL);
    for (size_t rank = 0; rank < count; rank++) {
        const Tf__Setup *setup = setups->pdata[rank];
        for (size_t i = 0; i < setup->n_gpus; i++)
            g_string_append(shares, setup->gpus[i]);
        g_string_append_printf(shares, "/%u/%u ", setup->cpus, setup->slots);
        message_free(hellos[rank]);
    }
    g_assert_cmpstr(g_strchomp(shares->str), ==, expected);
}

static Tf__Hello *rank(const char *node, const char *variables, const char *cards)
{
    g_autoptr(Driver) driver = nvidia(cards);
    Tf__Hello *hello = hello_of(variables, "", driver);
    message_set(&hello->node, node);
    for (uint32_t cpu = 0; cpu < 8; cpu++)
        MESSAGE_APPEND(hello, cpus, cpu);
    return hello;
}

static void expect_pair(Tf__Hello *first, Tf__Hello *second, const char *expected)
{
    expect_shares((Tf__Hello *[]){first, second}, 2, NULL, expected);
}

#define JOB "SLURM_JOB_ID=1 "

static void test_allocation_styles(void)
{
    expect_pair(rank("n", "C=0", NULL), rank("n", "C=1", NULL), "0/4/1 1/4/1");
    expect_pair(rank("n", "C=0,1,2,3", NULL), rank("n", "C=0,1,2,3", NULL), "01/4/2 23/4/2");
    expect_pair(rank("n", "C=0,1", NULL), rank("n", "C=0", NULL), "1/4/1 0/4/1");
    expect_pair(rank("n", "C=0", NULL), rank("m", "C=0", NULL), "0/8/1 0/8/1");

    /* Both see 0: the same card, and then different ones under device cgroups. */
    expect_pair(rank("n", "C=0", NULL), rank("n", "C=0", NULL), "0/4/1 /4/4");
    expect_pair(rank("n", "C=0", "ab"), rank("n", "C=GPU-a", "ab"), "0/4/1 /4/4");
    expect_pair(rank("n", JOB "C=0 SLURM_STEP_GPUS=0", "a"),
                rank("n", JOB "C=0 SLURM_STEP_GPUS=1", "a"), "0/4/1 /4/4");
    expect_pair(rank("n", "C=0", "a"), rank("n", "C=0", "b"), "0/4/1 0/4/1");
    expect_pair(rank("n", JOB "C=0 SLURM_STEP_GPUS=0", NULL),
                rank("n", JOB "C=0 SLURM_STEP_GPUS=1", NULL), "0/4/1 0/4/1");
}

static void test_slots(void)
{
    Tf__Settings settings = TF__SETTINGS__INIT;
    settings.jobs_per_gpu = 3;
    expect_shares((Tf__Hello *[]){rank("n", "C=0,1", NULL), NULL}, 2, &settings, "01/8/6 /0/0");
    settings.jobs = 5;
    expect_shares((Tf__Hello *[]){rank("n", "C=0,1", NULL)}, 1, &settings, "01/8/5");

    Tf__Hello *limited[] = {rank("n", "", NULL), rank("n", "", NULL), rank("m", "", NULL)};
    limited[0]->cpu_limit = limited[1]->cpu_limit = 5;
    limited[2]->memory_mb = 3500;
    expect_shares(limited, 3, NULL, "/3/3 /2/2 /8/3");

    Tf__Hello *broken = rank("n", "C=0,1", NULL);
    message_set(&broken->problem, "broken");
    expect_pair(broken, rank("n", "C=0,1", NULL), "/0/0 01/8/2");
}

/* `expected` has the slots, and then what each GPU holds. */
static void expect_capacity(Capacity capacity, const char *expected)
{
    uint32_t gpu_slots[4];
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%u:", capacity_slots(&capacity, gpu_slots));
    for (uint32_t i = 0; i < capacity.n_gpus; i++)
        g_string_append_printf(text, " %u", gpu_slots[i]);
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_capacity(void)
{
    CapacityGpu large = {81000, false}, small = {8192, false}, unknown = {0},
                single = {81000, true};
    CapacityGpu like[] = {large, large, large, large}, mixed[] = {small, unknown, single, large};
    expect_capacity((Capacity){64, 512000, like, 4, 0, 0}, "64: 16 16 16 16");
    expect_capacity((Capacity){64, 0, like, 1, 0, 0}, "39: 39");
    expect_capacity((Capacity){64, 21000, like, 4, 0, 0}, "10: 3 3 2 2");
    expect_capacity((Capacity){2, 1000, like, 4, 0, 0}, "4: 1 1 1 1");
    expect_capacity((Capacity){16, 512000, mixed, 4, 0, 0}, "16: 4 1 1 10");
    expect_capacity((Capacity){16, 512000, mixed, 4, 0, 6}, "24: 6 6 1 6");
    expect_capacity((Capacity){16, 512000, mixed, 4, 5, 6}, "5: 2 2 1 2");
    expect_capacity((Capacity){16, 512000, NULL, 0, 0, 6}, "16:");
}

static void test_memory_of_cards(void)
{
    g_setenv("FAKE_GIB", "4", true);
    g_setenv("FAKE_EXCLUSIVE", "b", true);
    expect_pair(rank("n", "", "ab"), rank("m", "", "aC"), "01/8/3 0MIG-C-1MIG-C-2/8/4");
    g_unsetenv("FAKE_GIB");
    g_unsetenv("FAKE_EXCLUSIVE");
}

static void expect_allowance(const char *root, uint32_t cpus, uint64_t total_mb, uint64_t free_mb,
                             bool is_short)
{
    MemoryAllowance memory = allowance_memory(root);
    g_assert_cmpuint(allowance_cpus(root), ==, cpus);
    g_assert_cmpuint(memory.total_mb, ==, total_mb);
    g_assert_cmpuint(memory.free_mb, ==, free_mb);
    g_assert_cmpint(allowance_is_short(memory), ==, is_short);
}

static void test_allowance(void)
{
    g_autofree char *root = g_dir_make_tmp(NULL, NULL);
    expect_allowance(root, 0, 0, 0, false);
    put(root, "proc/meminfo", "MemTotal:  8388608 kB\nMemAvailable:  6291456 kB\n");
    expect_allowance(root, 0, 8192, 6144, false);

    put(root, "proc/self/cgroup", "0::/job/step\n");
    put(root, "sys/fs/cgroup/job/step/memory.max", "max\n");
    put(root, "sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    put(root, "sys/fs/cgroup/job/cpu.max", "250000 100000\n");
    put(root, "sys/fs/cgroup/job/memory.max", "1048576000\n");
    put(root, "sys/fs/cgroup/job/memory.current", "1048576000\n");
    put(root, "sys/fs/cgroup/job/memory.stat", "inactive_file 20971520\nactive_file 10485760\n");
    expect_allowance(root, 3, 1000, 30, true);

    put(root, "proc/self/cgroup", "4:memory:/old\n3:cpuset:/job\n2:cpu,cpuacct:/old\n0::/\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_quota_us", "400000\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_period_us", "100000\n");
    put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put(root, "sys/fs/cgroup/memory/old/memory.limit_in_bytes", "2097152000\n");
    put(root, "sys/fs/cgroup/memory/old/memory.usage_in_bytes", "2097152000\n");
    put(root, "sys/fs/cgroup/memory/old/memory.stat",
        "active_file 1\ntotal_active_file 524288000\n");
    expect_allowance(root, 4, 2000, 500, false);
    g_assert_true(scratch_remove(root));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/gpus/variables", test_variables);
    g_test_add_func("/gpus/choice", test_choice);
    g_test_add_func("/gpus/nvml", test_nvml);
    g_test_add_func("/gpus/kfd", test_kfd);
    g_test_add_func("/gpus/driver-in-a-job", test_driver_in_a_job);
    g_test_add_func("/gpus/bind", test_bind);
    g_test_add_func("/share/allocation-styles", test_allocation_styles);
    g_test_add_func("/share/slots", test_slots);
    g_test_add_func("/share/capacity", test_capacity);
    g_test_add_func("/share/memory-of-cards", test_memory_of_cards);
    g_test_add_func("/share/allowance", test_allowance);
    return g_test_run();
}
