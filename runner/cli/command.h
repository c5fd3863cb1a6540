/* command.h - what the commands of the command line share.
 *
 * This room turns what the user typed into work. options.h parses the options of the commands that
 * run tests, settings.h checks them and makes Settings, and session.h takes a run from there to its
 * reports. launching.h has other processes do all that. The commands themselves are in commands/.
 * Nothing here decides what runs when, or whether it passed.
 */
#pragma once

#include "reports/reports.h"
#include "reports/write/output/sink.h"

typedef enum {
    STATUS_PASSED = 0,
    STATUS_FAILED = 1,
    STATUS_ERROR = 2,
    STATUS_INCOMPLETE = 3,
} Status;

struct Ranks;
typedef struct Command Command;
struct Command {
    const char *name;
    const char *arguments; /* "OLD NEW" */
    const char *summary;
    const char *example; /* One or more whole command lines. */

    /* It has one of these: `lead` if it uses the ranks of a job, and then only rank 0 calls it.
     * argv[0] is the command's name. An error is printed once, by the caller. */
    Status (*main)(const Command *command, char **argv, GError **error);
    Status (*lead)(const Command *command, char **argv, struct Ranks *ranks, GError **error);
    bool launches; /* It takes --launch. */
};

/* Parses the options, and returns the other arguments, of which there must be between `min` and
 * `max`; free them with g_strfreev. For --help, it prints the help and exits. */
char **command_parse(const Command *command, const GOptionEntry *options, char **argv, guint min,
                     guint max, GError **error);

/* Standard output. */
Sink command_sink(void);

/* How the run exits. To find no test is an error, not a verdict. */
Status command_status(const Run *run);

/* Whether the word is a long option that is none of these, and no misspelling of one. */
bool command_is_foreign_option(const GOptionEntry *options, const char *word);
