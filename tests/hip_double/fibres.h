/* A stack for each thread of a model, all on the caller's own thread. They need the lock. */
#ifndef HIP_DOUBLE_FIBRES_H
#define HIP_DOUBLE_FIBRES_H

#include <stdbool.h>

enum { MOST_FIBRES = 8192 };

/* Runs until the fibre yields. With a `body` it starts afresh, and that must end in a yield. */
void fibre_run(unsigned number, void (*body)(void));
void fibre_yield(void);

#endif
