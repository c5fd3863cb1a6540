/* launch.h - starts a command's ranks on a job's nodes, and starts them again when they die.
 *
 * This room is the process behind --launch, which uses no MPI. job.h finds the nodes, invocation.h
 * spells the command, and job_step.h watches it run. After a death, roll_call.h finds the nodes
 * that are left, strikes.h looks for a cause that keeps coming back, and logbook.h tells the
 * journal. The next step resumes the run from there. The room knows nothing of options or reports.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    /* Either the ranks saw the command through, and this is what they left, */
    GString *output;
    int status;
    /* or it was cut short, for this reason. Then the run in `folder`, if any, has no reports yet.
     */
    char *interruption;
    char *folder;
} LaunchResult;

void launch_result_clear(LaunchResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LaunchResult, launch_result_clear)

/* `command` has the words after "testfan", and `options` the user's for srun or mpiexec. */
bool launch_run(char *const *command, char *const *options, LaunchResult *result, GError **error);
