/* Reads the input as a known-failures file, and as the message and traceback of a failure. */
#include "reports/failure/mismatch.h"
#include "reports/failure/signature.h"
#include "reports/known/known.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_covers_itself(const char *text)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.message = attempt.traceback = (char *)text;
    g_autofree char *gist = failure_gist(&attempt);
    Failure failure = {"T::test_a", TF__OUTCOME__FAILED, 1, text, gist, false};
    Tf__KnownFailure *record = message_new(&tf__known_failure__descriptor);
    failure_record(&failure, record);
    g_assert_true(failure_covers(record, &failure));
    message_free(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Tf__Settings) settings = message_new(&tf__settings__descriptor);
    known_parse((const char *)data, size, "input", settings, NULL);
    for (size_t i = 0; i < settings->n_known_failures; i++)
        g_free(known_line(settings->known_failures[i]));

    g_autofree char *text = g_strndup((const char *)data, size);
    g_autofree char *headline = signature_headline(text ? text : "");
    g_free(signature_of(headline, "T::test_a[b]", true));
    if (text) {
        mismatch_read(text, &(Mismatch){0});
        g_free(signature_exception(text, size % 2));
        g_free(signature_statement(text));
        check_covers_itself(text);
    }
    return 0;
}
