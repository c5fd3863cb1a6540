#include "proto/transport/launcher.h"

#include <glib.h>
#include <signal.h>
#include <unistd.h>

static int number(const char *variable, int otherwise)
{
    const char *text = g_getenv(variable);
    gint64 value;
    return text && g_ascii_string_to_signed(text, 10, 0, G_MAXINT, &value, NULL) ? (int)value
                                                                                 : otherwise;
}

Launcher launcher_detect(void)
{
    /* mpirun comes first: inside sbatch it starts its daemons as a Slurm step, whose variables
     * count those. */
    if (g_getenv("OMPI_COMM_WORLD_SIZE"))
        return (Launcher){.present = true,
                          .has_pmi = true,
                          .rank = number("OMPI_COMM_WORLD_RANK", 0),
                          .size = number("OMPI_COMM_WORLD_SIZE", 0)};

    /* Cray's mpiexec and "srun --mpi=cray_shasta" set the last, and not always the first. */
    bool ranked = g_getenv("PMI_RANK") || g_getenv("PMIX_RANK") || g_getenv("PALS_RANKID");
    bool hydra = g_getenv("MPI_LOCALRANKID");
    bool srun = g_getenv("SLURM_STEP_NUM_TASKS") && !hydra;
    /* A command typed into the shell of "srun --pty" is alone, however many tasks the step has. */
    bool typed = srun && g_getenv("SLURM_PTY_PORT") && isatty(STDIN_FILENO);
    if (typed || !(srun || ranked))
        return (Launcher){.size = 1};
    return (Launcher){
        .present = true,
        .srun = srun,
        .has_pmi = ranked || g_getenv("I_MPI_PMI_LIBRARY"),
        .rank = number("PMI_RANK",
                       number("PMIX_RANK", number("PALS_RANKID", number("SLURM_PROCID", 0)))),
        .size = number("PMI_SIZE", srun ? number("SLURM_STEP_NUM_TASKS", 0) : 0),
    };
}

/* SIGUSR1 is the custom for Slurm's --signal. At a time limit, LSF sends SIGUSR2 and Flux SIGALRM.
 */
bool launcher_warns_with(int signal)
{
    return signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGALRM;
}

bool launcher_stops_with(int signal)
{
    struct sigaction action;
    if (signal == SIGHUP)
        return sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
    return signal == SIGINT || signal == SIGTERM || launcher_warns_with(signal);
}
