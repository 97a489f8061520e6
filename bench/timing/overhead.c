/* tern-overhead: what an op call costs the host on cuda, beside a bare cuLaunchKernel of an empty
 * kernel with no parameters. Bursts are short, so that the driver's queue never fills. */
#include "bench/timing/statistics.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <tern/tern.h>
#include <time.h>

enum { BURST = 100, REPEATS = 15 };

static const char empty_kernel[] =
    ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }";

typedef int (*driver_function)();

static struct {
    tern_device *device;
    tern_stream *stream;
    void *driver, *function, *native_stream;
    driver_function launch;
} bench;

static void must(int failure) {
    if (!failure) return;
    fprintf(stderr, "tern-overhead: error %d %s\n", failure, tern_last_error());
    exit(EXIT_FAILURE);
}

static driver_function driver(const char *name) {
    union {
        void *object;
        driver_function function;
    } found = {dlsym(bench.driver, name)};
    must(!found.object);
    return found.function;
}

static void open_cuda(void) {
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.backend = "cuda";
    must(tern_device_open(&options, &bench.device));
    must(tern_stream_create(bench.device, &bench.stream));
    bench.native_stream = tern_stream_native(bench.stream);
    bench.driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *context, *module;
    must(driver("cuDevicePrimaryCtxRetain")(&context, 0));
    must(driver("cuCtxSetCurrent")(context));
    must(driver("cuModuleLoadData")(&module, empty_kernel));
    must(driver("cuModuleGetFunction")(&bench.function, module, "empty"));
    bench.launch = driver("cuLaunchKernel");
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* Microseconds for each call: the median of some bursts. NULL times the bare launch. */
static double time_calls(const tern_rope_args *args) {
    double bursts[REPEATS];
    for (int i = 0; i < REPEATS; i++) {
        double start = now();
        for (int call = 0; call < BURST; call++)
            must(args ? (int)tern_rope(bench.stream, args)
                      : bench.launch(bench.function, 1, 1, 1, 32, 1, 1, 0, bench.native_stream,
                                     NULL, NULL));
        bursts[i] = (now() - start) / BURST;
        must(tern_stream_wait(bench.stream));
    }
    return statistics_of(bursts, REPEATS).median;
}

static void compare(const char *what, const tern_rope_args *args) {
    double bare[REPEATS], ours[REPEATS];
    for (int i = 0; i < REPEATS; i++) bare[i] = time_calls(NULL), ours[i] = time_calls(args);
    double floor = statistics_of(bare, REPEATS).median, call = statistics_of(ours, REPEATS).median;
    printf("%-34s %.2f us; a bare launch %.2f us; the difference %.2f us\n", what, call, floor,
           call - floor);
}

static tern_tensor create(int rank, const int64_t *shape) {
    tern_tensor tensor;
    must(tern_tensor_create(bench.device, TERN_BF16, rank, shape, &tensor));
    return tensor;
}

int main(void) {
    open_cuda();
    tern_tensor fused = create(4, (int64_t[]){2, 4, 24, 128}), cos = create(2, (int64_t[]){4, 128});
    tern_tensor sin = create(2, cos.shape), in[3], out[3];
    must(tern_tensor_transpose(&fused, 1, 2, &fused));
    for (int64_t i = 0; i < 3; i++) {
        must(tern_tensor_slice(&fused, 1, 8 * i, 8 * i + 8, &in[i]));
        out[i] = create(4, in[i].shape);
    }
    tern_rope_args args = TERN_ROPE_ARGS_INIT;
    args.q = &in[0], args.q_out = &out[0], args.cos = &cos, args.sin = &sin;
    compare("RoPE of one tensor", &args);
    args.k = &in[1], args.k_out = &out[1], args.v = &in[2], args.v_out = &out[2];
    compare("RoPE of Q, K and V", &args);
    args.q_out = args.q, args.k_out = args.k, args.v = args.v_out = NULL;
    compare("RoPE of a fused QKV, in place", &args);
    return 0;
}
