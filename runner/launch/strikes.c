#include "runner/launch/strikes.h"

#include "proto/transport/uplink.h"

enum {
    STRIKES_OF_NODE = 3,
    STRIKES_OF_SUSPECT = 2,
    STRIKES_OF_KILLER = 3, /* And one more, unless it was alone on the node that died. */
    KILLERS_IN_SUITE = 3,  /* With so many the rest of the suite is left out too. */
    MOST_SUSPECTS = 1000,  /* They travel in an environment variable. */
};

typedef struct {
    char *node;
    GArray *marks;
} Death;

struct Strikes {
    GPtrArray *deaths; /* Those that no killer explains. */
    GArray *killers;
};

Underway *underway_new(uint64_t mark, const char *name, const char *node)
{
    Underway *underway = g_new(Underway, 1);
    *underway = (Underway){mark, g_strdup(name), g_strdup(node)};
    return underway;
}

void underway_free(Underway *underway)
{
    g_free(underway->name);
    g_free(underway->node);
    g_free(underway);
}

static void death_free(void *data)
{
    Death *death = data;
    g_free(death->node);
    g_array_unref(death->marks);
    g_free(death);
}

Strikes *strikes_new(void)
{
    Strikes *strikes = g_new(Strikes, 1);
    *strikes = (Strikes){g_ptr_array_new_with_free_func(death_free),
                         g_array_new(false, false, sizeof(uint64_t))};
    return strikes;
}

void strikes_free(Strikes *strikes)
{
    g_ptr_array_unref(strikes->deaths);
    g_array_unref(strikes->killers);
    g_free(strikes);
}

static bool saw(const Death *death, uint64_t mark)
{
    for (guint i = 0; i < death->marks->len; i++)
        if (g_array_index(death->marks, uint64_t, i) == mark)
            return true;
    return false;
}

/* Counts among the first `deaths`. */
static unsigned count_strikes(const Strikes *strikes, uint64_t mark, guint deaths)
{
    unsigned count = 0;
    for (guint i = 0; i < deaths; i++)
        count += saw(strikes->deaths->pdata[i], mark);
    return count;
}

static void convict(Strikes *strikes, uint64_t mark)
{
    for (guint i = strikes->deaths->len; i-- > 0;)
        if (saw(strikes->deaths->pdata[i], mark))
            g_ptr_array_remove_index(strikes->deaths, i);
    g_array_append_val(strikes->killers, mark);

    uint64_t load = uplink_mark_of_load(mark);
    unsigned in_suite = 0;
    for (guint i = 0; i < strikes->killers->len; i++)
        in_suite += uplink_mark_of_load(g_array_index(strikes->killers, uint64_t, i)) == load;
    if (in_suite == KILLERS_IN_SUITE)
        g_array_append_val(strikes->killers, load);
}

const Underway *strikes_add_death(Strikes *strikes, const char *node, const GPtrArray *running)
{
    Death *death = g_new(Death, 1);
    *death = (Death){g_strdup(node), g_array_new(false, false, sizeof(uint64_t))};
    for (guint i = 0; i < running->len; i++)
        g_array_append_val(death->marks, ((Underway *)running->pdata[i])->mark);
    g_ptr_array_add(strikes->deaths, death);

    unsigned needed = STRIKES_OF_KILLER + !(node && running->len == 1);
    for (guint i = 0; i < running->len; i++) {
        const Underway *underway = running->pdata[i];
        if (count_strikes(strikes, underway->mark, strikes->deaths->len) >= needed) {
            convict(strikes, underway->mark);
            return underway;
        }
    }
    return NULL;
}

bool strikes_bar_node(const Strikes *strikes, const char *node)
{
    unsigned count = 0;
    for (guint i = 0; i < strikes->deaths->len; i++)
        count += g_strcmp0(((Death *)strikes->deaths->pdata[i])->node, node) == 0;
    return count >= STRIKES_OF_NODE;
}

void strikes_instruct(const Strikes *strikes, Tf__Step *step)
{
    step->watch = strikes->deaths->len > 0 || strikes->killers->len > 0;
    for (guint i = 0; i < strikes->killers->len; i++)
        MESSAGE_APPEND(step, killers, g_array_index(strikes->killers, uint64_t, i));
    /* Each is added at the death that made it a suspect, the latest first. */
    for (guint i = strikes->deaths->len; i-- > 0;) {
        const GArray *marks = ((Death *)strikes->deaths->pdata[i])->marks;
        for (guint m = 0; m < marks->len && step->n_suspects < MOST_SUSPECTS; m++)
            if (count_strikes(strikes, g_array_index(marks, uint64_t, m), i + 1) ==
                STRIKES_OF_SUSPECT)
                MESSAGE_APPEND(step, suspects, g_array_index(marks, uint64_t, m));
    }
}
