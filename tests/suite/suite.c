#include "tests/suite/suite.h"

#include "tests/support/memory.h"

bool backend_is(const char *name) { return !strcmp(device_info.backend, name); }

bool is_real_gpu(void) {
    return !device_info.is_cpu && !strstr(device_info.name, " double of ") &&
           !strstr(device_info.name, "Oclgrind");
}

void require_gpu_memory(uint64_t largest_buffer, uint64_t total) {
    if (device_info.is_cpu || device_info.largest_buffer < largest_buffer ||
        device_info.memory < total + total / 4)
        skip();
}

tern_kernel *kernel_of(const char *source, int threads, int shared_bytes) {
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.source = source, options.entry = "test", options.threads = threads,
    options.shared_bytes = shared_bytes;
    tern_kernel *kernel;
    OK(tern_kernel_create(device, &options, &kernel));
    return kernel;
}

tern_tensor *plain(test_context *t, tern_dtype dtype, int64_t count, const double *values) {
    tern_tensor view;
    OK(tern_tensor_dense(poisoned_buffer(t, (size_t)count * tern_dtype_size(dtype)), 0, dtype,
                         SHAPE(count), &view));
    if (values) set_values(t, &view, values);
    return kept(t, view);
}

tern_rope_args small_rope(test_context *t) {
    tern_rope_args args = TERN_ROPE_ARGS_INIT;
    args.q = filled(t, TERN_F32, SHAPE(1, 1, 2, 2), VALUES(1, 2, 3, 4));
    args.q_out = blank_like(t, args.q);
    args.cos = filled(t, TERN_F32, SHAPE(2, 1), VALUES(8, 0));
    args.sin = filled(t, TERN_F32, SHAPE(2, 1), VALUES(0, 8));
    args.positions = filled(t, TERN_I32, SHAPE(2), VALUES(1, 0));
    args.scale = 0.125f;
    return args;
}

void expect_small_rope(test_context *t, const tern_rope_args *args) {
    expect_values(t, args->q_out, VALUES(-2, 1, 3, 4), 0);
}

void run_small_rope(const tern_device_options *options) {
    tern_device *own;
    tern_stream *stream;
    OK(tern_device_open(options, &own));
    OK(tern_stream_create(own, &stream));
    tern_device_close(own); /* the stream keeps it alive */
    test_context t = test_begin(stream);
    tern_rope_args args = small_rope(&t);
    OK(tern_rope(stream, &args));
    expect_small_rope(&t, &args);
    tern_stream_destroy(stream);
    test_end(&t);
}

tern_rope_backward_args small_rope_backward(test_context *t, const tern_rope_args *forward) {
    tern_rope_backward_args args = TERN_ROPE_BACKWARD_ARGS_INIT;
    args.forward = forward;
    args.dq_out = constant(t, TERN_F32, 4, forward->q->shape, 8),
    args.dq = blank_like(t, forward->q);
    args.dcos = blank_like(t, forward->cos), args.dsin = blank_like(t, forward->sin);
    return args;
}

void expect_small_rope_backward(test_context *t, const tern_rope_backward_args *args) {
    expect_values(t, args->dq, VALUES(8, -8, 8, 8), 0);
    expect_values(t, args->dcos, VALUES(7, 3), 0);
    expect_values(t, args->dsin, VALUES(-1, -1), 0);
}
