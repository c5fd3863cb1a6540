/* tap.h - judges a stream of the Test Anything Protocol as one test, by Meson's rules. */
#pragma once

#include "proto/message.h"

#include <stdio.h>

/* Returns PASSED, SKIPPED, FAILED or ERROR. `why` gets the line or fault that decides it, or NULL;
 * the caller frees that. */
Tf__Outcome tap_judge(FILE *stream, char **why);
