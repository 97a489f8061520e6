/* What we use of HIP, hipRTC and comgr, in ROCm 6 and 7. See backends/library.h. */
#ifndef TERN_BACKENDS_HIP_SYMBOLS_H
#define TERN_BACKENDS_HIP_SYMBOLS_H

/* The one member of hipDeviceProp_tR0600 that no attribute gives. */
typedef struct {
    _Alignas(8) char before[1160];
    char arch[256];
    char after[56];
} tern_hip_properties;

/* What we read of hipPointerAttribute_t. */
typedef struct {
    _Alignas(8) int type;
    char between[24];
    unsigned flags;
} tern_hip_pointer;

/* clang-format off */
#define TERN_HIP_TYPES(X) \
    X(hipError_t, int) \
    X(hipDevice_t, int) \
    X(hipDeviceAttribute_t, int) \
    X(hipMemcpyKind, int) \
    X(hipStreamCaptureMode, int) \
    X(hipStreamCaptureStatus, int) \
    X(hipStream_t, void *) \
    X(hipEvent_t, void *) \
    X(hipModule_t, void *) \
    X(hipFunction_t, void *) \
    X(hipGraph_t, void *) \
    X(hipGraphExec_t, void *)

#define TERN_HIP_CONSTANTS(X) \
    X(hipErrorOutOfMemory, 2) \
    X(hipErrorNoDevice, 100) \
    X(hipErrorNotFound, 500) \
    X(hipErrorNotReady, 600) \
    X(hipErrorStreamCaptureImplicit, 906) \
    X(hipStreamNonBlocking, 1) \
    X(hipStreamCaptureModeRelaxed, 2) \
    X(hipHostMallocPortable, 1) \
    X(hipHostMallocMapped, 2) \
    X(hipMemcpyDefault, 4) \
    X(hipDeviceAttributeMultiprocessorCount, 63) \
    X(hipDeviceAttributeMaxSharedMemoryPerBlock, 74)

/* The calls that fill tern_driver. */
#define TERN_HIP_DRIVER_FUNCTIONS(X) \
    X(allocate, hipError_t, hipMalloc, (void **, size_t)) \
    X(release, hipError_t, hipFree, (void *)) \
    X(allocate_pinned, hipError_t, hipHostMalloc, (void **, size_t, unsigned)) \
    X(release_pinned, hipError_t, hipHostFree, (void *)) \
    X(stream_create, hipError_t, hipStreamCreateWithFlags, (hipStream_t *, unsigned)) \
    X(stream_destroy, hipError_t, hipStreamDestroy, (hipStream_t)) \
    X(stream_wait, hipError_t, hipStreamSynchronize, (hipStream_t)) \
    X(stream_poll, hipError_t, hipStreamQuery, (hipStream_t)) \
    X(stream_wait_event, hipError_t, hipStreamWaitEvent, (hipStream_t, hipEvent_t, unsigned)) \
    X(stream_is_captured, hipError_t, hipStreamIsCapturing, (hipStream_t, \
      hipStreamCaptureStatus *)) \
    X(event_create, hipError_t, hipEventCreateWithFlags, (hipEvent_t *, unsigned)) \
    X(event_destroy, hipError_t, hipEventDestroy, (hipEvent_t)) \
    X(event_record, hipError_t, hipEventRecord, (hipEvent_t, hipStream_t)) \
    X(event_wait, hipError_t, hipEventSynchronize, (hipEvent_t)) \
    X(event_poll, hipError_t, hipEventQuery, (hipEvent_t)) \
    X(event_elapsed, hipError_t, hipEventElapsedTime, (float *, hipEvent_t, hipEvent_t)) \
    X(module_load, hipError_t, hipModuleLoadData, (hipModule_t *, const void *)) \
    X(module_unload, hipError_t, hipModuleUnload, (hipModule_t)) \
    X(module_function, hipError_t, hipModuleGetFunction, (hipFunction_t *, hipModule_t, \
      const char *)) \
    X(launch, hipError_t, hipModuleLaunchKernel, (hipFunction_t, unsigned, unsigned, unsigned, \
      unsigned, unsigned, unsigned, unsigned, hipStream_t, void **, void **)) \
    X(capture_begin, hipError_t, hipStreamBeginCapture, (hipStream_t, hipStreamCaptureMode)) \
    X(capture_end, hipError_t, hipStreamEndCapture, (hipStream_t, hipGraph_t *)) \
    X(capture_exchange_mode, hipError_t, hipThreadExchangeStreamCaptureMode, \
      (hipStreamCaptureMode *)) \
    X(graph_instantiate, hipError_t, hipGraphInstantiateWithFlags, (hipGraphExec_t *, hipGraph_t, \
      unsigned long long)) \
    X(graph_destroy, hipError_t, hipGraphDestroy, (hipGraph_t)) \
    X(instance_launch, hipError_t, hipGraphLaunch, (hipGraphExec_t, hipStream_t)) \
    X(instance_destroy, hipError_t, hipGraphExecDestroy, (hipGraphExec_t))

#define TERN_HIP_OWN_FUNCTIONS(X) \
    X(init, hipError_t, hipInit, (unsigned)) \
    X(version, hipError_t, hipRuntimeGetVersion, (int *)) \
    X(error_name, const char *, hipGetErrorName, (hipError_t)) \
    X(peek_error, hipError_t, hipPeekAtLastError, (void)) \
    X(take_error, hipError_t, hipGetLastError, (void)) \
    X(device_count, hipError_t, hipGetDeviceCount, (int *)) \
    X(device_name, hipError_t, hipDeviceGetName, (char *, int, hipDevice_t)) \
    X(device_pci_id, hipError_t, hipDeviceGetPCIBusId, (char *, int, int)) \
    X(device_memory, hipError_t, hipDeviceTotalMem, (size_t *, hipDevice_t)) \
    X(device_attribute, hipError_t, hipDeviceGetAttribute, (int *, hipDeviceAttribute_t, int)) \
    X(current_device, hipError_t, hipGetDevice, (int *)) \
    X(set_device, hipError_t, hipSetDevice, (int)) \
    X(copy, hipError_t, hipMemcpyAsync, (void *, const void *, size_t, hipMemcpyKind, hipStream_t))

/* Apart, because headers before ROCm 6 lack these, or have others. */
#define TERN_HIP_6_CONSTANTS(X) \
    X(hipMemoryTypeDevice, 2) \
    X(hipDeviceMallocFinegrained, 1)

#define TERN_HIP_6_FUNCTIONS(X) \
    X(pointer_attributes, hipError_t, hipPointerGetAttributes, (hipPointerAttribute_t *, \
      const void *)) \
    X(device_properties, hipError_t, hipGetDevicePropertiesR0600, (hipDeviceProp_tR0600 *, int))

#define TERN_HIPRTC_TYPES(X) \
    X(hiprtcResult, int) \
    X(hiprtcProgram, void *)

#define TERN_HIPRTC_CONSTANTS(X) \
    X(HIPRTC_ERROR_OUT_OF_MEMORY, 1)

/* The calls that fill tern_rtc. A hiprtc_strings is a list whose constness changed in ROCm 7. */
#define TERN_HIPRTC_FUNCTIONS(X) \
    X(create, hiprtcResult, hiprtcCreateProgram, (hiprtcProgram *, const char *, const char *, \
      int, hiprtc_strings, hiprtc_strings)) \
    X(destroy, hiprtcResult, hiprtcDestroyProgram, (hiprtcProgram *)) \
    X(compile, hiprtcResult, hiprtcCompileProgram, (hiprtcProgram, int, hiprtc_strings)) \
    X(log_size, hiprtcResult, hiprtcGetProgramLogSize, (hiprtcProgram, size_t *)) \
    X(log, hiprtcResult, hiprtcGetProgramLog, (hiprtcProgram, char *)) \
    X(code_size, hiprtcResult, hiprtcGetCodeSize, (hiprtcProgram, size_t *)) \
    X(code, hiprtcResult, hiprtcGetCode, (hiprtcProgram, char *)) \
    X(error_name, const char *, hiprtcGetErrorString, (hiprtcResult))

#define TERN_COMGR_TYPES(X) \
    X(amd_comgr_status_t, int)

#define TERN_COMGR_FUNCTIONS(X) \
    X(isa_count, amd_comgr_status_t, amd_comgr_get_isa_count, (size_t *)) \
    X(isa_name, amd_comgr_status_t, amd_comgr_get_isa_name, (size_t, const char **))
/* clang-format on */

#endif
