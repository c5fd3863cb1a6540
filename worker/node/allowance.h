/* allowance.h - how much CPU and memory the node and our cgroups allow, and what is left of it.
 *
 * Both versions of cgroups are read. `root` is "/", except in tests.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t total_mb; /* 0 if unknown. */
    uint64_t free_mb;  /* With the page cache, which the kernel gives up when it must. */
} MemoryAllowance;

/* Returns 0 if no cgroup limits the time on the CPUs. */
uint32_t allowance_cpus(const char *root);

MemoryAllowance allowance_memory(const char *root);

/* Whether so little is free that no further process should start. */
bool allowance_is_short(MemoryAllowance memory);

/* Returns the lower of two limits, of which zero is none. */
uint64_t allowance_tighter(uint64_t a, uint64_t b);
