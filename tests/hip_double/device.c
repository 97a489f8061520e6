/* Starting up, and describing and choosing devices. */
#include "tests/hip_double/device.h"

#include "tests/hip_double/base.h"
#include "tests/hip_double/chips.h"

#include <stdio.h>
#include <stdlib.h>

static const modelled_chip *chip_of(int device) {
    const char *wanted = getenv("HIP_DOUBLE_CHIP");
    const modelled_chip *chip = wanted && *wanted ? chip_named(wanted) : &modelled_chips[device];
    if (!chip) die("HIP_DOUBLE_CHIP is %s, which is not modelled", wanted);
    return chip;
}

static _Thread_local int current;

int current_device(void) { return current; }

const char *device_arch(int device) { return chip_of(device)->arch; }

static hipError_t check_device(int device) {
    return device >= 0 && device < DEVICE_COUNT ? hipSuccess : failed(hipErrorInvalidDevice);
}

hipError_t hipInit(unsigned flags) { return flags ? hipErrorInvalidValue : hipSuccess; }

/* 6.3. Cached kernels are keyed on the version, so the patch number follows the model's text. */
hipError_t hipRuntimeGetVersion(int *version) {
    *version = 60300000 + MODEL_HASH % 100000;
    return hipSuccess;
}

const char *hipGetErrorName(hipError_t code) {
#define NAME(name, value) \
    case value: return #name;
    switch (code) {
        HIP_DOUBLE_ERRORS(NAME)
    case hipErrorOutOfMemory: return "hipErrorOutOfMemory";
    case hipErrorNotReady: return "hipErrorNotReady";
    default: return "hipErrorUnknown";
    }
}

hipError_t hipPeekAtLastError(void) { return last_error; }

hipError_t hipGetLastError(void) {
    hipError_t taken = last_error;
    last_error = hipSuccess;
    return taken;
}

hipError_t hipGetDeviceCount(int *count) {
    *count = DEVICE_COUNT;
    return hipSuccess;
}

hipError_t hipGetDevice(int *device) {
    *device = current;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) {
    TERN_TRY(check_device(device));
    current = device;
    return hipSuccess;
}

hipError_t hipDeviceGetName(char *name, int size, hipDevice_t device) {
    TERN_TRY(check_device(device));
    snprintf(name, (size_t)size, "HIP double of %s", chip_of(device)->name);
    return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char *id, int size, int device) {
    TERN_TRY(check_device(device));
    snprintf(id, (size_t)size, "0000:%02x:00.0", 0xc1 + device);
    return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) {
    *bytes = DEVICE_MEMORY;
    return check_device(device);
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    TERN_TRY(check_device(device));
    switch (attribute) {
    case hipDeviceAttributeMultiprocessorCount: *value = chip_of(device)->units; break;
    case hipDeviceAttributeMaxSharedMemoryPerBlock: *value = chip_of(device)->lds_bytes; break;
    default: return refuse(hipErrorInvalidValue, "attribute %d is not modelled", attribute);
    }
    return hipSuccess;
}

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600 *properties, int device) {
    TERN_TRY(check_device(device));
    *properties = (hipDeviceProp_tR0600){0};
    snprintf(properties->arch, sizeof properties->arch, "%s", chip_of(device)->arch);
    return hipSuccess;
}
