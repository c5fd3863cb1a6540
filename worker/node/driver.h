/* driver.h - the GPUs that the node's driver lets this process open.
 *
 * NVIDIA's are asked of NVML, which is loaded at run time and starts no CUDA context. AMD's are
 * read from the kernel's topology.
 */
#pragma once

#include "worker/node/capacity.h"

#include <glib.h>

typedef enum { VENDOR_UNKNOWN, VENDOR_NVIDIA, VENDOR_AMD } Vendor;

typedef struct {
    char *id;       /* Its entry in a visibility variable. */
    char *identity; /* The same in every process of the node. */
    char *model, *arch;
    CapacityGpu capacity; /* With the memory that was free when the driver was asked. */
} DriverGpu;

typedef struct {
    Vendor vendor;   /* Unknown if there is no device. */
    char *version;   /* Or NULL. */
    GArray *devices; /* Of DriverGpu, in the driver's order. */
} Driver;

/* Looks once, from any thread. The result is borrowed. */
const Driver *driver_get(void);

/* The device that a visibility entry means, or NULL. */
const DriverGpu *driver_find(const Driver *driver, const char *entry);

/* For tests: looks anew, in this library and below this root. */
Driver *driver_load(const char *nvml_library, const char *root);
void driver_free(Driver *driver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Driver, driver_free)
