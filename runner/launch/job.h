/* job.h - the allocation that this process runs in, as its scheduler describes it. */
#pragma once

#include "worker/process/capture.h"

typedef struct {
    char *name;
    /* What the job has of it. Only Slurm tells, and zero is unknown or none. */
    uint32_t cpus, gpus;
    uint64_t memory_mb;
} JobNode;

typedef enum { JOB_RUNNING, JOB_SUSPENDED, JOB_OVER } JobState;

typedef struct {
    const char *slurm_id; /* NULL under another scheduler. */
    GArray *nodes;        /* Of JobNode. It is empty outside an allocation. */
    bool gpus_per_node;   /* The job asked for them in that way, which its steps inherit. */
} Job;

/* These run the scheduler's commands, so they block. */
Job *job_find(GError **error);
JobState job_state(const Job *job); /* JOB_RUNNING unless the scheduler says otherwise. */

void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* The node of this name, with or without its domain, or NULL. */
JobNode *job_node(const Job *job, const char *name);
