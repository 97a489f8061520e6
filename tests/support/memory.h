/* What the files behind test.h share. */
#ifndef TERN_TESTS_SUPPORT_MEMORY_H
#define TERN_TESTS_SUPPORT_MEMORY_H

#include "tests/support/context.h"

enum { GUARD_BYTES = 256 };

typedef struct test_memory {
    struct test_memory *next;
    tern_buffer *buffer;
    char *before, *after; /* its bytes around a checked call */
} test_memory;

/* Buffers that live until test_end. A poisoned one has every bit set. */
tern_buffer *test_buffer(test_context *t, size_t size);
tern_buffer *poisoned_buffer(test_context *t, size_t size);

/* Host memory that lives as long. */
void *test_allocate(test_context *t, size_t size);

/* Copies of a whole buffer. They wait, without taking the stream's report of bad data. */
char *read_buffer(test_context *t, tern_buffer *buffer);
void write_buffer(test_context *t, tern_buffer *buffer, const char *bytes);

#endif
