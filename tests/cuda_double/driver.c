/* libcuda, but for modules. HIP mirrors this API, with the same codes, so the HIP double does most.
 */
#include "tests/cuda_double/api.h"
#include "tests/cuda_double/chip.h"
#include "tests/hip_double/device.h"

#include <stdio.h>
#include <string.h>

static _Thread_local int pushes; /* of the one context, whose handle is its name */
static char name[] = "CUDA double of an H100";

CUresult cuInit(unsigned flags) { return hipInit(flags); }
CUresult cuDriverGetVersion(int *version) { return *version = 13000, 0; }
CUresult cuGetErrorName(CUresult code, const char **text) {
    return *text = hipGetErrorName(code), 0;
}
CUresult cuDeviceGetCount(int *count) { return *count = 1, 0; }
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = index, 0; }
CUresult cuDeviceGetName(char *text, int size, CUdevice device) {
    return snprintf(text, (size_t)size, "%s", name), 0;
}
CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device) {
    return hipDeviceGetPCIBusId(id, size, device);
}
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) { return *bytes = DEVICE_MEMORY, 0; }

/* With so few multiprocessors, small problems give each group several jobs. */
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    static const int values[] = {
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 4,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = CUDA_MODEL_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] =
            CUDA_MODEL_FIRST_SHARED + CUDA_MODEL_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = CUDA_MODEL_FIRST_SHARED};
    return *value = values[attribute], 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return *context = name, 0;
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return 0; }
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = pushes ? name : NULL, 0; }
CUresult cuCtxPushCurrent_v2(CUcontext context) { return pushes++, 0; }
CUresult cuCtxPopCurrent_v2(CUcontext *context) { return pushes--, 0; }

CUresult cuMemAlloc_v2(CUdeviceptr *memory, size_t size) { return hipMalloc(memory, size); }
CUresult cuMemFree_v2(CUdeviceptr memory) { return hipFree(memory); }
CUresult cuMemHostAlloc(void **memory, size_t size, unsigned flags) {
    return hipHostMalloc(memory, size, flags);
}
CUresult cuMemFreeHost(void *memory) { return hipHostFree(memory); }
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return hipMemcpyAsync(to, from, size, hipMemcpyDefault, stream);
}
CUresult cuPointerGetAttribute(void *ordinal, CUpointer_attribute attribute, CUdeviceptr pointer) {
    return *(int *)ordinal = 0, is_allocated(pointer) ? 0 : hipErrorInvalidValue;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return hipStreamCreateWithFlags(stream, flags);
}
CUresult cuStreamDestroy_v2(CUstream stream) { return hipStreamDestroy(stream); }
CUresult cuStreamSynchronize(CUstream stream) { return hipStreamSynchronize(stream); }
CUresult cuStreamQuery(CUstream stream) { return hipStreamQuery(stream); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    return hipStreamWaitEvent(stream, event, flags);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    return hipEventCreateWithFlags(event, flags);
}
CUresult cuEventDestroy_v2(CUevent event) { return hipEventDestroy(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) { return hipEventRecord(event, stream); }
CUresult cuEventSynchronize(CUevent event) { return hipEventSynchronize(event); }
CUresult cuEventQuery(CUevent event) { return hipEventQuery(event); }
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
    return hipEventElapsedTime(ms, start, end);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return hipThreadExchangeStreamCaptureMode(mode);
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return hipStreamIsCapturing(stream, status);
}
CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    return hipStreamBeginCapture(stream, mode);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    return hipStreamEndCapture(stream, graph);
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec *instance, CUgraph graph,
                                     unsigned long long flags) {
    return hipGraphInstantiateWithFlags(instance, graph, flags);
}
CUresult cuGraphDestroy(CUgraph graph) { return hipGraphDestroy(graph); }
CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
    return hipGraphLaunch(instance, stream);
}
CUresult cuGraphExecDestroy(CUgraphExec instance) { return hipGraphExecDestroy(instance); }

CUresult cuTensorMapEncodeTiled(CUtensorMap *encoded, CUtensorMapDataType type, uint32_t rank,
                                void *address, const uint64_t *sizes, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    tensor_map map = {address,
                      SPREADS_READS,
                      is_allocated(address),
                      is_allocated((char *)address + SPREAD - 1),
                      .rank = (int)rank,
                      .columns = (int)box[0],
                      .rows = (int)box[1],
                      .swizzle = swizzle ? 16 << swizzle : 16,
                      .strides = {2}};
    bool is_sound = type == CU_TENSOR_MAP_DATA_TYPE_UINT16 && rank <= 5 &&
                    (uintptr_t)address % 16 == 0 && box[0] % 8 == 0 && box[1] <= 256 &&
                    (!swizzle || 2 * map.columns == map.swizzle);
    for (uint32_t i = 0; i < rank && is_sound; i++) {
        map.sizes[i] = (int64_t)sizes[i];
        if (i) map.strides[i] = (int64_t)strides[i - 1];
        is_sound = sizes[i] >= 1 && sizes[i] <= 1ULL << 32 && box[i] >= 1 &&
                   (i < 2 || box[i] == 1) &&
                   (!i || (strides[i - 1] % 16 == 0 && strides[i - 1] < 1ULL << 40));
    }
    _Static_assert(sizeof map <= sizeof *encoded, "a map fits in its opaque form");
    memcpy(encoded, &map, sizeof map);
    return is_sound ? 0 : refuse(hipErrorInvalidValue, "TMA can't take that tensor or box");
}
