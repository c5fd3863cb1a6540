/* templates.h - a worker's templates: interpreters that suites are forked from.
 *
 * A template is of a kind, which says what it has imported: "unittest", "pytest" or "torch". It
 * fits only the interpreter flags and the environment that it was started with. A project's
 * template has also started pytest for one PATH or module, and ends if it must not be forked.
 */
#pragma once

#include "worker/task/adapter.h"

typedef struct PythonTemplates PythonTemplates;

/* `host` and `script`, the agent's, must outlive them. */
PythonTemplates *python_templates_new(const Host *host, const char *script);

/* Ends them, and frees the rest as the loop runs on. */
void python_templates_close(PythonTemplates *templates);

/* The template that fits, which is started if need be. NULL if the process has to start afresh. */
Process *python_templates_get(PythonTemplates *templates, const char *kind, const char *flags,
                              const char *const *env);

/* The same for a project, whose `root` is a folder or the name of a package. NULL if a suite has to
 * make do with a template of the kind "pytest". */
Process *python_templates_get_project(PythonTemplates *templates, const char *root, bool is_module,
                                      const char *const *env);
