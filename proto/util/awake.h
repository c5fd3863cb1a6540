/* awake.h - a monotonic clock that stands still while the process is suspended. Every time limit
 * is measured on it. */
#pragma once

#include <stdint.h>

int64_t awake_us(void);
int64_t awake_ms(void);
