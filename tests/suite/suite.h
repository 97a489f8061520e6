/* The suite runs on the device that TERN_BACKEND and TERN_TARGET choose. */
#ifndef TERN_TESTS_SUITE_SUITE_H
#define TERN_TESTS_SUITE_SUITE_H

#include "tests/support/ops.h"
#include "tests/testing.h"

#include <math.h>
#include <stdio.h>

extern tern_device *device;
extern tern_device_info device_info;

void register_test(const char *name, void (*body)(test_context *));

/* A test gets a fresh stream, and a test `t` on it. */
#define TEST(name)                                                                                 \
    static void name(test_context *t);                                                             \
    __attribute__((constructor)) static void register_##name(void) { register_test(#name, name); } \
    static void name(__attribute__((unused)) test_context *t)

bool backend_is(const char *name);

/* The doubles and Oclgrind pass for GPUs, but are far too slow for much arithmetic. */
bool is_real_gpu(void);

/* Skips the test, by name, on a device that can't hold so much, or isn't a GPU. */
void require_gpu_memory(uint64_t largest_buffer, uint64_t total);

/* Compiles `source`, whose kernel is called `test`. */
tern_kernel *kernel_of(const char *source, int threads, int shared_bytes);
#define BUFFER_OF(tensor) ((tern_argument){.buffer = (tensor)->buffer})
#define VALUE_OF(variable) ((tern_argument){.value = &(variable), .value_size = sizeof(variable)})

/* A dense tensor at the start of its buffer, as user kernels take them. `values` may be NULL. */
tern_tensor *plain(test_context *t, tern_dtype dtype, int64_t count, const double *values);

/* A small RoPE whose right answer is known: the one op that tests of the runtime use. */
tern_rope_args small_rope(test_context *t);
void expect_small_rope(test_context *t, const tern_rope_args *args);

/* Its backward, which takes several launches and scratch. */
tern_rope_backward_args small_rope_backward(test_context *t, const tern_rope_args *forward);
void expect_small_rope_backward(test_context *t, const tern_rope_backward_args *args);

/* Runs small_rope on a device of its own. */
void run_small_rope(const tern_device_options *options);

/* What the program does as a child of a test: see cache.c. */
int run_as_child(const char *role);

#endif
