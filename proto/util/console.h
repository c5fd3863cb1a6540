/* console.h - standard error, for a process that must not wait for its reader.
 *
 * A thread does the writing. While the reader is stalled, text is kept up to a limit. What comes
 * after that is dropped, and a line says how much.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

void console_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Waits until all is written, or until the reader has taken nothing for so long. */
void console_wait(int64_t patience_ms);

/* The same, with a patience of some seconds. */
void console_flush(void);
