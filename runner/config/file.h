/* file.h - the syntax of the configuration file.
 *
 * GKeyFile will not do: it has no line numbers or trailing comments, merges sections of one name,
 * and keeps only the last of a repeated key.
 */
#pragma once

#include "runner/config/keys.h"

typedef struct {
    SectionKind kind;
    char *name;  /* The glob, the command's name, or "". */
    char *title; /* "[suite nn]" */
    unsigned line;
    GArray *entries; /* Of ConfigEntry. */
} ConfigSection;

/* The bytes of a file, however it was saved, as UTF-8 with plain line ends. */
char *config_file_decode(const char *bytes, size_t length, GError **error);

/* Returns the ConfigSections, with every key and value checked. An error begins with the number of
 * its line. */
GPtrArray *config_file_parse(const char *text, GError **error);

/* The first entry of the section with this key and label (which may be NULL), or NULL. */
const ConfigEntry *section_find(const ConfigSection *section, const char *key, const char *label);
