/* agent.h - the agent's files, and the command lines that start it. */
#pragma once

#include "proto/message.h"

/* Writes the agent into a new folder within `parent`. Returns the path of the script that starts
 * it, which the caller frees. */
char *python_agent_install(const char *parent, GError **error);

/* Fails, saying what to do, if the settings name no interpreter. */
bool python_agent_has_interpreter(const Tf__Settings *settings, GError **error);

/* Begins a command line. `flags` are the interpreter's, between spaces, or NULL. */
GPtrArray *python_agent_command(const Tf__Settings *settings, const char *flags, const char *script,
                                const char *command);

/* Adds KEY=VALUE, unless the value is empty. */
void python_agent_add(GPtrArray *words, const char *key, const char *value);

/* Adds KEY=VALUE for each value. */
void python_agent_add_all(GPtrArray *words, const char *key, char *const *values, size_t count);

/* Takes the words over, and returns them as a vector, which the caller frees with g_strfreev. */
char **python_agent_end(GPtrArray *words);
