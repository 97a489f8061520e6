/* What we use of the CUDA driver and NVRTC, versions 12 and 13. See backends/library.h. */
#ifndef TERN_BACKENDS_CUDA_SYMBOLS_H
#define TERN_BACKENDS_CUDA_SYMBOLS_H

/* CUlaunchAttribute with an int for its value, and CUlaunchConfig. */
typedef struct {
    int id;
    _Alignas(8) int value;
    char rest[60];
} tern_cuda_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    tern_cuda_attribute *attributes;
    unsigned attribute_count;
} tern_cuda_launch;

/* clang-format off */
#define TERN_CUDA_TYPES(X) \
    X(CUresult, int) \
    X(CUdevice, int) \
    X(CUdevice_attribute, int) \
    X(CUfunction_attribute, int) \
    X(CUpointer_attribute, int) \
    X(CUstreamCaptureMode, int) \
    X(CUstreamCaptureStatus, int) \
    X(CUtensorMapDataType, int) \
    X(CUtensorMapInterleave, int) \
    X(CUtensorMapSwizzle, int) \
    X(CUtensorMapL2promotion, int) \
    X(CUtensorMapFloatOOBfill, int) \
    X(CUdeviceptr, void *) \
    X(CUcontext, void *) \
    X(CUstream, void *) \
    X(CUevent, void *) \
    X(CUmodule, void *) \
    X(CUfunction, void *) \
    X(CUgraph, void *) \
    X(CUgraphExec, void *)

#define TERN_CUDA_CONSTANTS(X) \
    X(CUDA_ERROR_INVALID_VALUE, 1) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_ERROR_NOT_FOUND, 500) \
    X(CUDA_ERROR_NOT_READY, 600) \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906) \
    X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
    X(CU_MEMHOSTALLOC_PORTABLE, 1) \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81) \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
    X(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 111) \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
    X(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14) \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1) \
    X(CU_TENSOR_MAP_INTERLEAVE_NONE, 0) \
    X(CU_TENSOR_MAP_SWIZZLE_NONE, 0) \
    X(CU_TENSOR_MAP_SWIZZLE_64B, 2) \
    X(CU_TENSOR_MAP_SWIZZLE_128B, 3) \
    X(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2) \
    X(CU_TENSOR_MAP_L2_PROMOTION_L2_256B, 3) \
    X(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0) \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)

/* The calls that fill tern_driver. */
#define TERN_CUDA_DRIVER_FUNCTIONS(X) \
    X(allocate, CUresult, cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
    X(release, CUresult, cuMemFree_v2, (CUdeviceptr)) \
    X(allocate_pinned, CUresult, cuMemHostAlloc, (void **, size_t, unsigned)) \
    X(release_pinned, CUresult, cuMemFreeHost, (void *)) \
    X(stream_create, CUresult, cuStreamCreate, (CUstream *, unsigned)) \
    X(stream_destroy, CUresult, cuStreamDestroy_v2, (CUstream)) \
    X(stream_wait, CUresult, cuStreamSynchronize, (CUstream)) \
    X(stream_poll, CUresult, cuStreamQuery, (CUstream)) \
    X(stream_wait_event, CUresult, cuStreamWaitEvent, (CUstream, CUevent, unsigned)) \
    X(stream_is_captured, CUresult, cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *)) \
    X(event_create, CUresult, cuEventCreate, (CUevent *, unsigned)) \
    X(event_destroy, CUresult, cuEventDestroy_v2, (CUevent)) \
    X(event_record, CUresult, cuEventRecord, (CUevent, CUstream)) \
    X(event_wait, CUresult, cuEventSynchronize, (CUevent)) \
    X(event_poll, CUresult, cuEventQuery, (CUevent)) \
    X(event_elapsed, CUresult, cuEventElapsedTime, (float *, CUevent, CUevent)) \
    X(module_load, CUresult, cuModuleLoadData, (CUmodule *, const void *)) \
    X(module_unload, CUresult, cuModuleUnload, (CUmodule)) \
    X(module_function, CUresult, cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
    X(launch, CUresult, cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, \
      unsigned, unsigned, unsigned, CUstream, void **, void **)) \
    X(capture_begin, CUresult, cuStreamBeginCapture_v2, (CUstream, CUstreamCaptureMode)) \
    X(capture_end, CUresult, cuStreamEndCapture, (CUstream, CUgraph *)) \
    X(capture_exchange_mode, CUresult, cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)) \
    X(graph_instantiate, CUresult, cuGraphInstantiateWithFlags, (CUgraphExec *, CUgraph, \
      unsigned long long)) \
    X(graph_destroy, CUresult, cuGraphDestroy, (CUgraph)) \
    X(instance_launch, CUresult, cuGraphLaunch, (CUgraphExec, CUstream)) \
    X(instance_destroy, CUresult, cuGraphExecDestroy, (CUgraphExec))

#define TERN_CUDA_OWN_FUNCTIONS(X) \
    X(init, CUresult, cuInit, (unsigned)) \
    X(version, CUresult, cuDriverGetVersion, (int *)) \
    X(error_name, CUresult, cuGetErrorName, (CUresult, const char **)) \
    X(device_count, CUresult, cuDeviceGetCount, (int *)) \
    X(device, CUresult, cuDeviceGet, (CUdevice *, int)) \
    X(device_name, CUresult, cuDeviceGetName, (char *, int, CUdevice)) \
    X(device_pci_id, CUresult, cuDeviceGetPCIBusId, (char *, int, CUdevice)) \
    X(device_memory, CUresult, cuDeviceTotalMem_v2, (size_t *, CUdevice)) \
    X(device_attribute, CUresult, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
    X(context_retain, CUresult, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
    X(context_release, CUresult, cuDevicePrimaryCtxRelease_v2, (CUdevice)) \
    X(context_current, CUresult, cuCtxGetCurrent, (CUcontext *)) \
    X(context_push, CUresult, cuCtxPushCurrent_v2, (CUcontext)) \
    X(context_pop, CUresult, cuCtxPopCurrent_v2, (CUcontext *)) \
    X(launch, CUresult, cuLaunchKernelEx, (const CUlaunchConfig *, CUfunction, void **, void **)) \
    X(copy, CUresult, cuMemcpyAsync, (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
    X(pointer_attribute, CUresult, cuPointerGetAttribute, (void *, CUpointer_attribute, \
      CUdeviceptr)) \
    X(encode_map, CUresult, cuTensorMapEncodeTiled, (CUtensorMap *, CUtensorMapDataType, uint32_t, \
      void *, const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *, \
      CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill)) \
    X(function_set, CUresult, cuFuncSetAttribute, (CUfunction, CUfunction_attribute, int))

#define TERN_NVRTC_TYPES(X) \
    X(nvrtcResult, int) \
    X(nvrtcProgram, void *)

#define TERN_NVRTC_CONSTANTS(X) \
    X(NVRTC_ERROR_OUT_OF_MEMORY, 1)

/* The calls that fill tern_rtc. */
#define TERN_NVRTC_RTC_FUNCTIONS(X) \
    X(create, nvrtcResult, nvrtcCreateProgram, (nvrtcProgram *, const char *, const char *, int, \
      const char *const *, const char *const *)) \
    X(destroy, nvrtcResult, nvrtcDestroyProgram, (nvrtcProgram *)) \
    X(compile, nvrtcResult, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *)) \
    X(log_size, nvrtcResult, nvrtcGetProgramLogSize, (nvrtcProgram, size_t *)) \
    X(log, nvrtcResult, nvrtcGetProgramLog, (nvrtcProgram, char *)) \
    X(code_size, nvrtcResult, nvrtcGetCUBINSize, (nvrtcProgram, size_t *)) \
    X(code, nvrtcResult, nvrtcGetCUBIN, (nvrtcProgram, char *)) \
    X(error_name, const char *, nvrtcGetErrorString, (nvrtcResult))

#define TERN_NVRTC_OWN_FUNCTIONS(X) \
    X(version, nvrtcResult, nvrtcVersion, (int *, int *)) \
    X(arch_count, nvrtcResult, nvrtcGetNumSupportedArchs, (int *)) \
    X(archs, nvrtcResult, nvrtcGetSupportedArchs, (int *)) \
    X(ptx_size, nvrtcResult, nvrtcGetPTXSize, (nvrtcProgram, size_t *)) \
    X(ptx, nvrtcResult, nvrtcGetPTX, (nvrtcProgram, char *))
/* clang-format on */

#endif
