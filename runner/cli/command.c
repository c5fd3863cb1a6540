#include "runner/cli/command.h"

#include "proto/util/error.h"
#include "proto/util/text.h"

#include <string.h>

static bool check_count(const Command *command, char **words, guint min, guint max, GError **error)
{
    guint count = g_strv_length(words);
    if (count < min)
        return fail(error, "an argument is missing; usage: testfan %s %s", command->name,
                    command->arguments);
    if (count > max)
        return fail(error, "unexpected argument \"%s\"; usage: testfan %s %s", words[max],
                    command->name, command->arguments);
    return true;
}

/* The option that the word is, with or without a value joined to it; else NULL. */
static const GOptionEntry *find_option(const GOptionEntry *options, const char *word)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    for (; options && options->long_name && name[0] == '-' && name[1]; options++)
        if (name[1] == '-' ? strcmp(name + 2, options->long_name) == 0
                           : name[1] == options->short_name && !name[2])
            return options;
    return NULL;
}

static bool check_spelling(const GOptionEntry *options, const char *word, GError **error)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    for (; options && options->long_name && g_str_has_prefix(name, "--"); options++)
        if (text_is_close(name + 2, options->long_name))
            return fail(error, "%s is not an option; did you mean --%s?", name, options->long_name);
    return true;
}

bool command_is_foreign_option(const GOptionEntry *options, const char *word)
{
    return g_str_has_prefix(word, "--") && !g_str_has_prefix(word, "--help") &&
           !find_option(options, word) && check_spelling(options, word, NULL);
}

/* GLib makes no guess at a mistyped option. And in "-o $RUN --resume" with RUN unset, it would take
 * --resume for the folder. */
static bool check_options(const GOptionEntry *options, char **argv, GError **error)
{
    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++) {
        const GOptionEntry *option = find_option(options, *argv);
        if (!option && !check_spelling(options, *argv, error))
            return false;
        if (!option || option->arg == G_OPTION_ARG_NONE || strchr(*argv, '='))
            continue;
        if (!argv[1] || find_option(options, argv[1]))
            return fail(error, "%s needs a value after it", *argv);
        argv++;
    }
    return true;
}

char **command_parse(const Command *command, const GOptionEntry *options, char **argv, guint min,
                     guint max, GError **error)
{
    if (!check_options(options, argv, error))
        return NULL;
    g_auto(GStrv) words = NULL;
    const GOptionEntry rest[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &words, NULL, command->arguments},
        {0},
    };
    g_autofree char *program = g_strconcat("testfan ", command->name, NULL);
    g_autofree char *example = g_strconcat("Example:\n  ", command->example, "\n", NULL);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_set_prgname(program);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, example);
    g_option_context_add_main_entries(context, rest, NULL);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);

    g_auto(GStrv) copy = g_strdupv(argv);
    g_autoptr(GError) problem = NULL;
    if (!g_option_context_parse_strv(context, &copy, &problem)) {
        fail(error, "%s; see \"%s --help\"", problem->message, program);
        return NULL;
    }
    if (!words)
        words = g_new0(char *, 1);
    return check_count(command, words, min, max, error) ? g_steal_pointer(&words) : NULL;
}

Sink command_sink(void)
{
    return (Sink){.out = stdout, .colour = sink_has_colour(stdout)};
}

Status command_status(const Run *run)
{
    if (run->judgement.reason == REASON_NO_TESTS && run->knows.tests)
        return STATUS_ERROR;
    switch (run->judgement.verdict) {
    case VERDICT_PASSED:
        return STATUS_PASSED;
    case VERDICT_FAILED:
        return STATUS_FAILED;
    case VERDICT_INCOMPLETE:
        break;
    }
    return STATUS_INCOMPLETE;
}
