/* What the files behind trial.h share. */
#ifndef TERN_TESTS_SUPPORT_MEMORY_H
#define TERN_TESTS_SUPPORT_MEMORY_H

#include "tests/support/trial.h"

enum { GUARD_BYTES = 256 };

typedef struct trial_memory {
    struct trial_memory *next;
    tern_buffer *buffer;
    char *before, *after; /* its bytes around a checked call */
} trial_memory;

/* Buffers that live until trial_end. A poisoned one has every bit set. */
tern_buffer *trial_buffer(trial *t, size_t size);
tern_buffer *poisoned_buffer(trial *t, size_t size);

/* Host memory that lives as long. */
void *trial_allocate(trial *t, size_t size);

/* Copies of a whole buffer. They wait, without taking the stream's report of bad data. */
char *read_buffer(trial *t, tern_buffer *buffer);
void write_buffer(trial *t, tern_buffer *buffer, const char *bytes);

#endif
