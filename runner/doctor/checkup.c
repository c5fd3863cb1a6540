#include "runner/doctor/checkup.h"

#include "proto/util/text.h"

void checkup_find(Checkup *checkup, bool is_problem, const char *cure, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = text_one_line(text);
    g_string_append_printf(checkup->findings, "\n%s: %s\n  %s\n", is_problem ? "Problem" : "Note",
                           line, cure);
    checkup->problems += is_problem;
}

const char *checkup_fact(const Checkup *checkup, const char *key)
{
    const Tf__Environment *reference = checkup->reference;
    const char *value = reference ? fact_find(reference->facts, reference->n_facts, key) : NULL;
    return value && *value ? value : NULL;
}

void checkup_field(Checkup *checkup, const char *label, const char *value)
{
    g_autofree char *line = value ? text_one_line(value) : NULL;
    if (line)
        g_string_append_printf(checkup->report, "%-12s %s\n", label, line);
}
