/* The CUDA backend: the driver API, on each device's primary context. */
#include "backends/cuda/nvrtc.h"
#include "backends/cuda/symbols.h"
#include "backends/driver/driver.h"
#include "backends/library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TERN_CUDA_TYPES(TERN_DECLARE_TYPE)
typedef tern_tensor_map CUtensorMap;
typedef tern_cuda_launch CUlaunchConfig;
TERN_CUDA_CONSTANTS(TERN_DECLARE_CONSTANT)

_Static_assert(+CUDA_ERROR_OUT_OF_MEMORY == TERN_DRIVER_NO_MEMORY &&
                   +CUDA_ERROR_NOT_FOUND == TERN_DRIVER_NOT_FOUND &&
                   +CUDA_ERROR_NOT_READY == TERN_DRIVER_NOT_READY &&
                   +CUDA_ERROR_STREAM_CAPTURE_IMPLICIT == TERN_DRIVER_CAPTURE_IMPLICIT &&
                   +CU_STREAM_NON_BLOCKING == TERN_DRIVER_NON_BLOCKING &&
                   +CU_STREAM_CAPTURE_MODE_RELAXED == TERN_DRIVER_CAPTURE_RELAXED &&
                   CU_MEMHOSTALLOC_PORTABLE + CU_MEMHOSTALLOC_DEVICEMAP ==
                       TERN_DRIVER_HOST_PORTABLE_MAPPED,
               "the shared driver code uses these values");

static struct cuda_functions { TERN_CUDA_OWN_FUNCTIONS(TERN_DECLARE_FUNCTION) } cuda;
static int driver_version; /* 1000 x major + 10 x minor; zero until the driver has started */

static int enter(const tern_driver_device *device, intptr_t *pushed) {
    CUcontext current = NULL;
    cuda.context_current(&current);
    *pushed = current != device->context;
    return *pushed ? cuda.context_push(device->context) : 0;
}

static void leave(const tern_driver_device *device, intptr_t pushed) {
    (void)device;
    if (pushed) cuda.context_pop(&(CUcontext){NULL});
}

static void release_context(const tern_driver_device *device) {
    cuda.context_release(device->ordinal);
}

static int copy(void *to, const void *from, size_t size, void *stream) {
    return cuda.copy(to, (CUdeviceptr)from, size, stream);
}

static int raise_limits(void *function, int shared_bytes) {
    /* Only a chip with no clusters could refuse this, and it gets no such kernel. */
    (void)cuda.function_set(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    return cuda.function_set(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                             shared_bytes);
}

static int launch_early(void *function, void *stream, tern_invocation *d) {
    tern_cuda_attribute early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 1, {0}};
    const tern_cuda_launch launch = {{(unsigned)d->groups, 1, 1},
                                     {(unsigned)d->threads, 1, 1},
                                     (unsigned)d->shared_bytes,
                                     stream,
                                     &early,
                                     1};
    return cuda.launch(&launch, function, d->values, NULL);
}

static int encode_map(void *address, const tern_map_request *request, tern_tensor_map *map) {
    const uint32_t box[] = {request->box_columns, request->box_rows, 1, 1, 1},
                   steps[] = {1, 1, 1, 1, 1};
    int swizzle = *box == 64   ? CU_TENSOR_MAP_SWIZZLE_128B
                  : *box == 32 ? CU_TENSOR_MAP_SWIZZLE_64B
                               : CU_TENSOR_MAP_SWIZZLE_NONE;
    int code =
        cuda.encode_map(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, request->rank, address, request->sizes,
                        request->strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                        request->fetches_single_lines ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B
                                                      : CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    /* Bit 85 lets a load that is out of bounds read anywhere in the map's first 128 KiB. Drivers
     * set it by the sizes, which overstate a tensor whose axes overlap. */
    if (request->bytes < 128 << 10) map->opaque[85 / 8] &= ~(1 << 85 % 8);
    /* Kernels give signed indices. */
    return request->sizes[2] > 1u << 31 ? CUDA_ERROR_INVALID_VALUE : code;
}

static const char *error_name(int code) {
    const char *name = NULL;
    return cuda.error_name(code, &name) == 0 && name ? name : "an unknown CUDA error";
}

static tern_driver driver = {.enter = enter,
                             .leave = leave,
                             .close = release_context,
                             .copy = copy,
                             .raise_limits = raise_limits,
                             .encode_map = encode_map,
                             .error_name = error_name,
                             .max_grid_threads = INT64_MAX};

static void bind_driver(tern_library *library, tern_driver *api) {
    TERN_CUDA_DRIVER_FUNCTIONS(TERN_BIND_FUNCTION)
}

static void bind_own(tern_library *library, struct cuda_functions *api) {
    TERN_CUDA_OWN_FUNCTIONS(TERN_BIND_FUNCTION)
}

static tern_result load(const tern_setup *setup) {
    const tern_library_search search = {
        (const char *const[]){"libcuda.so.1", NULL}, NULL,
        (const char *const[]){"/usr/local/nvidia", "/usr/lib/wsl", NULL},
        "install the NVIDIA driver, version 525 or later"};
    tern_library library;
    TERN_TRY(tern_library_open(&search, setup, &library));
    bind_driver(&library, &driver);
    bind_own(&library, &cuda);
    TERN_TRY(tern_library_check(&library));

    int code = cuda.init(0), version = 0;
    if (code)
        return tern_result_fail(
            TERN_RESULT_UNAVAILABLE,
            "%s found no usable GPU: %s; check nvidia-smi and CUDA_VISIBLE_DEVICES", library.name,
            error_name(code));
    cuda.version(&version);
    if (version < 12000)
        return tern_result_fail(
            TERN_RESULT_UNAVAILABLE,
            "%s is for CUDA %d; install the NVIDIA driver, version 525 or later", library.name,
            version / 1000);
    if (version >= 12030) driver.launch_early = launch_early; /* older graphs can't hold one */
    driver_version = version;
    return TERN_RESULT_OK;
}

static tern_result start(const tern_setup *setup, int *device_count) {
    if (!driver_version) TERN_TRY(load(setup));
    TERN_TRY(tern_driver_check(&driver, cuda.device_count(device_count), "count devices"));
    if (*device_count) return TERN_RESULT_OK;
    return tern_result_fail(TERN_RESULT_UNAVAILABLE, "the NVIDIA driver has no device");
}

static tern_result describe(int index, tern_chip *chip) {
    CUdevice id = 0;
    size_t memory = 0;
    int major = 0, minor = 0;
    tern_limits *limits = &chip->limits;
    int code = cuda.device(&id, index);
    if (!code) code = cuda.device_name(chip->name, sizeof chip->name, id);
    if (!code) code = cuda.device_pci_id(chip->pci_id, sizeof chip->pci_id, id);
    if (!code) code = cuda.device_memory(&memory, id);
    if (!code)
        code = cuda.device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, id);
    if (!code)
        code = cuda.device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, id);
    if (!code)
        code = cuda.device_attribute(&limits->units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, id);
    if (!code)
        code = cuda.device_attribute(&limits->shared_bytes,
                                     CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, id);
    if (!code)
        code = cuda.device_attribute(&limits->unit_shared_bytes,
                                     CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, id);
    if (!code)
        code = cuda.device_attribute(&limits->reserved_bytes,
                                     CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, id);
    TERN_TRY(tern_driver_check(&driver, code, "describe a device"));

    tern_describe_architecture(major, minor, chip);
    chip->memory = chip->largest_buffer = memory;
    snprintf(chip->driver, sizeof chip->driver, "CUDA %d.%d", driver_version / 1000,
             driver_version % 1000 / 10);
    return TERN_RESULT_OK;
}

static tern_result open_device(int index, void **device) {
    tern_driver_device opened = {.driver = &driver};
    int code = cuda.device(&opened.ordinal, index);
    if (!code) code = cuda.context_retain(&opened.context, opened.ordinal);
    TERN_TRY(tern_driver_check(&driver, code, "open a device"));
    return tern_driver_open(opened, device);
}

static bool is_on(const tern_driver_device *device, void *pointer) {
    int ordinal = -1;
    return cuda.pointer_attribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer) == 0 &&
           ordinal == device->ordinal;
}

static tern_result adopt(void *device, void *pointer, size_t size) {
    if (!size || (is_on(device, pointer) && is_on(device, (char *)pointer + size - 1)))
        return TERN_RESULT_OK;
    return tern_result_fail(TERN_RESULT_INVALID,
                            "the %zu bytes at %p are not CUDA memory of this device", size,
                            pointer);
}

static tern_result compile(void *device, const tern_chip *chip, const tern_setup *setup,
                           tern_source source, tern_binary *binary) {
    (void)device;
    /* A driver loads binaries of its own major version or older, and NVRTC 13 starts at sm_75. */
    bool is_old_chip = strtol(chip->arch + strlen("sm_"), NULL, 10) < 75;
    return tern_nvrtc_compile(setup, is_old_chip ? 12 : driver_version / 1000, chip->arch, source,
                              binary);
}

const tern_backend tern_cuda_backend = {
    .name = "cuda",
    .has_pointers = true,
    .start = start,
    .describe = describe,
    .open = open_device,
    .adopt = adopt,
    .compile = compile,
    .calls = &tern_driver_calls,
};
