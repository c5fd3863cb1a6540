/* share.h - dividing each node's GPUs and CPUs among its ranks. A pure function. */
#pragma once

#include "proto/message.h"

/* Returns an array of Tf__Setup, without their `settings`, that frees its items: one for each
 * hello. A NULL hello, or one with a problem, gets no slots. */
GPtrArray *share_out(Tf__Hello *const *hellos, size_t n_ranks, const Tf__Settings *settings);
