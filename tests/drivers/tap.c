#include "tests/drivers/tap.h"

#include "backends/cuda/symbols.h"
#include "backends/hip/symbols.h"
#include "backends/opencl/symbols.h"
#include "tests/support/expect.h"

#include <stdio.h>

/* clang-format off */
static const struct { const char *maker, *destructor; } lifetimes[] = {
    {"cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease_v2"},
    {"cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2"},
    {"cuMemAlloc_v2", "cuMemFree_v2"},
    {"cuMemHostAlloc", "cuMemFreeHost"},
    {"cuStreamCreate", "cuStreamDestroy_v2"},
    {"cuEventCreate", "cuEventDestroy_v2"},
    {"cuModuleLoadData", "cuModuleUnload"},
    {"cuStreamEndCapture", "cuGraphDestroy"},
    {"cuGraphInstantiateWithFlags", "cuGraphExecDestroy"},
    {"nvrtcCreateProgram", "nvrtcDestroyProgram"},
    {"hipMalloc", "hipFree"},
    {"hipHostMalloc", "hipHostFree"},
    {"hipStreamCreateWithFlags", "hipStreamDestroy"},
    {"hipEventCreateWithFlags", "hipEventDestroy"},
    {"hipModuleLoadData", "hipModuleUnload"},
    {"hipStreamEndCapture", "hipGraphDestroy"},
    {"hipGraphInstantiateWithFlags", "hipGraphExecDestroy"},
    {"hiprtcCreateProgram", "hiprtcDestroyProgram"},
    {"clCreateContext", "clReleaseContext"},
    {"clRetainContext", "clReleaseContext"},
    {"clCreateCommandQueue", "clReleaseCommandQueue"},
    {"clRetainCommandQueue", "clReleaseCommandQueue"},
    {"clCreateBuffer", "clReleaseMemObject"},
    {"clRetainMemObject", "clReleaseMemObject"},
    {"clEnqueueMapBuffer", "clEnqueueUnmapMemObject"},
    {"clCreateProgramWithSource", "clReleaseProgram"},
    {"clCreateProgramWithBinary", "clReleaseProgram"},
    {"clCreateKernel", "clReleaseKernel"},
    {"clEnqueueMarkerWithWaitList", "clReleaseEvent"},
};

#define CUDA_CALLS(X) TERN_CUDA_DRIVER_FUNCTIONS(X) TERN_CUDA_OWN_FUNCTIONS(X) \
    TERN_NVRTC_RTC_FUNCTIONS(X) TERN_NVRTC_OWN_FUNCTIONS(X)
#define HIP_CALLS(X) TERN_HIP_DRIVER_FUNCTIONS(X) TERN_HIP_OWN_FUNCTIONS(X) \
    TERN_HIP_6_FUNCTIONS(X) TERN_HIPRTC_FUNCTIONS(X) TERN_COMGR_FUNCTIONS(X)

/* As many as the longest list of parameters. The calling conventions of 64-bit Linux let a
 * function take more words than its caller gave, and fewer. */
#define WORDS(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11)
#define ARITY(...) THIRTEENTH(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define THIRTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, ...) m
#define PARAMETER(i) intptr_t word_##i
#define ARGUMENT(i) word_##i
#define ELEMENT(i) words[i]

static intptr_t intercept(vendor_call *call, intptr_t *words);

#define TAP(field, result, symbol, parameters) \
    static intptr_t tap_##symbol(WORDS(PARAMETER)) { \
        return intercept(call_named(#symbol), (intptr_t[]){WORDS(ARGUMENT)}); \
    }
CUDA_CALLS(TAP)
HIP_CALLS(TAP)
TERN_OPENCL_FUNCTIONS(TAP)

#define ROW(of, result, symbol, parameters) \
    {#of, #symbol, #result, ARITY parameters, .tapped = (void (*)(void))tap_##symbol},
#define CUDA_ROW(field, ...) ROW(cuda, __VA_ARGS__)
#define HIP_ROW(field, ...) ROW(hip, __VA_ARGS__)
#define OPENCL_ROW(field, ...) ROW(opencl, __VA_ARGS__)
vendor_call vendor_calls[] = {
    CUDA_CALLS(CUDA_ROW) HIP_CALLS(HIP_ROW) TERN_OPENCL_FUNCTIONS(OPENCL_ROW) {0}};
/* clang-format on */

const char *hidden;
static struct {
    int skipped, code;
    vendor_call *failed;
} trap;

static vendor_call *find_call(const char *name) {
    for (vendor_call *call = vendor_calls; call->name; call++)
        if (!strcmp(call->name, name)) return call;
    return NULL;
}

vendor_call *call_named(const char *name) {
    vendor_call *call = find_call(name);
    if (!call) FAIL("no backend calls %s", name);
    return call;
}

intptr_t call_real(const vendor_call *call, const intptr_t *words) {
    return ((intptr_t(*)(WORDS(PARAMETER)))call->real)(WORDS(ELEMENT));
}

bool is_destructor(const vendor_call *call) {
    for (int i = 0; i < COUNT(lifetimes); i++)
        if (!strcmp(lifetimes[i].destructor, call->name)) return true;
    return false;
}

bool can_be_trapped(const vendor_call *call) {
    return !strstr(call->name, "Error") && strcmp(call->name, "cuCtxPushCurrent_v2") != 0;
}

void arm(int skipped, int code) { trap.skipped = skipped, trap.code = code, trap.failed = NULL; }
vendor_call *disarm(void) { return trap.code = 0, trap.failed; }

census take_census(void) {
    census c = {""};
    for (const vendor_call *call = vendor_calls; call->name; call++)
        if (call->live)
            snprintf(c.text + strlen(c.text), sizeof c.text - strlen(c.text), "%s: %d; ",
                     call->name, call->live);
    return c;
}

/* OpenCL's makers return the object, and their code through the last argument. */
static int *code_argument(const vendor_call *call, const intptr_t *words) {
    bool has_one = !strcmp(call->backend, "opencl") && strcmp(call->result_type, "cl_int") != 0;
    return has_one ? (int *)words[call->arity - 1] : NULL;
}

static intptr_t forward(vendor_call *call, intptr_t *words) {
    intptr_t result = call->stand_in ? call->stand_in(call, words) : call_real(call, words);
    const int *code = code_argument(call, words);
    call->live -= is_destructor(call);
    for (int i = 0; i < COUNT(lifetimes); i++)
        if (!strcmp(lifetimes[i].maker, call->name) && !(code ? *code : (int)result))
            call_named(lifetimes[i].destructor)->live++;
    return result;
}

static intptr_t intercept(vendor_call *call, intptr_t *words) {
    int code = call->lasting_failure;
    if (trap.code && !trap.failed && can_be_trapped(call) && !trap.skipped--)
        code = trap.code, trap.failed = call;
    if (!code) return forward(call, words);

    call->failures++;
    /* These report an earlier fault: the object is gone all the same, and the work is over. */
    if (is_destructor(call) || !strcmp(call->name, "clFinish") || strstr(call->name, "Synchronize"))
        forward(call, words);
    int *argument = code_argument(call, words);
    return argument ? (*argument = code, 0) : code;
}

static bool is_hidden(const char *name) { return hidden && strstr(name, hidden); }

void *__real_dlopen(const char *path, int flags);
void *__wrap_dlopen(const char *path, int flags) {
    char absent[256];
    if (!is_hidden(path)) return __real_dlopen(path, flags);
    snprintf(absent, sizeof absent, "%s.absent", path); /* so that dlerror has a true story */
    return __real_dlopen(absent, flags);
}

void *__real_dlsym(void *library, const char *name);
void *__wrap_dlsym(void *library, const char *name) {
    union {
        void *object;
        void (*function)(void);
    } found = {is_hidden(name) ? NULL : __real_dlsym(library, name)};
    vendor_call *call = find_call(name);
    if (call && found.object) call->real = found.function, found.function = call->tapped;
    return found.object;
}
