#include "reports/analysis/devices.h"

#include <string.h>

static int compare_devices(const void *a, const void *b)
{
    return strcmp(((const DeviceTotals *)a)->name, ((const DeviceTotals *)b)->name);
}

GArray *devices_count(const Run *run)
{
    GArray *devices = g_array_new(FALSE, FALSE, sizeof(DeviceTotals));
    g_autoptr(GHashTable) index = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < run->n_suites; i++) {
        for (uint32_t j = 0; j < run->suites[i].n_listed; j++) {
            const RunTest *test = &run->suites[i].tests[j];
            if (!test->decisive || !*test->decisive->device)
                continue;
            const char *name = test->decisive->device;
            guint found = GPOINTER_TO_UINT(g_hash_table_lookup(index, name));
            if (!found) {
                found = g_array_append_vals(devices, &(DeviceTotals){.name = name}, 1)->len;
                g_hash_table_insert(index, (void *)name, GUINT_TO_POINTER(found));
            }
            totals_add_test(&g_array_index(devices, DeviceTotals, found - 1).totals, test);
        }
    }
    g_array_sort(devices, compare_devices);
    return devices;
}

bool device_is_gpu(const DeviceTotals *device)
{
    static const char *const on_the_host[] = {"cpu", "meta", "lazy", NULL};
    return !g_strv_contains(on_the_host, device->name);
}
