/* keys.h - the keys of the configuration file, and what their values mean. */
#pragma once

#include "proto/message.h"

typedef enum { SECTION_SUITE = 1, SECTION_COMMAND = 2, SECTION_RUN = 4 } SectionKind;

/* Where a value ends, which is a matter of what it may hold. */
typedef enum {
    SYNTAX_PLAIN, /* At any # or ;. */
    SYNTAX_TEXT,  /* At a # or ; that stands alone outside quotes. Quotes around it all go. */
    SYNTAX_WORDS, /* As text does, but quotes stay, and the value may span lines. */
    SYNTAX_SHELL, /* Nowhere: the shell knows its own comments. It may go on over lines. */
} Syntax;

typedef struct Key Key;

/* One "key = value" or "key.label = value". */
typedef struct {
    const Key *key;
    char *label; /* Or NULL. */
    char *value;
    unsigned line;
} ConfigEntry;

/* What an entry changes. */
typedef struct {
    Tf__Suite *suite;
    Tf__Settings *settings;
    const char *folder; /* Relative paths start here. */
} Target;

struct Key {
    const char *name;
    unsigned sections; /* The SectionKinds that have it. */
    Syntax syntax;
    bool (*set)(const ConfigEntry *entry, const Target *target, GError **error);
    const char *guesses; /* Other words that people try, between spaces. */
    size_t offset;       /* Of its field, where several keys share one `set`. */
    bool repeats;        /* Each further entry adds to the first. */
    enum { LABEL_NEVER, LABEL_OPTIONAL, LABEL_REQUIRED } label;
};

/* Ends with an entry that has no name. */
extern const Key config_keys[];

/* In any letter case, and with - or a space for _. NULL if there is none. */
const Key *config_key_find(const char *name);

/* The key that was probably meant, or NULL. */
const Key *config_key_suggest(const char *name);
