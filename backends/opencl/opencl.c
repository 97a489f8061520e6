/* The OpenCL backend: finding and opening devices, through the ICD loader. */
#include "backends/opencl/opencl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

tern_opencl_functions tern_cl;

/* Of all platforms, GPUs first: the first platform is often a CPU's. */
static cl_device_id devices[MAX_DEVICES];
static int device_count;

tern_result tern_opencl_check(cl_int code, const char *action) {
    if (!code) return TERN_RESULT_OK;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY)
        return tern_result_fail(TERN_RESULT_NO_MEMORY,
                                "cannot %s: out of %s memory (OpenCL error %d)", action,
                                code == CL_OUT_OF_HOST_MEMORY ? "host" : "device", code);
    if (code == CL_COMPILER_NOT_AVAILABLE)
        return tern_result_fail(TERN_RESULT_UNAVAILABLE,
                                "cannot %s: the driver has no compiler (OpenCL error %d)", action,
                                code);
    return tern_result_fail(TERN_RESULT_FAILED, "cannot %s: OpenCL error %d", action, code);
}

#define READ_INFO(id, name, value) tern_cl.device_info(id, name, sizeof(value), &(value), NULL)

/* Cuts a long text short, where the query alone would fail. */
static cl_int read_text(cl_device_id id, cl_uint name, char *text, size_t size) {
    char whole[2048] = "";
    cl_int code = READ_INFO(id, name, whole);
    snprintf(text, size, "%.*s", (int)size - 1, whole);
    return code;
}

static cl_int add_device(cl_device_id id) {
    char version[32];
    TERN_TRY(read_text(id, CL_DEVICE_VERSION, version, sizeof version));
    bool is_old = !strncmp(version, "OpenCL 1.0", 10) || !strncmp(version, "OpenCL 1.1", 10);
    for (int i = 0; i < device_count; i++)
        if (devices[i] == id) return 0; /* a simulator is of every type */
    if (!is_old && device_count < MAX_DEVICES) devices[device_count++] = id;
    return 0;
}

static cl_int add_devices(cl_platform_id platform, cl_ulong type) {
    cl_device_id found[MAX_DEVICES];
    cl_uint count = 0;
    cl_int code = tern_cl.devices(platform, type, MAX_DEVICES, found, &count);
    for (cl_uint i = 0; i < count && i < MAX_DEVICES && !code; i++) code = add_device(found[i]);
    return code == CL_DEVICE_NOT_FOUND ? 0 : code;
}

/* One driver's failure doesn't keep the others from being used. */
static tern_result find_devices(const tern_logger *log) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    cl_int code = tern_cl.platforms(MAX_PLATFORMS, platforms, &platform_count);
    if (code == CL_PLATFORM_NOT_FOUND_KHR)
        platform_count = 0;
    else
        TERN_TRY(tern_opencl_check(code, "list the platforms"));

    static const cl_ulong types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR,
                                     CL_DEVICE_TYPE_CPU};
    char failure[64] = "";
    for (size_t type = 0; type < sizeof types / sizeof *types; type++)
        for (cl_uint p = 0; p < platform_count && p < MAX_PLATFORMS; p++) {
            code = add_devices(platforms[p], types[type]);
            if (!code) continue;
            snprintf(failure, sizeof failure, " (platform %u failed with OpenCL error %d)", p,
                     code);
            tern_log(log, TERN_SAY_INFO, "some devices may be missing%s", failure);
        }
    if (device_count) return TERN_RESULT_OK;
    return tern_result_fail(TERN_RESULT_UNAVAILABLE,
                            "the ICD loader found %u platforms and no OpenCL 1.2 device%s; install "
                            "your GPU's OpenCL driver, or pocl-opencl-icd for the CPU",
                            platform_count, failure);
}

static tern_result load(const tern_setup *setup, tern_opencl_functions *api) {
    const tern_library_search search = {(const char *const[]){"libOpenCL.so.1", NULL},
                                        (const char *const[]){"CONDA_PREFIX", NULL}, NULL,
                                        "install an ICD loader (ocl-icd-libopencl1) and a driver "
                                        "(pocl-opencl-icd runs on the CPU)"};
    tern_library opened, *library = &opened;
    TERN_TRY(tern_library_open(&search, setup, library));
    TERN_OPENCL_FUNCTIONS(TERN_BIND_FUNCTION)
    TERN_TRY(tern_library_check(library));
    return find_devices(&setup->log);
}

static tern_result start(const tern_setup *setup, int *count) {
    if (!device_count) TERN_TRY(load(setup, &tern_cl));
    *count = device_count;
    return TERN_RESULT_OK;
}

/* NVIDIA's drivers report 48 KiB, but version 580 runs kernels with all that CUDA may ask for. */
static void find_nvidia_shared_bytes(cl_uint major, cl_uint minor, long driver,
                                     tern_limits *limits) {
    int kib = major == 9 || major == 10                  ? 228
              : major == 8 && (minor == 0 || minor == 7) ? 164
                                                         : 100;
    limits->unit_shared_bytes = kib << 10;
    limits->reserved_bytes = 2 << 10; /* CUDA's KiB, and a pool's alignment */
    if (driver >= 580) limits->shared_bytes = (kib - 3) << 10;
}

/* What dialect/opencl.h may use. Shuffles need OpenCL C 3.0, and `half` is no use where it flushes
 * subnormals. NVIDIA's chips have both in PTX. A query that fails means no. */
static void choose_options(cl_device_id id, const char *version, char options[64]) {
    char extensions[16384] = "";
    cl_ulong halves = 0;
    READ_INFO(id, CL_DEVICE_EXTENSIONS, extensions),
        READ_INFO(id, CL_DEVICE_HALF_FP_CONFIG, halves);
    if (strstr(extensions, "cl_nv_")) *extensions = 0;
    bool has_shuffles =
        strstr(extensions, "cl_khr_subgroup_shuffle") && !strncmp(version, "OpenCL 3", 8);
    bool has_halves = strstr(extensions, "cl_khr_fp16") && halves & CL_FP_DENORM;
    snprintf(options, 64, "-w %s%s",
             has_shuffles ? "-cl-std=CL3.0 -DTK_HAS_SHUFFLES" : "-cl-std=CL1.2",
             has_halves ? " -DTK_HAS_HALVES" : "");
}

static tern_result describe(int index, tern_chip *chip) {
    cl_device_id id = devices[index];
    cl_ulong type = 0, shared_bytes = 0;
    cl_uint units = 0, major = 0, minor = 0, pci[4];
    size_t threads = 0;
    char version[256];
    cl_int code = READ_INFO(id, CL_DEVICE_TYPE, type);
    if (!code) code = READ_INFO(id, CL_DEVICE_MAX_COMPUTE_UNITS, units);
    if (!code) code = READ_INFO(id, CL_DEVICE_MAX_WORK_GROUP_SIZE, threads);
    if (!code) code = READ_INFO(id, CL_DEVICE_LOCAL_MEM_SIZE, shared_bytes);
    if (!code) code = READ_INFO(id, CL_DEVICE_GLOBAL_MEM_SIZE, chip->memory);
    if (!code) code = READ_INFO(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, chip->largest_buffer);
    if (!code) code = read_text(id, CL_DEVICE_NAME, chip->name, sizeof chip->name);
    if (!code) code = read_text(id, CL_DRIVER_VERSION, chip->driver, sizeof chip->driver);
    if (!code) code = read_text(id, CL_DEVICE_VERSION, version, sizeof version);
    TERN_TRY(tern_opencl_check(code, "describe a device"));

    /* These queries belong to extensions, and fail harmlessly elsewhere. */
    if (!READ_INFO(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, major) &&
        !READ_INFO(id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, minor))
        snprintf(chip->arch, sizeof chip->arch, "sm_%u%u", major, minor);
    if (!READ_INFO(id, CL_DEVICE_PCI_BUS_INFO_KHR, pci))
        snprintf(chip->pci_id, sizeof chip->pci_id, "%04X:%02X:%02X.%X", pci[0], pci[1], pci[2],
                 pci[3]);

    chip->is_cpu = (type & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)) == CL_DEVICE_TYPE_CPU;
    /* Oclgrind shares LLVM's state and its reference counts across a context, with no lock. */
    chip->needs_one_thread = strstr(chip->name, "Oclgrind");
    chip->limits = (tern_limits){
        /* Mesa runs work-items in a vector's lanes as a GPU does, and can't compile a CPU's tiles.
         */
        .is_cpu = chip->is_cpu && !strstr(chip->name, "llvmpipe"),
        .units = (int)units,
        .max_threads = threads < 1024 ? (int)threads : 1024,
        .shared_bytes = shared_bytes < INT32_MAX ? (int)shared_bytes : INT32_MAX,
    };
    chip->limits.unit_shared_bytes = chip->limits.shared_bytes;
    if (major >= 8)
        find_nvidia_shared_bytes(major, minor, strtol(chip->driver, NULL, 10), &chip->limits);
    char options[64];
    choose_options(id, version, options);
    snprintf(chip->identity, sizeof chip->identity, "%s; %s; %s; %s", chip->name, version,
             chip->driver, options);
    return TERN_RESULT_OK;
}

/* Takes over one reference to the context. */
static tern_result open_in(cl_context context, cl_device_id id, void **device) {
    char version[256];
    tern_opencl_device *opened = malloc(sizeof *opened);
    cl_int code =
        opened ? read_text(id, CL_DEVICE_VERSION, version, sizeof version) : CL_OUT_OF_HOST_MEMORY;
    if (!code)
        *opened = (tern_opencl_device){id, context, tern_cl.queue_create(context, id, 0, &code),
                                       strstr(version, "PoCL") || strstr(version, "pocl"), ""};
    if (code) {
        tern_cl.context_release(context);
        free(opened);
        return tern_opencl_check(code, "open a device");
    }
    choose_options(id, version, opened->options);
    *device = opened;
    return TERN_RESULT_OK;
}

static tern_result open_device(int index, void **device) {
    cl_int code;
    cl_context context = tern_cl.context_create(NULL, 1, &devices[index], NULL, NULL, &code);
    TERN_TRY(tern_opencl_check(code, "create a context"));
    return open_in(context, devices[index], device);
}

tern_result tern_opencl_open_in(void *context, void *device_id, int *index, void **device) {
    for (*index = 0; *index < device_count; ++*index)
        if (devices[*index] == device_id) {
            TERN_TRY(tern_opencl_check(tern_cl.context_retain(context), "keep the context"));
            return open_in(context, device_id, device);
        }
    return tern_result_fail(TERN_RESULT_INVALID,
                            "the cl_device_id is not an OpenCL 1.2 root device");
}

void tern_opencl_handles(void *device, void **context, void **device_id) {
    const tern_opencl_device *opened = device;
    *context = opened->context;
    *device_id = opened->id;
}

static tern_result adopt(void *device, void *buffer, size_t size) {
    const tern_opencl_device *opened = device;
    cl_context context = NULL;
    size_t room = 0;
    cl_int code = tern_cl.buffer_info(buffer, CL_MEM_CONTEXT, sizeof context, &context, NULL);
    if (!code) code = tern_cl.buffer_info(buffer, CL_MEM_SIZE, sizeof room, &room, NULL);
    if (code != CL_INVALID_MEM_OBJECT) TERN_TRY(tern_opencl_check(code, "examine the cl_mem"));
    if (context != opened->context)
        return tern_result_fail(TERN_RESULT_INVALID, "the cl_mem is not in the device's context");
    if (size > room)
        return tern_result_fail(TERN_RESULT_INVALID, "size is %zu, but the cl_mem has %zu bytes",
                                size, room);
    return tern_opencl_check(tern_cl.buffer_retain(buffer), "keep the cl_mem");
}

static void disown(void *buffer) { tern_cl.buffer_release(buffer); }

static tern_place locate(void *buffer) {
    tern_place place = {0};
    tern_cl.buffer_info(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof place.handle, &place.handle,
                        NULL);
    if (!place.handle) return (tern_place){.handle = buffer};
    tern_cl.buffer_info(buffer, CL_MEM_OFFSET, sizeof place.offset, &place.offset, NULL);
    return place;
}

const tern_backend tern_opencl_backend = {
    .name = "opencl",
    .start = start,
    .describe = describe,
    .open = open_device,
    .adopt = adopt,
    .disown = disown,
    .locate = locate,
    .compile = tern_opencl_compile,
    .calls = &tern_opencl_calls,
};
