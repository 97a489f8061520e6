/* Stopping in good order: at Ctrl-C, a kill that can be caught, or the loss of the terminal or of
 * the reader of standard output. */
#ifndef COMMON_INTERRUPT_H
#define COMMON_INTERRUPT_H

#include <signal.h>
#include <stdbool.h>

/* The signal that asked to stop, or 0. */
extern volatile sig_atomic_t stopping_signal;

/* With `ends_waits`, a system call that such a signal meets fails with EINTR. */
void catch_interrupts(bool ends_waits);

/* As a shell gives it. */
static inline int interrupted_status(int signal_number) { return 128 + signal_number; }

#endif
