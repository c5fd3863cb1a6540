/* options.h - the options of the commands that run tests, and the settings that they make. */
#pragma once

#include "runner/cli/command.h"

/* Which options a command takes. */
typedef enum {
    OPTIONS_SELECTION = 1 << 0, /* What to run. */
    OPTIONS_MACHINE = 1 << 1,   /* On what. */
    OPTIONS_LIMITS = 1 << 2,    /* For how long, and how often. */
    OPTIONS_VERDICT = 1 << 3,   /* Where the results go, and how they are judged. */
    OPTIONS_LAUNCH = 1 << 4,    /* For a command that `launches`. */
    OPTIONS_ALL = (1 << 5) - 1,
} OptionGroups;

/* As typed; NULL where not given. */
typedef struct {
    char **words; /* The arguments that are not options. */
    char **after_dashes;

    char **include, **exclude, **modules;
    char *config, *framework, *sample;
    GPtrArray *run_test_flags;

    char *python, *jobs, *jobs_per_gpu, *gpus, *heartbeat_timeout, *launch_args;
    gboolean launch, no_preload, all_devices;

    char *timeout, *load_timeout, *suite_timeout, *time_limit, *retries, *timings;
    gboolean no_trials;

    char *output, *max_failed, *known_failures, *baseline;
    char **fail_on;
} Options;

void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Like command_parse, for the groups and the command's `own` options, which may be NULL. */
bool options_parse(Options *options, const Command *command, OptionGroups groups,
                   const GOptionEntry *own, char **argv, guint min, guint max, GError **error);
