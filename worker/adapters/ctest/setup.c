#include "worker/adapters/ctest/setup.h"

#include "worker/process/environment.h"

#include <fcntl.h>
#include <unistd.h>

/* Orphans become children of the keeper, which is this shell's parent. It stays if there are any.
 */
static const char holder[] = "\"$@\" 3>&-; echo $? >&3; exec 3>&- 2>/dev/null; "
                             "read -r all </proc/$PPID/task/$PPID/children; "
                             "[ \"$all\" = $$ ] || kill -STOP $$";

/* A shell reports a signal as 128 plus its number. Some above SIGTERM would only stop it. */
static const char waiter[] = "read -r status <&3 || exit 127; "
                             "[ $status -le 128 ] || [ $status -gt 143 ] || "
                             "kill -$((status - 128)) $$; exit $status";

struct CtestSetup {
    Process *process; /* NULL once it has ended. */
    CtestOutput output;
    void *data;
    bool is_freed;
};

static void on_output(void *data, const char *bytes, size_t length)
{
    const CtestSetup *setup = data;
    if (setup->output)
        setup->output(setup->data, bytes, length);
}

static void on_exited(void *data, const Exit *exit G_GNUC_UNUSED)
{
    CtestSetup *setup = data;
    setup->process = NULL;
    if (setup->is_freed)
        g_free(setup);
}

static Process *start_holder(Task *task, const Launch *launch, int status_fd, CtestSetup *setup)
{
    static const ProcessEvents events = {.output = on_output, .exited = on_exited};
    const char *const shell[] = {"/bin/sh", "-c", holder, "sh"};
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(shell); i++)
        g_ptr_array_add(argv, (char *)shell[i]);
    for (const char *const *word = launch->argv; *word; word++)
        g_ptr_array_add(argv, (char *)*word);
    g_ptr_array_add(argv, NULL);
    g_auto(GStrv) env = environment_change(g_strdupv((char **)task_environment(task)), launch->env,
                                           g_strv_length((char **)launch->env));
    const Launch whole = {.argv = (const char *const *)argv->pdata,
                          .env = (const char *const *)env,
                          .cwd = task_suite(task)->cwd,
                          .fds = &status_fd,
                          .n_fds = 1};
    return process_start(task_loop(task), &whole, &events, setup);
}

CtestSetup *ctest_setup_launch(Task *task, const Launch *launch, CtestOutput output, void *data)
{
    int status[2];
    if (task_is_stopping(task) || pipe2(status, O_CLOEXEC) != 0)
        return NULL;
    CtestSetup *setup = g_new0(CtestSetup, 1);
    *setup = (CtestSetup){.output = output, .data = data};
    setup->process = start_holder(task, launch, status[1], setup);
    task_launch(task, &(Launch){.argv = (const char *[]){"/bin/sh", "-c", waiter, NULL},
                                .fds = &status[0],
                                .n_fds = 1});
    close(status[0]);
    close(status[1]);
    return setup;
}

void ctest_setup_detach(CtestSetup *setup)
{
    if (setup->process)
        process_drain(setup->process);
    setup->output = NULL;
}

void ctest_setup_free(void *data)
{
    CtestSetup *setup = data;
    setup->output = NULL;
    setup->is_freed = true;
    if (setup->process)
        process_kill(setup->process);
    else
        g_free(setup);
}
