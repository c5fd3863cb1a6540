/* job_step.h - one start of the ranks, watched until the launcher is gone. */
#pragma once

#include "proto/message.h"
#include "runner/launch/job.h"
#include "runner/launch/strikes.h"

/* What became of it. Each string is NULL unless the ranks said so. */
typedef struct {
    GString *output; /* Their standard output. */
    char *leader;    /* Rank 0's node. */
    char *folder;
    char *stop, *cut; /* Reasons, as in uplink.h. */
    bool has_ended;   /* Rank 0 was done, with `status`. */
    int status;

    char *death; /* Why it did not see the command through, or NULL: "the rank on n3 died". */
    char *first_to_die;  /* The node of that rank. */
    GHashTable *running; /* Of Underway: what was under way then, if the step was watched. */
    int64_t spent_ms;
} JobStep;

/* Runs the launcher's command, and passes its standard error on. It passes a signal on as SIGUSR1,
 * and ends a step whose rank 0 falls silent. Fails if the launcher cannot be started. */
JobStep *job_step_run(const Job *job, char **argv, const Tf__Step *orders, GError **error);

void job_step_free(JobStep *step);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobStep, job_step_free)
