/* exception.h - finds the exception in a traceback. */
#pragma once

/* The whole text of the last exception in a traceback of Python's or of pytest's; NULL if it shows
 * none. The caller frees it. */
char *exception_in_traceback(const char *traceback);
