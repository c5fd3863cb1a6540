/* places.h - gives a suite that has `each` a copy for every node or GPU of the settings' places. */
#pragma once

#include "proto/message.h"

/* A copy is a variant, named as in "n1/health" and "n1-gpu0/health". One that waits for another
 * such suite waits for the copies in its own place. */
void places_expand(Tf__Plan *plan);
