#include "proto/util/address.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Whether the hex digits at `digits`, after "0x", are an address and not a parameter. */
static bool is_address(const char *name, const char *digits, size_t length)
{
    if (length >= 6 && digits - name >= 6 && strncmp(digits - 6, " at ", 4) == 0 &&
        memchr(name, '<', (size_t)(digits - name)))
        return true; /* As in <function f at 0x1f3a2c0>. */

    /* Elsewhere it must lie where Linux puts heaps, libraries and stacks on x86, Arm and POWER, and
     * not be a round constant such as 0x7fffffffffff. */
    size_t zeros = strspn(digits, "0");
    if (length - zeros != 12)
        return false;
    uint64_t value = g_ascii_strtoull(digits, NULL, 16);
    uint64_t top = value >> 32, middle = value >> 8 & 0xffffff;
    bool mapped = (top >= 0x5555 && top < 0x6556) || (top >= 0x7000 && top < 0x8000) ||
                  top == 0xaaaa || top == 0xaaab || top >= 0xfffe;
    return mapped && value % 8 == 0 && middle % 0x111111 != 0;
}

char *address_mask(const char *name)
{
    GString *out = g_string_new(NULL);
    const char *rest = name;
    for (const char *prefix; (prefix = strstr(rest, "0x"));) {
        const char *digits = prefix + 2;
        size_t length = strspn(digits, "0123456789abcdefABCDEF");
        g_string_append_len(out, rest, digits - rest);
        rest = digits;
        if (is_address(name, digits, length)) {
            g_string_append(out, "...");
            rest += length;
        }
    }
    return g_string_free(g_string_append(out, rest), false);
}
