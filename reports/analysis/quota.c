#include "reports/analysis/quota.h"

#include <stdbool.h>
#include <string.h>

void quota_share(size_t *counts, size_t n_groups, size_t room)
{
    g_autofree size_t *shares = g_new0(size_t, n_groups + 1);
    for (bool wanted = true; wanted && room > 0;) {
        wanted = false;
        for (size_t i = 0; i < n_groups && room > 0; i++) {
            if (shares[i] < counts[i]) {
                shares[i]++;
                room--;
                wanted = true;
            }
        }
    }
    memcpy(counts, shares, n_groups * sizeof *counts);
}

GPtrArray *quota_sample(void *const *items, size_t count, size_t room, GEqualFunc same_group)
{
    g_autofree size_t *starts = g_new0(size_t, count + 1);
    g_autofree size_t *sizes = g_new0(size_t, count + 1);
    size_t n_groups = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !same_group(items[i - 1], items[i]))
            starts[n_groups++] = i;
        sizes[n_groups - 1]++;
    }
    quota_share(sizes, n_groups, room);

    GPtrArray *sample = g_ptr_array_new();
    for (size_t group = 0; group < n_groups; group++)
        for (size_t i = 0; i < sizes[group]; i++)
            g_ptr_array_add(sample, items[starts[group] + i]);
    return sample;
}
