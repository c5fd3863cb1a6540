#include "reports/analysis/hardware.h"

/* `facts` has words of the form KEY=VALUE. The causes come back with a | after each. */
static char *causes(const char *facts, size_t n_gpus)
{
    g_autoptr(Tf__Environment) node = message_new(&tf__environment__descriptor);
    g_auto(GStrv) words = g_strsplit(facts, " ", 0);
    for (char **word = words; *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, "=", 2);
        MESSAGE_APPEND(node, facts, fact_new(parts[0], parts[1]));
    }
    g_autoptr(GPtrArray) found = hardware_mismatches(node, n_gpus);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < found->len; i++)
        g_string_append_printf(text, "%s|", ((GpuObstacle *)found->pdata[i])->cause);
    return g_string_free(text, false);
}

#define CUDA "torch.version=2.8.0 torch.cuda=12.8"
#define DEVICE "env.PYTORCH_TESTING_DEVICE_"

static void test_mismatches(void)
{
    static const struct {
        const char *facts;
        size_t n_gpus;
        const char *glob;
    } cases[] = {
        {"torch.version=2.8.0", 1, "this PyTorch was built without CUDA or ROCm|"},
        {"torch.version=2.8.0 torch.cuda=", 1, "*without CUDA or ROCm|"},
        {"torch.version=2.8.0", 0, ""},
        {CUDA, 4, ""},
        {"torch.version=2.8.0 torch.hip=6.4", 4, ""},
        {"python=3.12.1 env.SANDCASTLE=1", 4, ""},
        {CUDA " env.SANDCASTLE=1", 4, "SANDCASTLE=1*alone|"},
        {CUDA " env.SANDCASTLE=1 env.PYTORCH_TEST_REMOTE_GPU=0", 4, "SANDCASTLE=1*alone|"},
        {CUDA " env.SANDCASTLE=1 env.PYTORCH_TEST_REMOTE_GPU=1", 4, ""},
        {CUDA " env.SANDCASTLE=1 torch.devices=all", 4, ""},
        {"torch.version=2.8.0 torch.xpu=20250101", 4, ""},
        {CUDA " " DEVICE "ONLY_FOR=cpu", 1, "*ONLY_FOR=cpu leaves the GPU out|"},
        {CUDA " " DEVICE "ONLY_FOR=cpu,cuda", 1, ""},
        {CUDA " " DEVICE "EXCEPT_FOR=cuda", 1, "*EXCEPT_FOR=cuda leaves the GPU out|"},
        {CUDA " " DEVICE "EXCEPT_FOR=cpu", 1, ""},
        {"torch.version=2.8.0 env.SANDCASTLE=1", 1, "SANDCASTLE=1*|*without CUDA or ROCm|"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *found = causes(cases[i].facts, cases[i].n_gpus);
        if (!g_pattern_match_simple(cases[i].glob, found))
            g_error("%s gives \"%s\", not \"%s\"", cases[i].facts, found, cases[i].glob);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/hardware/mismatches", test_mismatches);
    return g_test_run();
}
