/* utf16.h - recognises text that Windows saved as UTF-16, so that g_convert can decode it. */
#pragma once

#include <string.h>

/* Returns the encoding that a UTF-16 byte order mark at the start of the bytes names, or NULL if
 * there is no such mark. Decoding turns the mark into that of UTF-8. */
static inline const char *utf16_encoding(const char *bytes, size_t length)
{
    if (length >= 2 && memcmp(bytes, "\xff\xfe", 2) == 0)
        return "UTF-16LE";
    return length >= 2 && memcmp(bytes, "\xfe\xff", 2) == 0 ? "UTF-16BE" : NULL;
}
