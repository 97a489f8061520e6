/* What of HIP the double needs and the backend doesn't. tests/vendor checks them. */
#ifndef HIP_DOUBLE_CONSTANTS_H
#define HIP_DOUBLE_CONSTANTS_H

/* clang-format off */
#define HIP_DOUBLE_ERRORS(X) \
    X(hipSuccess, 0) \
    X(hipErrorInvalidValue, 1) \
    X(hipErrorInvalidConfiguration, 9) \
    X(hipErrorInvalidDevice, 101) \
    X(hipErrorInvalidImage, 200) \
    X(hipErrorNoBinaryForGpu, 209) \
    X(hipErrorInvalidHandle, 400) \
    X(hipErrorIllegalState, 401) \
    X(hipErrorLaunchFailure, 719) \
    X(hipErrorStreamCaptureUnsupported, 900) \
    X(hipErrorStreamCaptureInvalidated, 901) \
    X(hipErrorCapturedEvent, 907) \
    X(hipErrorStreamCaptureWrongThread, 908)

#define HIP_DOUBLE_CONSTANTS(X) \
    X(hipStreamCaptureModeGlobal, 0) \
    X(hipStreamCaptureStatusNone, 0) \
    X(hipStreamCaptureStatusActive, 1) \
    X(hipStreamCaptureStatusInvalidated, 2)

#define HIP_DOUBLE_MEMORY_TYPES(X) \
    X(hipMemoryTypeUnregistered, 0) \
    X(hipMemoryTypeHost, 1) \
    X(hipMemoryTypeManaged, 3)

/* For tests that bring memory of their own. */
#define HIP_DOUBLE_FUNCTIONS(X) \
    X(managed, hipError_t, hipMallocManaged, (void **, size_t, unsigned)) \
    X(with_flags, hipError_t, hipExtMallocWithFlags, (void **, size_t, unsigned))
/* clang-format on */

#endif
