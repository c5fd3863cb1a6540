#include "runner/launch/signals.h"

#include "proto/transport/launcher.h"
#include "worker/process/capture.h"

#include <signal.h>

static volatile sig_atomic_t received, impatient;

static void on_signal(int number)
{
    static int64_t first_us;
    if (!received) {
        received = number;
        first_us = g_get_monotonic_time();
    } else if (number == SIGINT && g_get_monotonic_time() - first_us > LAUNCHER_ECHO_MS * 1000) {
        impatient = true;
    }
    capture_cancel_all();
}

void signals_catch(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    for (int number = 1; number < NSIG; number++)
        if (launcher_stops_with(number))
            sigaction(number, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int signals_received(void)
{
    return received;
}

bool signals_are_impatient(void)
{
    return impatient;
}
