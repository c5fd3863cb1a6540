/* inspection.h - what a rank finds on its node when doctor asks. */
#pragma once

#include "proto/message.h"

#include <uv.h>

typedef void (*InspectionFn)(const Tf__Inspection *inspection, void *data);

/* Reads the files on another thread, and calls `done` from the loop. */
void inspection_start(uv_loop_t *loop, const Tf__Inspect *question, InspectionFn done, void *data);
