/* allocation.h - the nodes that a forecast is for. */
#pragma once

#include "reports/model/run.h"

/* The nodes are alike, and each has one rank. */
typedef struct {
    uint32_t nodes;
    uint32_t gpus, cpus;    /* Of each node, as is the memory. */
    uint64_t memory_mb;     /* 0 if there is enough. */
    uint64_t gpu_memory_mb; /* Of each GPU; 0 if there is enough. */
    uint32_t jobs;          /* As -j; 0 leaves the number of slots to testfan's rule. */

    /* The share of the time for which a test that is alone keeps each of its GPUs busy. If it is
     * set, processes slow each other as virtual.h says. */
    double gpu_busy;
} Allocation;

/* Returns one node like the run's largest, with as many slots. An imported run gets one CPU. */
Allocation allocation_like(const Run *run);

/* Returns what each rank would report of itself. The caller frees it. */
Tf__Hello *allocation_hello(const Allocation *allocation);
