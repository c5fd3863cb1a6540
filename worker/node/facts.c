#include "worker/node/facts.h"

#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "worker/node/driver.h"
#include "worker/process/origin.h"
#include "worker/process/procfs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char bearing_names[] =
    "^((PYTORCH|TORCH|PYTHON|PYTEST_|GTEST_|CTEST_|ATEN_|TRITON_|CUDA_|CUBLAS|CUDNN_|NVIDIA_TF32|"
    "NCCL_|RCCL_|GLOO_|HIP_|HSA_|ROCM_|MIOPEN_|OMP_|GOMP_|KMP_|MKL_|OPENBLAS_|FLEXIBLAS|BLIS_|"
    "ONEDNN_|DNNL_|NPY_|MALLOC_)\\w*|[A-Z]+SAN_OPTIONS|SANDCASTLE|CI|BUILD_ENVIRONMENT|TEST_CONFIG|"
    "LANG|LC_ALL|TZ|CC|CXX|LD_PRELOAD|LD_LIBRARY_PATH)$";

static const char passing_names[] =
    "VISIBLE_DEVICES|CACHE|_DIR(ECTORY)?$|_FILE$|_ID$|_PORT$|^PYTEST_(CURRENT|XDIST|VERSION)";

static const char secret_names[] =
    "TOKEN(?!IZ)|SECRET|PASS(W|PHRASE|$|_)|PWD|KEY|CREDENTIAL|CREDS|AUTH|COOKIE|PRIVATE|SESSION|"
    "SIGNATURE|WEBHOOK|_(PAT|DSN|JWT)$";

/* A login in a URL, an option or a parameter with a telling name, and the shapes of common keys. */
static const char secret_values[] =
    "://[^/\\s]*@|:[^/\\s:]+@|"
    "(token|secret|passw(or)?d|passphrase|pwd|key|credentials?|auth\\w*|sig(nature)?)[\"']?[=: ]|"
    "bearer |-----BEGIN|\\b(gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[a-z]-|AKIA|eyJ)[\\w-]{12}";

static void add(Tf__Environment *environment, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    g_autofree char *capped = text_cap(value, LIMIT_TRACEBACK_BYTES);
    MESSAGE_APPEND(environment, facts, fact_new(key, capped));
}

static bool matches(const char *pattern, const char *text, GRegexCompileFlags flags)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | flags, 0);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void facts_add_variables(Tf__Environment *environment, char **env)
{
    g_autoptr(GRegex) bearing = g_regex_new(bearing_names, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) sorted = g_strdupv(env);
    qsort(sorted, g_strv_length(sorted), sizeof *sorted, compare_strings);
    for (char **name = sorted; *name; name++) {
        char *value = strchr(*name, '=');
        if (!value)
            continue;
        *value++ = '\0';
        if (!g_regex_match(bearing, *name, 0, NULL) || matches(passing_names, *name, 0) ||
            matches(secret_names, *name, G_REGEX_CASELESS) ||
            matches(secret_values, value, G_REGEX_CASELESS))
            continue;
        g_autofree char *key = g_strconcat("env.", *name, NULL);
        add(environment, key, value);
    }
}

static void add_system(Tf__Environment *environment)
{
    g_autofree char *quoted = procfs_value("/etc/os-release", "PRETTY_NAME");
    g_autofree char *os = quoted ? g_shell_unquote(quoted, NULL) : NULL;
    add(environment, "os", os);
    struct utsname system;
    if (uname(&system) == 0) {
        add(environment, "kernel", system.release);
        add(environment, "arch", system.machine);
    }

    /* x86 has the first, Arm the second, and POWER the third. */
    const char *keys[] = {"model name", "CPU part", "cpu"};
    g_autofree char *cpu = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(keys) && !cpu; i++)
        cpu = procfs_value("/proc/cpuinfo", keys[i]);
    add(environment, "cpu", cpu);
    g_autofree char *cpus = g_strdup_printf("%ld", sysconf(_SC_NPROCESSORS_ONLN));
    add(environment, "cpu.count", cpus);

    /* Rounded, because like nodes differ by a few pages. */
    uint64_t kib = procfs_number("/proc/meminfo", "MemTotal");
    g_autofree char *memory = g_strdup_printf("%" PRIu64 " GiB", (kib + (1 << 19)) >> 20);
    add(environment, "memory", memory);
    add(environment, "modules", origin_getenv("LOADEDMODULES"));
}

static void add_gpus(Tf__Environment *environment, const Tf__Setup *setup)
{
    const Driver *driver = driver_get();
    const DriverGpu *device = setup->n_gpus ? driver_find(driver, setup->gpus[0]) : NULL;
    if (!device)
        return;
    add(environment, "gpu.model", device->model);
    add(environment, "gpu.arch", device->arch);
    add(environment, "gpu.driver", driver->version);
}

Tf__Environment *facts_of_node(const Tf__Setup *setup)
{
    Tf__Environment *environment = message_new(&tf__environment__descriptor);
    message_set(&environment->node, origin_node());
    add_system(environment);
    add_gpus(environment, setup);
    facts_add_variables(environment, origin_environment());
    return environment;
}
