/* slots.h - what each of a rank's slots has to itself, as the environment of its processes. */
#pragma once

#include "proto/message.h"

typedef struct Slots Slots;

/* `setup` must outlive the slots. Their folders are made in `scratch`. */
Slots *slots_new(const Tf__Setup *setup, const char *scratch);
void slots_free(Slots *slots);

/* The environment for a task. Its suite may be NULL. The caller frees the result. */
char **slots_environment(Slots *slots, const Tf__Start *start);

/* Frees the CPUs to which that bound a task. */
void slots_release(Slots *slots, uint32_t task);

/* Returns the environment of a task that has an even share of the CPUs and, if the rank has any,
 * this GPU. */
char **slots_ordinary_environment(Slots *slots, uint32_t gpu);

/* The start of a shell command that runs something as `suite` would be run in `env`: it enters the
 * folder, and sets the variables that may bear on an outcome. The caller frees it. */
char *slots_command_prefix(char **env, const Tf__Suite *suite);
