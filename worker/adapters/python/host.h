/* host.h - what the Python suites of one worker share: the agent's files, the templates, and the
 * shortcuts with which a suite could not be loaded. */
#pragma once

#include "worker/task/task.h"

typedef struct PythonHost PythonHost;

/* These are the adapter's `set_up`, `close`, `probe` and `probe_template`. */
void *python_host_set_up(const Host *host);
void python_host_close(void *shared);
char **python_host_probe(void *shared);
Process *python_host_probe_template(void *shared, const char *const *env);

/* The script that starts the agent. NULL if there is no interpreter, or it could not be written. */
const char *python_host_script(const PythonHost *python, GError **error);

/* The set of Tf__Shortcut that the suite forgoes: its own, and those added here for its name. */
uint32_t python_host_forgoes(const PythonHost *python, const Tf__Suite *suite);
void python_host_add_forgoes(PythonHost *python, const Tf__Suite *suite, uint32_t shortcuts);

/* The template to fork this task's process from, or NULL. */
Process *python_host_template(PythonHost *python, const Task *task);

/* The value of one of the suite's properties, or "". */
const char *python_property(const Tf__Suite *suite, const char *key);
