/* Who is blamed when one step after another dies. */
#include "proto/transport/uplink.h"
#include "runner/launch/strikes.h"

/* `tests` names those of one suite that were running, with spaces between them. Returns the name of
 * the killer that this death shows, or "". */
static const char *die(Strikes *strikes, const char *node, const char *tests)
{
    g_auto(GStrv) names = g_strsplit(tests, " ", -1);
    g_autoptr(GPtrArray) running = g_ptr_array_new_with_free_func((GDestroyNotify)underway_free);
    for (char **name = names; *name; name++)
        g_ptr_array_add(running, underway_new(uplink_mark("suite", *name), *name, node));
    const Underway *killer = strikes_add_death(strikes, node, running);
    return g_intern_string(killer ? killer->name : "");
}

static Tf__Step *instruct(const Strikes *strikes)
{
    Tf__Step *step = message_new(&tf__step__descriptor);
    strikes_instruct(strikes, step);
    return step;
}

static void test_a_neighbour_is_suspected_and_not_convicted(void)
{
    g_autoptr(Strikes) strikes = strikes_new();
    g_autoptr(Tf__Step) first = instruct(strikes);
    g_assert_false(first->watch);
    die(strikes, "n1", "");
    g_assert_cmpstr(die(strikes, "n1", "slow bad quick"), ==, "");
    g_assert_cmpstr(die(strikes, "n1", "slow bad other"), ==, "");
    g_autoptr(Tf__Step) careful = instruct(strikes);
    g_assert_cmpuint(careful->n_suspects, ==, 2);
    g_assert_true(strikes_bar_node(strikes, "n1"));

    g_assert_cmpstr(die(strikes, "n2", "bad"), ==, "bad");
    g_autoptr(Tf__Step) last = instruct(strikes);
    g_assert_cmpuint(last->n_suspects, ==, 0);
    g_assert_cmpuint(last->n_killers, ==, 1);
    g_assert_cmpuint(last->killers[0], ==, uplink_mark("suite", "bad"));
    g_assert_false(strikes_bar_node(strikes, "n1"));
}

static void test_an_unknown_scene_takes_another_strike(void)
{
    g_autoptr(Strikes) strikes = strikes_new();
    for (int i = 0; i < 3; i++)
        g_assert_cmpstr(die(strikes, NULL, "bad"), ==, "");
    g_assert_cmpstr(die(strikes, NULL, "bad"), ==, "bad");
}

static void test_three_killers_cost_their_suite(void)
{
    g_autoptr(Strikes) strikes = strikes_new();
    const char *const killers[] = {"a", "b", "c"};
    for (size_t i = 0; i < 3 * G_N_ELEMENTS(killers); i++)
        die(strikes, "n1", killers[i / 3]);
    g_autoptr(Tf__Step) step = instruct(strikes);
    g_assert_cmpuint(step->n_killers, ==, 4);
    g_assert_cmpuint(step->killers[3], ==, uplink_mark("suite", NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/strikes/neighbour", test_a_neighbour_is_suspected_and_not_convicted);
    g_test_add_func("/strikes/unknown-scene", test_an_unknown_scene_takes_another_strike);
    g_test_add_func("/strikes/whole-suite", test_three_killers_cost_their_suite);
    return g_test_run();
}
