/* facts.h - what a node is like, for the record. */
#pragma once

#include "proto/message.h"

/* The facts of this node's system, GPUs and variables. The caller frees the result. */
Tf__Environment *facts_of_node(const Tf__Setup *setup);

/* Adds the variables of `env` that bear on tests, in order of name. It leaves out those that differ
 * from job to job, and any that may hold a secret. */
void facts_add_variables(Tf__Environment *environment, char **env);
