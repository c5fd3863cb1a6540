/* signals.h - the signals that ask the launching process to stop. */
#pragma once

#include <stdbool.h>

/* From now on they are only noted, and they cancel every capture. */
void signals_catch(void);

/* The first that came, or zero. */
int signals_received(void);

/* Whether the user has pressed Ctrl-C again, some time after the first signal. */
bool signals_are_impatient(void);
