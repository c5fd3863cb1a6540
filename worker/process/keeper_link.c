#include "worker/process/keeper_link.h"

#include "worker/process/origin.h"

int keeper_spawn(uv_loop_t *loop, uv_process_t *handle, const char *const *argv, const int *fds,
                 int n_fds, uv_exit_cb exited)
{
    g_autofree uv_stdio_container_t *stdio = g_new(uv_stdio_container_t, n_fds);
    for (int i = 0; i < n_fds; i++)
        stdio[i] = (uv_stdio_container_t){fds[i] < 0 ? UV_IGNORE : UV_INHERIT_FD, {.fd = fds[i]}};
    /* Not the test's environment: its LD_LIBRARY_PATH might keep this program from loading. */
    uv_process_options_t options = {.file = KEEPER_PROGRAM,
                                    .args = (char **)argv,
                                    .env = origin_environment(),
                                    .flags = UV_PROCESS_DETACHED,
                                    .stdio = stdio,
                                    .stdio_count = n_fds,
                                    .exit_cb = exited};
    return uv_spawn(loop, handle, &options);
}
