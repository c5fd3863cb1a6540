/* devices.h - device-generic tests, counted by the device that they were made for. */
#pragma once

#include "reports/model/run.h"

typedef struct {
    const char *name; /* "cpu", "cuda"... */
    Totals totals;
} DeviceTotals;

/* An array of DeviceTotals, by name, that borrows from the run. Other tests are in none of them. */
GArray *devices_count(const Run *run);

/* Whether the device is an accelerator. */
bool device_is_gpu(const DeviceTotals *device);
