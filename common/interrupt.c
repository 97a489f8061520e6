#include "common/interrupt.h"

#include <stddef.h>

volatile sig_atomic_t stopping_signal;

static bool is_under_nohup;

/* At the start, since an OpenCL compiler puts in handlers of its own. */
__attribute__((constructor)) static void note_nohup(void) {
    struct sigaction inherited;
    is_under_nohup = !sigaction(SIGHUP, NULL, &inherited) && inherited.sa_handler == SIG_IGN;
}

static void note_signal(int number) {
    if (!stopping_signal) stopping_signal = number;
}

void catch_interrupts(bool ends_waits) {
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = ends_waits ? 0 : SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGPIPE, &action, NULL);
    if (is_under_nohup) action.sa_handler = SIG_IGN;
    sigaction(SIGHUP, &action, NULL);
}
