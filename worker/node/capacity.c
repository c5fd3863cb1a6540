#include "worker/node/capacity.h"

#include "proto/util/limits.h"

#include <glib.h>

enum {
    /* A process that has loaded PyTorch's test library takes 400 MB before its first test. */
    SLOT_MB = 1024,
    /* One that uses a GPU also loads the vendor's libraries and kernels. */
    GPU_SLOT_MB = 2048,
    /* JAX's CI runs a process for this much of a GPU's memory. The context takes nearly half. */
    GPU_PROCESS_MB = 2048,
};

uint32_t capacity_of_gpu(CapacityGpu gpu)
{
    return gpu.exclusive ? 1 : (uint32_t)CLAMP(gpu.memory_mb / GPU_PROCESS_MB, 1, LIMIT_SLOTS);
}

static uint32_t host_slots(const Capacity *capacity)
{
    uint64_t slots = capacity->cpus;
    if (capacity->memory_mb)
        slots = MIN(slots, capacity->memory_mb / (capacity->n_gpus ? GPU_SLOT_MB : SLOT_MB));
    return (uint32_t)CLAMP(slots, 1, LIMIT_SLOTS);
}

/* Gives each GPU one slot, and then deals out the rest of `most` to those that have room. */
static uint32_t deal_slots(const Capacity *capacity, uint32_t most, uint32_t *gpu_slots)
{
    uint32_t slots = 0;
    for (uint32_t round = 1, before = UINT32_MAX; slots != before; round++) {
        before = slots;
        for (uint32_t i = 0; i < capacity->n_gpus; i++) {
            if (round == 1 || (slots < most && round <= capacity_of_gpu(capacity->gpus[i]))) {
                gpu_slots[i] = round;
                slots++;
            }
        }
    }
    return MIN(slots, LIMIT_SLOTS);
}

uint32_t capacity_slots(const Capacity *capacity, uint32_t *gpu_slots)
{
    uint32_t n_gpus = capacity->n_gpus;
    uint64_t asked = capacity->jobs ? capacity->jobs : (uint64_t)capacity->jobs_per_gpu * n_gpus;
    if (!asked)
        return n_gpus ? deal_slots(capacity, host_slots(capacity), gpu_slots)
                      : host_slots(capacity);
    uint32_t slots = (uint32_t)MIN(asked, LIMIT_SLOTS);
    for (uint32_t i = 0; i < n_gpus; i++)
        gpu_slots[i] = capacity->gpus[i].exclusive ? 1 : (slots + n_gpus - 1) / n_gpus;
    return slots;
}
