/* xml_text.h - makes the bytes of a report into text that an XML parser takes. Frameworks copy
 * their tests' output into the file, with colour codes and bytes that XML forbids. */
#pragma once

#include <glib.h>

/* Moves `raw` to the end of `text` as UTF-8, with other bytes taken for Latin-1, and without
 * control characters. What may be the start of something longer stays in `raw`. */
void xml_text_take(GString *text, GString *raw);
