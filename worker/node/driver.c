#include "worker/node/driver.h"

#include "worker/process/procfs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    unsigned long long total, free, used;
} NvmlMemory;

/* The calls that we need of NVML. Each returns zero on success. */
typedef struct {
    int (*init)(void);
    int (*shutdown)(void);
    int (*version)(char *text, unsigned bytes);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, void **device);
    int (*uuid)(void *device, char *text, unsigned bytes);
    int (*name)(void *device, char *text, unsigned bytes);
    int (*capability)(void *device, int *major, int *minor);
    int (*memory)(void *device, NvmlMemory *memory);
    int (*compute_mode)(void *device, int *mode);
    int (*max_parts)(void *device, unsigned *count); /* The last two came with MIG. */
    int (*part)(void *device, unsigned index, void **part);
} Nvml;

enum { NVML_TEXT_BYTES = 96, NVML_MODE_SHARED = 0 };

static bool bind_nvml(void *library, Nvml *nvml)
{
    *nvml = (Nvml){dlsym(library, "nvmlInit_v2"),
                   dlsym(library, "nvmlShutdown"),
                   dlsym(library, "nvmlSystemGetDriverVersion"),
                   dlsym(library, "nvmlDeviceGetCount_v2"),
                   dlsym(library, "nvmlDeviceGetHandleByIndex_v2"),
                   dlsym(library, "nvmlDeviceGetUUID"),
                   dlsym(library, "nvmlDeviceGetName"),
                   dlsym(library, "nvmlDeviceGetCudaComputeCapability"),
                   dlsym(library, "nvmlDeviceGetMemoryInfo"),
                   dlsym(library, "nvmlDeviceGetComputeMode"),
                   dlsym(library, "nvmlDeviceGetMaxMigDeviceCount"),
                   dlsym(library, "nvmlDeviceGetMigDeviceHandleByIndex")};
    return nvml->init && nvml->shutdown && nvml->version && nvml->count && nvml->device &&
           nvml->uuid && nvml->name && nvml->capability;
}

static CapacityGpu ask_capacity(const Nvml *nvml, void *device, void *card)
{
    CapacityGpu capacity = {0};
    NvmlMemory memory;
    int mode;
    if (nvml->memory && nvml->memory(device, &memory) == 0)
        capacity.memory_mb = memory.free >> 20;
    if (nvml->compute_mode && nvml->compute_mode(card, &mode) == 0)
        capacity.exclusive = mode != NVML_MODE_SHARED;
    return capacity;
}

/* Without an `id`, the device goes by its UUID. */
static void add_nvidia(Driver *driver, const Nvml *nvml, void *device, void *card, const char *id)
{
    char uuid[NVML_TEXT_BYTES] = "", model[NVML_TEXT_BYTES] = "";
    int major, minor;
    if (nvml->uuid(device, uuid, sizeof uuid) != 0)
        return;
    nvml->name(device, model, sizeof model);
    DriverGpu found = {g_strdup(id ? id : uuid), g_strdup(uuid), g_strdup(model), NULL,
                       ask_capacity(nvml, device, card)};
    if (nvml->capability(card, &major, &minor) == 0)
        found.arch = g_strdup_printf("sm_%d%d", major, minor);
    g_array_append_val(driver->devices, found);
}

/* Returns false if the card is not divided by MIG. */
static bool add_parts(Driver *driver, const Nvml *nvml, void *card)
{
    unsigned parts, before = driver->devices->len;
    if (!nvml->max_parts || !nvml->part || nvml->max_parts(card, &parts) != 0)
        return false;
    void *part;
    for (unsigned i = 0; i < parts; i++)
        if (nvml->part(card, i, &part) == 0)
            add_nvidia(driver, nvml, part, card, NULL);
    return driver->devices->len > before;
}

static void ask_nvml(Driver *driver, const char *name)
{
    /* The library stays loaded, because unloading a driver is not safe. */
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    Nvml nvml;
    if (!library || !bind_nvml(library, &nvml) || nvml.init() != 0)
        return;
    unsigned count = 0, usable = 0;
    nvml.count(&count);
    for (unsigned i = 0; i < count; i++) {
        void *card;
        if (nvml.device(i, &card) != 0)
            continue; /* CUDA does not number a card that it cannot open. */
        g_autofree char *id = g_strdup_printf("%u", usable++);
        if (!add_parts(driver, &nvml, card))
            add_nvidia(driver, &nvml, card, card, id);
    }
    char version[NVML_TEXT_BYTES];
    if (driver->devices->len > 0) {
        driver->vendor = VENDOR_NVIDIA;
        if (nvml.version(version, sizeof version) == 0)
            driver->version = g_strdup(version);
    }
    nvml.shutdown();
}

static char *read_line(const char *root, const char *file)
{
    g_autofree char *path = g_build_filename(root, file, NULL);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

/* The topology lists every card, and a device cgroup shows only when one is opened. */
static bool can_open_card(const char *root, uint64_t minor)
{
    g_autofree char *path = g_strdup_printf("%s/dev/dri/renderD%" PRIu64, root, minor);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    return fd >= 0 && close(fd) == 0;
}

static void add_amd(Driver *driver, const char *root, const char *node)
{
    g_autofree char *properties = g_build_filename(node, "properties", NULL);
    g_autofree char *bank = g_build_filename(node, "mem_banks/0/properties", NULL);
    uint64_t minor = procfs_number(properties, "drm_render_minor");
    if (procfs_number(properties, "simd_count") == 0 || !can_open_card(root, minor))
        return;
    /* ROCm's UUID is made of the unique id, which older cards lack. The parts of a divided card
     * share it, so the identity also has the render node. */
    uint64_t unique = procfs_number(properties, "unique_id");
    unsigned target = (unsigned)procfs_number(properties, "gfx_target_version");
    g_autofree char *product =
        g_strdup_printf("sys/class/drm/renderD%" PRIu64 "/device/product_name", minor);
    DriverGpu found = {
        g_strdup_printf("%u", driver->devices->len),
        g_strdup_printf("GPU-%016" PRIx64 "/%" PRIu64, unique, minor),
        read_line(root, product),
        target ? g_strdup_printf("gfx%u%x%x", target / 10000, target / 100 % 100, target % 100)
               : NULL,
        {.memory_mb = procfs_number(bank, "size_in_bytes") >> 20}};
    g_array_append_val(driver->devices, found);
    driver->vendor = VENDOR_AMD;
}

static void ask_kfd(Driver *driver, const char *root)
{
    for (unsigned i = 0;; i++) {
        g_autofree char *node = g_strdup_printf("%s/sys/class/kfd/kfd/topology/nodes/%u", root, i);
        if (access(node, F_OK) != 0)
            break;
        add_amd(driver, root, node);
    }
    if (driver->vendor == VENDOR_AMD)
        driver->version = read_line(root, "sys/module/amdgpu/version");
}

static void clear_device(void *data)
{
    DriverGpu *device = data;
    g_free(device->id);
    g_free(device->identity);
    g_free(device->model);
    g_free(device->arch);
}

Driver *driver_load(const char *nvml_library, const char *root)
{
    Driver *driver = g_new0(Driver, 1);
    driver->devices = g_array_new(false, false, sizeof(DriverGpu));
    g_array_set_clear_func(driver->devices, clear_device);
    ask_nvml(driver, nvml_library);
    if (driver->vendor == VENDOR_UNKNOWN)
        ask_kfd(driver, root);
    return driver;
}

void driver_free(Driver *driver)
{
    g_array_unref(driver->devices);
    g_free(driver->version);
    g_free(driver);
}

static void *load_own(void *unused G_GNUC_UNUSED)
{
    return driver_load("libnvidia-ml.so.1", "/");
}

const Driver *driver_get(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, load_own, NULL);
}

const DriverGpu *driver_find(const Driver *driver, const char *entry)
{
    for (guint i = 0; i < driver->devices->len; i++) {
        const DriverGpu *device = &g_array_index(driver->devices, DriverGpu, i);
        /* A UUID may be abbreviated. */
        if (strcmp(device->id, entry) == 0 || g_str_has_prefix(device->identity, entry))
            return device;
    }
    return NULL;
}
