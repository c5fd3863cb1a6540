/* error.h - the one error domain: testfan could not do its job. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets *error, if error is not NULL. Returns false, so that a caller can return it. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Like fail, with ": " and the meaning of errno at the end. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
