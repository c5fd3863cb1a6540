/* text.h - spells names, numbers and durations. The caller frees returned strings.
 *
 * This room holds the small tools that every layer uses and GLib lacks. error.h sets the one kind
 * of error, file.h opens inputs, limits.h bounds sizes, excerpt.h keeps the two ends of a long
 * stream, address.h masks addresses in names, utf16.h recognises UTF-16, console.h writes to
 * standard error without waiting, awake.h is a clock that stands still in a suspended job, and
 * embedded.h declares built-in files. They can be called in any order and from any thread. The room
 * knows nothing of the schemas. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Reads "90", "0.5s", "250ms", "5m", "1h30m" or "2d". Zero is not a duration. */
bool text_parse_duration(const char *text, uint64_t *ms, GError **error);

/* Reads "500M", "1.5 GiB" or "2t". A bare number is megabytes, as in Slurm. */
bool text_parse_memory(const char *text, uint64_t *mb, GError **error);

/* Spells a duration for people: "12ms", "3.4s", "5m02s", "8h44m". The text is returned by value:
 * printf("%s", text_duration(us).text). */
typedef struct {
    char text[32];
} ShortText;
ShortText text_duration(int64_t us);

/* "500 MiB", "1.5 GiB". */
ShortText text_memory(uint64_t mb);

/* "130,104", in every locale. */
ShortText text_count(uint64_t count);

/* "s", unless the count is one. */
const char *text_plural(uint64_t count);

/* Whether `name` is `pattern`, or matches it as a glob with * and ?. Brackets stand for
 * themselves, because test names are full of them. */
bool text_matches(const char *pattern, const char *name);

/* Whether a slip of the fingers could turn one word into the other. Letter case does not count. */
bool text_is_close(const char *a, const char *b);

/* Valid UTF-8 that cannot steer a terminal and is legal in XML: colour codes are dropped, and
 * other control characters and stray bytes are spelled out, as \x1b. Line ends and tabs stay.
 * A negative length means up to the NUL. */
char *text_printable(const char *text, gssize length);

/* Like text_printable, but spells out line ends and tabs too. */
char *text_one_line(const char *text);

/* Valid UTF-8 of at most max_bytes (at least 64): the head and tail of a longer text, around a
 * note of what was cut. */
char *text_cap(const char *text, size_t max_bytes);

/* The word for a POSIX shell, quoted only if it has to be. */
char *text_shell_word(const char *word);

/* The words, up to a NULL, as a line for that shell. */
char *text_shell_command(const char *const *words);

/* Returns how many bytes of a test's name are its class: those before the last "::", or before
 * GoogleTest's ".". Parameters may hold either. */
size_t text_class_length(const char *name);
