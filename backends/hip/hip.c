/* The HIP backend: ROCm's runtime, through its module API. */
#include "backends/driver/driver.h"
#include "backends/hip/hiprtc.h"
#include "backends/hip/rocm.h"
#include "backends/hip/symbols.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

TERN_HIP_TYPES(TERN_DECLARE_TYPE)
TERN_HIP_CONSTANTS(TERN_DECLARE_CONSTANT)
TERN_HIP_6_CONSTANTS(TERN_DECLARE_CONSTANT)
typedef tern_hip_properties hipDeviceProp_tR0600;
typedef tern_hip_pointer hipPointerAttribute_t;

_Static_assert(+hipErrorOutOfMemory == TERN_DRIVER_NO_MEMORY &&
                   +hipErrorNotFound == TERN_DRIVER_NOT_FOUND &&
                   +hipErrorNotReady == TERN_DRIVER_NOT_READY &&
                   +hipErrorStreamCaptureImplicit == TERN_DRIVER_CAPTURE_IMPLICIT &&
                   +hipStreamNonBlocking == TERN_DRIVER_NON_BLOCKING &&
                   +hipStreamCaptureModeRelaxed == TERN_DRIVER_CAPTURE_RELAXED &&
                   hipHostMallocPortable + hipHostMallocMapped == TERN_DRIVER_HOST_PORTABLE_MAPPED,
               "the shared driver code uses these values");

static struct hip_functions {
    TERN_HIP_OWN_FUNCTIONS(TERN_DECLARE_FUNCTION)
    TERN_HIP_6_FUNCTIONS(TERN_DECLARE_FUNCTION)
} hip;
static int runtime_version; /* 10^7 x major + 10^5 x minor + patch; zero until HIP has started */
static tern_library runtime;

/* From ROCm 7 on, a thread's last error stays until it is taken. The caller would take one of ours,
 * even one that we recovered from, for the failure of its own next launch. */
static _Thread_local hipError_t callers_error;

enum { NO_DEVICE = -1 };

static int enter(const tern_driver_device *device, intptr_t *previous) {
    callers_error = hip.peek_error();
    int current;
    if (hip.current_device(&current)) current = NO_DEVICE;
    *previous = current;
    return current == device->ordinal ? 0 : hip.set_device(device->ordinal);
}

static void leave(const tern_driver_device *device, intptr_t previous) {
    if (previous != device->ordinal && previous != NO_DEVICE) hip.set_device((int)previous);
    if (hip.peek_error() != callers_error) hip.take_error();
}

static void hold_nothing(const tern_driver_device *device) { (void)device; }

static int copy(void *to, const void *from, size_t size, void *stream) {
    return hip.copy(to, from, size, hipMemcpyDefault, stream);
}

static const char *error_name(int code) { return hip.error_name(code); }

static tern_driver driver = {.enter = enter,
                             .leave = leave,
                             .close = hold_nothing,
                             .copy = copy,
                             .error_name = error_name,
                             .max_grid_threads = UINT32_MAX};

static void bind_driver(tern_library *library, tern_driver *api) {
    TERN_HIP_DRIVER_FUNCTIONS(TERN_BIND_FUNCTION)
}

static void bind_own(tern_library *library, struct hip_functions *api) {
    TERN_HIP_OWN_FUNCTIONS(TERN_BIND_FUNCTION)
    TERN_HIP_6_FUNCTIONS(TERN_BIND_FUNCTION)
}

static tern_result load(const tern_setup *setup) {
    /* HIP and PoCL abort in one process if they share an LLVM, so HIP isn't loaded in vain. */
    if (!setup->library_path && access("/dev/kfd", F_OK) && access("/dev/dxg", F_OK))
        return tern_result_fail(
            TERN_RESULT_UNAVAILABLE,
            "there is no /dev/kfd; an AMD GPU needs the amdgpu driver, and ROCm 6 or 7");
    TERN_TRY(tern_rocm_open("libamdhip64.so.7", "libamdhip64.so.6", setup, &runtime));
    bind_driver(&runtime, &driver);
    bind_own(&runtime, &hip);
    TERN_TRY(tern_library_check(&runtime));
    int code = hip.init(0);
    if (code)
        return tern_result_fail(TERN_RESULT_UNAVAILABLE,
                                "%s found no usable GPU: %s; check rocminfo and access to /dev/kfd",
                                runtime.name, error_name(code));
    return tern_driver_check(&driver, hip.version(&runtime_version), "read HIP's version");
}

static tern_result start(const tern_setup *setup, int *device_count) {
    if (!runtime_version) TERN_TRY(load(setup));
    int code = hip.device_count(device_count);
    if (code != hipErrorNoDevice) TERN_TRY(tern_driver_check(&driver, code, "count devices"));
    if (!code && *device_count) return TERN_RESULT_OK;
    return tern_result_fail(TERN_RESULT_UNAVAILABLE, "%s has no device; check HIP_VISIBLE_DEVICES",
                            runtime.name);
}

static tern_result describe(int index, tern_chip *chip) {
    tern_hip_properties properties;
    size_t memory = 0;
    tern_limits *limits = &chip->limits;
    int code = hip.device_properties(&properties, index);
    if (!code) code = hip.device_name(chip->name, sizeof chip->name, index);
    if (!code) code = hip.device_pci_id(chip->pci_id, sizeof chip->pci_id, index);
    if (!code) code = hip.device_memory(&memory, index);
    if (!code)
        code = hip.device_attribute(&limits->units, hipDeviceAttributeMultiprocessorCount, index);
    if (!code)
        code = hip.device_attribute(&limits->shared_bytes,
                                    hipDeviceAttributeMaxSharedMemoryPerBlock, index);
    TERN_TRY(tern_driver_check(&driver, code, "describe a device"));

    limits->max_threads = 1024;
    /* One group may take a compute unit's LDS. On RDNA, HIP counts pairs of them. */
    bool is_rdna = !strncmp(properties.arch, "gfx1", 4);
    limits->unit_shared_bytes = limits->shared_bytes << is_rdna;
    chip->memory = chip->largest_buffer = memory;
    snprintf(chip->arch, sizeof chip->arch, "%.63s", properties.arch);
    snprintf(chip->driver, sizeof chip->driver, "HIP %d.%d.%d", runtime_version / 10000000,
             runtime_version / 100000 % 100, runtime_version % 100000);
    snprintf(chip->identity, sizeof chip->identity, "%s " TERN_HIPRTC_OPTIONS "%s", chip->driver,
             chip->arch);
    return TERN_RESULT_OK;
}

static tern_result open_device(int index, void **device) {
    return tern_driver_open((tern_driver_device){&driver, index, NULL}, device);
}

/* With unified memory any host pointer may be valid, so there is nothing to check. */
static tern_result adopt(void *device, void *pointer, size_t size) {
    (void)device, (void)pointer, (void)size;
    return TERN_RESULT_OK;
}

/* Kernels add floats in scratch by an instruction that does nothing to fine-grained memory, but on
 * CDNA 3 and 4. Uncached memory has that flag too. */
static tern_result check_scratch(void *device, const tern_chip *chip, void *pointer) {
    if (!strncmp(chip->arch, "gfx94", 5) || !strncmp(chip->arch, "gfx95", 5)) return TERN_RESULT_OK;
    tern_hip_pointer memory = {0};
    intptr_t previous;
    int code = enter(device, &previous);
    if (!code) code = hip.pointer_attributes(&memory, pointer);
    leave(device, previous);
    TERN_TRY(tern_driver_check(&driver, code, "find where the scratch lies"));
    if (memory.type == hipMemoryTypeDevice && !(memory.flags & hipDeviceMallocFinegrained))
        return TERN_RESULT_OK;
    return tern_result_fail(TERN_RESULT_INVALID,
                            "the scratch at %p is host, managed or fine-grained memory, where %s "
                            "loses atomic additions; take it from hipMalloc",
                            pointer, chip->arch);
}

static tern_result compile(void *device, const tern_chip *chip, const tern_setup *setup,
                           tern_source source, tern_binary *binary) {
    (void)device;
    /* The compiler of the same release lies beside the runtime. */
    return tern_hiprtc_compile(&(tern_setup){runtime.folder, setup->log}, chip->arch, source,
                               binary);
}

const tern_backend tern_hip_backend = {
    .name = "hip",
    .has_pointers = true,
    .start = start,
    .describe = describe,
    .open = open_device,
    .adopt = adopt,
    .check_scratch = check_scratch,
    .compile = compile,
    .calls = &tern_driver_calls,
};
