/* A CUDA 12.3 driver with one H100, and its NVRTC. Copies happen at once, and kernels do nothing.
 * Every object is a block of the heap, so ASan sees one that is used too late. */
#include "backends/cuda/symbols.h"
#include "backends/library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TERN_CUDA_TYPES(TERN_DECLARE_TYPE)
TERN_NVRTC_TYPES(TERN_DECLARE_TYPE)
TERN_CUDA_CONSTANTS(TERN_DECLARE_CONSTANT)
typedef tern_tensor_map CUtensorMap;
typedef tern_cuda_launch CUlaunchConfig;

#define DECLARE(field, result, symbol, parameters) result symbol parameters;
TERN_CUDA_DRIVER_FUNCTIONS(DECLARE)
TERN_CUDA_OWN_FUNCTIONS(DECLARE)
TERN_NVRTC_RTC_FUNCTIONS(DECLARE)
TERN_NVRTC_OWN_FUNCTIONS(DECLARE)

static const char cubin[] = "not a cubin";
static int retains, pushes; /* of the primary context, whose handle is &retains */

static void require(bool condition, const char *failure) {
    if (condition) return;
    fprintf(stderr, "fake CUDA: %s\n", failure);
    abort();
}

static int in_context(void) { return require(retains && pushes, "no context is current"), 0; }
static int make(void **object, size_t size) { return *object = calloc(size, 1), in_context(); }
static int use(void *object) { return require(!*(char *)object, "not an object"), in_context(); }
static int destroy(void *object) { return free(object), in_context(); }

CUresult cuInit(unsigned flags) { return 0; }
CUresult cuDriverGetVersion(int *version) { return *version = 12030, 0; }
CUresult cuDeviceGetCount(int *count) { return *count = 1, 0; }
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = index, 0; }
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) { return *bytes = 1 << 30, 0; }

CUresult cuGetErrorName(CUresult code, const char **name) {
    static char text[32];
    snprintf(text, sizeof text, "CUDA_ERROR_%d", code);
    return *name = text, 0;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    return snprintf(name, (size_t)size, "Fake H100"), 0;
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device) {
    return snprintf(id, (size_t)size, "0000:01:00.0"), 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    static const int values[] = {[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
                                 [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
                                 [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 232448,
                                 [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] =
                                     233472,
                                 [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = 1024};
    return *value = values[attribute], 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return retains++, *context = &retains, 0;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return retains--, 0; }
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = pushes ? &retains : NULL, 0; }
CUresult cuCtxPushCurrent_v2(CUcontext context) { return pushes++, 0; }
CUresult cuCtxPopCurrent_v2(CUcontext *context) { return in_context(), pushes--, 0; }

/* Aligned as the driver's is, since plans depend on that. */
CUresult cuMemAlloc_v2(CUdeviceptr *memory, size_t size) {
    require(!posix_memalign(memory, 256, size), "no memory");
    return memset(*memory, 0, size), in_context();
}

CUresult cuMemFree_v2(CUdeviceptr memory) { return destroy(memory); }
CUresult cuMemHostAlloc(void **memory, size_t size, unsigned flags) { return make(memory, size); }
CUresult cuMemFreeHost(void *memory) { return destroy(memory); }

CUresult cuPointerGetAttribute(void *ordinal, CUpointer_attribute attribute, CUdeviceptr pointer) {
    return *(int *)ordinal = 0, 0;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return memcpy(to, from, size), use(stream);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { return make(stream, 1); }
CUresult cuStreamDestroy_v2(CUstream stream) { return destroy(stream); }
CUresult cuStreamSynchronize(CUstream stream) { return use(stream); }
CUresult cuStreamQuery(CUstream stream) { return use(stream); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) { return use(event); }

CUresult cuEventCreate(CUevent *event, unsigned flags) { return make(event, 1); }
CUresult cuEventDestroy_v2(CUevent event) { return destroy(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) { return use(event); }
CUresult cuEventSynchronize(CUevent event) { return use(event); }
CUresult cuEventQuery(CUevent event) { return use(event); }
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) { return *ms = 1, use(end); }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    require(!strcmp(image, cubin), "not NVRTC's binary");
    return make(module, 1);
}

CUresult cuModuleUnload(CUmodule module) { return destroy(module); }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return *function = module, use(module);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return use(function);
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned groups_y, unsigned groups_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra) {
    return use(function) || use(stream);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *launch, CUfunction function, void **arguments,
                          void **extra) {
    return use(function) || use(launch->stream);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, uint32_t rank,
                                void *address, const uint64_t *sizes, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    return in_context();
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) { return 0; }
CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) { return use(stream); }
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { return make(graph, 1); }
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) { return use(instance); }
CUresult cuGraphExecDestroy(CUgraphExec instance) { return destroy(instance); }

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return *status = 0, use(stream);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *instance, CUgraph graph,
                                     unsigned long long flags) {
    return use(graph) || make(instance, 1);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *text, const char *name, int count,
                               const char *const *headers, const char *const *header_names) {
    return *program = malloc(1), 0;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    return 0;
}

nvrtcResult nvrtcVersion(int *major, int *minor) { return *major = 12, *minor = 3, 0; }
nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) { return free(*program), 0; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) { return *size = 1, 0; }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) { return *log = 0, 0; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
    return *size = sizeof cubin, 0;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *code) {
    return memcpy(code, cubin, sizeof cubin), 0;
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size) { return *size = sizeof cubin, 0; }
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *code) {
    return memcpy(code, cubin, sizeof cubin), 0;
}

static const int archs[] = {75, 80, 86, 89, 90, 100, 101, 120}; /* some of NVRTC 12.8's */
nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    return *count = sizeof archs / sizeof *archs, 0;
}
nvrtcResult nvrtcGetSupportedArchs(int *list) { return memcpy(list, archs, sizeof archs), 0; }
const char *nvrtcGetErrorString(nvrtcResult code) { return "NVRTC_ERROR"; }
