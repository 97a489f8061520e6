/* HIP's constants that the double needs and the backend doesn't. tests/vendor checks them. */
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
/* clang-format on */

#endif
