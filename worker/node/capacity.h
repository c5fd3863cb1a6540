/* capacity.h - how many processes a rank runs at once, and how many on each GPU. A pure function.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t memory_mb; /* 0 if unknown. */
    bool exclusive;     /* Its compute mode admits one process. */
} CapacityGpu;

/* A rank's share of its node, and what the user has asked for. */
typedef struct {
    uint32_t cpus;
    uint64_t memory_mb; /* 0 if unknown. */
    const CapacityGpu *gpus;
    uint32_t n_gpus;
    uint32_t jobs, jobs_per_gpu; /* The settings of these names; 0 if they were not given. */
} Capacity;

/* Returns the rank's slots. `gpu_slots` gets an entry for each GPU: how many tasks it holds. */
uint32_t capacity_slots(const Capacity *capacity, uint32_t *gpu_slots);

/* Returns how many processes the GPU has room for, which is one if its memory is unknown. */
uint32_t capacity_of_gpu(CapacityGpu gpu);
