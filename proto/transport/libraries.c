#include "proto/transport/libraries.h"

#include "configured.h"
#include "proto/transport/launcher.h"

#include <glib.h>
#include <unistd.h>

#define SEARCH_PATH "LD_LIBRARY_PATH"
#define USERS_PATH "TESTFAN_USERS_LIBRARY_PATH"

void libraries_prefer_own(char **argv)
{
    if (g_getenv(USERS_PATH)) {
        g_setenv(SEARCH_PATH, g_getenv(USERS_PATH), true);
        g_unsetenv(USERS_PATH);
        return;
    }
    const char *users = g_getenv(SEARCH_PATH);
    if (!*BUILT_LIBRARY_PATH || !users || !*users || !launcher_detect().has_pmi)
        return;

    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *ours = g_strconcat(BUILT_LIBRARY_PATH ":", users, NULL);
    g_auto(GStrv) env = g_environ_setenv(g_get_environ(), USERS_PATH, users, true);
    env = g_environ_setenv(env, SEARCH_PATH, ours, true);
    if (program)
        execve(program, argv, env);
}
