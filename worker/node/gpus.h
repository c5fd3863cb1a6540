/* gpus.h - reading and writing the variables that make GPUs visible. Pure functions.
 *
 * CUDA has one variable. ROCm has two layers: ROCR_VISIBLE_DEVICES selects cards, and HIP's
 * variables (its own, CUDA's, or GPU_DEVICE_ORDINAL) are indices into that selection.
 */
#pragma once

#include "proto/message.h"
#include "worker/node/driver.h"

/* Adds the rank's GPUs to `hello`, or sets its problem. `choice` is the setting "gpus", and `env`
 * the rank's environment. */
void gpus_find(Tf__Hello *hello, const char *choice, char **env, const Driver *driver);

/* A sentence about GPUs of the node that the rank has to leave alone although the user may expect
 * otherwise, or NULL. The caller frees it. */
char *gpus_warning(const char *node, const char *choice, char **env, const Driver *driver);

/* Takes over `env`, the rank's environment, and returns one in which only these GPUs are visible.
 */
char **gpus_bind(char **env, char *const *ids, size_t n_ids, const Driver *driver);
