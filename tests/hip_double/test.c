/* The suite trusts the double to be faithful and strict, so that is tested here, without Tern. */
#include "tests/hip_double/api.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, hipSuccess)

enum { FLOATS = 1024 };

static hipStream_t stream;
static hipModule_t module;
static float *out; /* FLOATS of pinned memory, which start as NaN */

static int set_up(void **state) {
    (void)state;
    module = NULL;
    return hipStreamCreateWithFlags(&stream, hipStreamNonBlocking) ||
           hipHostMalloc((void **)&out, FLOATS * sizeof *out, 0);
}

static int tear_down(void **state) {
    (void)state;
    return hipStreamDestroy(stream) || hipHostFree(out) || (module && hipModuleUnload(module));
}

static hiprtcResult compile(const char *body, hiprtcProgram *program) {
    char text[2048];
    snprintf(text, sizeof text,
             "extern __shared__ unsigned char tk_shared_pool[];\n"
             "extern \"C\" __global__ void probe(float *out) {\n"
             "int t = __builtin_amdgcn_workitem_id_x(), g = __builtin_amdgcn_workgroup_id_x();\n"
             "%s }",
             body);
    OK(hiprtcCreateProgram(program, text, "probe", 0, NULL, NULL));
    return hiprtcCompileProgram(*program, 1,
                                (const char *[]){"--offload-arch=gfx90a:sramecc+:xnack-"});
}

/* A kernel whose body sees `out`, its thread `t` and its group `g`. */
static hipFunction_t kernel_of(const char *body) {
    hiprtcProgram program;
    hipFunction_t kernel;
    size_t size;
    OK(compile(body, &program));
    OK(hiprtcGetCodeSize(program, &size));
    char *code = test_malloc(size);
    OK(hiprtcGetCode(program, code));
    OK(hiprtcDestroyProgram(&program));
    OK(hipModuleLoadData(&module, code));
    test_free(code);
    OK(hipModuleGetFunction(&kernel, module, "probe"));
    return kernel;
}

static hipError_t launch(hipFunction_t kernel, unsigned groups, unsigned threads, unsigned lds) {
    return hipModuleLaunchKernel(kernel, groups, 1, 1, threads, 1, 1, lds, stream, (void *[]){&out},
                                 NULL);
}

static hipError_t run(hipFunction_t kernel, unsigned groups, unsigned threads, unsigned lds) {
    OK(launch(kernel, groups, threads, lds));
    return hipStreamSynchronize(stream);
}

static void copy_float(float *to, const float *from, hipStream_t on) {
    OK(hipMemcpyAsync(to, from, sizeof *to, hipMemcpyDefault, on));
}

#define TEST(name) static void name(__attribute__((unused)) void **state)

TEST(compile_errors_come_back_in_the_log) {
    hiprtcProgram program;
    char log[4096];
    size_t size;
    assert_int_not_equal(compile("out[0] = mistake;", &program), 0);
    OK(hiprtcGetProgramLogSize(program, &size));
    assert_in_range(size, 1, sizeof log);
    OK(hiprtcGetProgramLog(program, log));
    assert_true(strstr(log, "probe:4:") && strstr(log, "mistake"));
    OK(hiprtcDestroyProgram(&program));
}

TEST(barrier_orders_lds_which_starts_as_nan_in_each_group) {
    OK(run(kernel_of("static __shared__ float a[200]; float *b = (float *)tk_shared_pool;"
                     "bool fresh = a[t] != a[t] && b[t] != b[t];"
                     "a[t] = t, b[t] = g; __builtin_amdgcn_s_barrier();"
                     "out[g * 200 + t] = fresh ? a[199 - t] + b[199 - t] : -1;"),
           3, 200, 800));
    for (int g = 0; g < 3; g++)
        for (int t = 0; t < 200; t++) assert_true(out[g * 200 + t] == (float)(199 - t + g));
}

TEST(bpermute_stays_within_a_wave_of_64) {
    OK(run(kernel_of("int next = __builtin_amdgcn_ds_bpermute((t + 1) * 4, t);"
                     "out[t] = __builtin_amdgcn_ds_bpermute((t ^ 32) * 4, next);"),
           1, 128, 0));
    for (int t = 0; t < 128; t++) assert_int_equal(out[t], t / 64 * 64 + ((t ^ 32) + 1) % 64);
}

/* A[i][k] = 3i - k and B[k][j] has no symmetry either, so a swapped index cannot pass. */
static void check_mfma(const char *instruction, const char *narrow) {
    char body[1024];
    snprintf(
        body, sizeof body,
        "short __attribute__((vector_size(8))) a, b;"
        "float __attribute__((vector_size(16))) d = {1, 1, 1, 1};"
        "auto narrow = [](float x) { return %s; };"
        "for (int e = 0, k = t / 16 * 4; e < 4; e++, k++)"
        "    a[e] = narrow(t %% 16 * 3 - k), b[e] = narrow(k * k %% 7 + t %% 16 * (k + 1) %% 5);"
        "d = __builtin_amdgcn_mfma_f32_16x16x16%s(a, b, d, 0, 0, 0);"
        "for (int e = 0; e < 4; e++) out[(t / 16 * 4 + e) * 16 + t %% 16] = d[e];",
        narrow, instruction);
    OK(run(kernel_of(body), 1, 64, 0));
    for (int i = 0; i < 16; i++)
        for (int j = 0; j < 16; j++) {
            int sum = 1;
            for (int k = 0; k < 16; k++) sum += (i * 3 - k) * (k * k % 7 + j * (k + 1) % 5);
            assert_true(out[i * 16 + j] == (float)sum);
        }
}

TEST(mfma_multiplies_f16) { check_mfma("f16", "__builtin_bit_cast(short, (_Float16)x)"); }

TEST(mfma_multiplies_bf16) { check_mfma("bf16_1k", "__builtin_bit_cast(int, x) >> 16"); }

TEST(f16_rounds_to_nearest_even) {
    static const float cases[][2] = {
        {2049, 2048},  {2051, 2052},           {-65519, -65504},         {65520, INFINITY},
        {0x1p-25f, 0}, {0x1.8p-24f, 0x1p-23f}, {0x1.ffep-15f, 0x1p-14f}, {0.1f, 0x1.998p-4f}};
    enum { COUNT = sizeof cases / sizeof *cases };
    for (int i = 0; i < COUNT; i++) out[i] = cases[i][0];
    OK(run(kernel_of("out[t] = (float)(_Float16)out[t];"), 1, COUNT + 1, 0));
    for (int i = 0; i < COUNT; i++) assert_true(out[i] == cases[i][1]);
    assert_true(isnan(out[COUNT]));
}

TEST(deadlock_fails_one_launch_only) {
    hipFunction_t kernel = kernel_of("if (t < 64) __builtin_amdgcn_s_barrier(); out[t] = t;");
    assert_int_equal(run(kernel, 1, 128, 0), hipErrorLaunchFailure);
    OK(run(kernel, 1, 64, 0));
    assert_true(out[63] == 63);
}

TEST(misaligned_access_fails) {
    hipFunction_t kernel = kernel_of("struct alignas(16) four { float x[4]; };"
                                     "*(four *)(out + t * 2) = *(four *)(out + 64);");
    OK(run(kernel, 1, 1, 0));
    assert_int_equal(run(kernel, 1, 2, 0), hipErrorLaunchFailure);
}

TEST(limits_of_the_chip_hold) {
    hipFunction_t kernel =
        kernel_of("static __shared__ char a[1024]; a[t] = tk_shared_pool[t] = 0;");
    void *memory;
    OK(run(kernel, 1, 1024, 63 << 10));
    assert_int_equal(launch(kernel, 1, 1025, 1025), hipErrorInvalidConfiguration);
    assert_int_equal(launch(kernel, 1, 64, (63 << 10) + 1), hipErrorInvalidValue);
    assert_int_equal(run(kernel, 1, 64, 63), hipErrorLaunchFailure);
    assert_int_equal(hipMalloc(&memory, ((size_t)4 << 30) + 1), hipErrorOutOfMemory);
    OK(hipSetDevice(1));
    assert_int_equal(launch(kernel, 1, 64, 64), hipErrorInvalidDevice);
    OK(hipSetDevice(0));
}

TEST(work_runs_at_the_second_poll) {
    copy_float(out, &(float){1}, stream);
    assert_int_equal(hipStreamQuery(stream), hipErrorNotReady);
    assert_true(isnan(*out));
    OK(hipStreamQuery(stream));
    assert_true(*out == 1);
}

TEST(early_free_shows_as_nan) {
    float *memory;
    OK(hipMalloc((void **)&memory, sizeof *memory));
    *memory = *out = 1;
    copy_float(out, memory, stream);
    OK(hipFree(memory));
    OK(hipStreamSynchronize(stream));
    assert_true(isnan(*out));
}

TEST(waiting_for_an_event_runs_only_what_came_before_it) {
    hipEvent_t event;
    OK(hipEventCreateWithFlags(&event, 0));
    copy_float(&out[0], &(float){1}, stream);
    OK(hipEventRecord(event, stream));
    copy_float(&out[1], &out[0], stream);
    OK(hipStreamWaitEvent(NULL, event, 0));
    OK(hipEventDestroy(event));
    copy_float(&out[2], &out[0], NULL);
    OK(hipStreamSynchronize(NULL));
    assert_true(out[2] == 1 && isnan(out[1]));
}

TEST(captured_work_runs_at_each_replay) {
    hipFunction_t kernel = kernel_of("*out += 1;");
    hipGraph_t graph;
    hipGraphExec_t instance;
    *out = 0;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(launch(kernel, 1, 1, 0));
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiateWithFlags(&instance, graph, 0));
    OK(hipGraphDestroy(graph));
    OK(hipGraphLaunch(instance, stream));
    OK(hipGraphLaunch(instance, stream));
    OK(hipGraphExecDestroy(instance));
    OK(hipStreamSynchronize(stream));
    assert_true(*out == 2);
}

TEST(polling_or_allocating_spoils_a_capture) {
    hipGraph_t graph;
    void *memory;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    OK(hipMalloc(&memory, 1));
    OK(hipFree(memory));
    assert_int_equal(hipStreamQuery(stream), hipErrorStreamCaptureUnsupported);
    assert_int_equal(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);

    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    assert_int_equal(hipMalloc(&memory, 1), hipErrorStreamCaptureUnsupported);
    assert_int_equal(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);
}

int main(void) {
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(compile_errors_come_back_in_the_log),
        CASE(barrier_orders_lds_which_starts_as_nan_in_each_group),
        CASE(bpermute_stays_within_a_wave_of_64),
        CASE(mfma_multiplies_f16),
        CASE(mfma_multiplies_bf16),
        CASE(f16_rounds_to_nearest_even),
        CASE(deadlock_fails_one_launch_only),
        CASE(misaligned_access_fails),
        CASE(limits_of_the_chip_hold),
        CASE(work_runs_at_the_second_poll),
        CASE(early_free_shows_as_nan),
        CASE(waiting_for_an_event_runs_only_what_came_before_it),
        CASE(captured_work_runs_at_each_replay),
        CASE(polling_or_allocating_spoils_a_capture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
