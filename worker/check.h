/* check.h - whether a rank is fit for work: what it can see, and what the adapters' probes say. */
#pragma once

#include "worker/adapters/adapters.h"
#include "worker/node/slots.h"

typedef struct Check Check;

/* `ready` is borrowed, and NULL if the check was cancelled. */
typedef void (*CheckDoneFn)(const Tf__Ready *ready, void *data);

/* Returns how long a node gets to show that it works. */
int64_t check_limit_ms(const Tf__Settings *settings);

/* `probed` is a set from adapters_to_probe, and `shared` has each adapter's state. `done` follows
 * from the loop, once no probe runs, and then the check frees itself. The arguments must last until
 * then. */
Check *check_start(const Host *host, Slots *slots, uint32_t probed, void *const *shared,
                   CheckDoneFn done, void *data);
void check_cancel(Check *check);
