/* address.h - memory addresses in the names of tests, which would differ in every run. */
#pragma once

/* The name with each address spelled "0x...". Other hex numbers stay. The caller frees it. */
char *address_mask(const char *name);
