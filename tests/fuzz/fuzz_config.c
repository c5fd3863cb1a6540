/* Any file is either refused, or applies to a plan. */
#include "runner/config/config.h"
#include "runner/config/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = config_file_decode((const char *)data, size, NULL);
    g_autoptr(Tf__Plan) plan = message_new(&tf__plan__descriptor);
    plan->settings = message_new(&tf__settings__descriptor);
    message_set(&plan->settings->config_text, text);
    MESSAGE_APPEND(plan, suites, suite_new("test_nn", "python"));
    MESSAGE_APPEND(plan, suites, suite_new("distributed/test_store", "python"));
    g_autoptr(GError) error = NULL;
    bool applied = config_apply(plan, &error);
    g_assert(applied == !error);
    return 0;
}
