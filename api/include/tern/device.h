/* Listing, choosing and describing devices. */
#ifndef TERN_DEVICE_H
#define TERN_DEVICE_H

#include <tern/base.h>

typedef enum tern_log_level {
    TERN_LOG_ERROR = 1,
    TERN_LOG_INFO = 2,
    TERN_LOG_DEBUG = 3
} tern_log_level;

/* `level` is a tern_log_level. May be called from any thread, and must not call Tern. */
typedef void (*tern_log_callback)(void *context, int level, const char *line);

/* A string left NULL is read from the environment variable beside it. */
typedef struct tern_device_options {
    size_t size;
    const char *backend;            /* TERN_BACKEND: "cuda", "opencl:1", "hip,opencl", "auto" */
    const char *target;             /* TERN_TARGET: another target, such as "portable" */
    const char *cache_dir;          /* TERN_CACHE_DIR: where compiled kernels are kept */
    const char *cache_limit;        /* TERN_CACHE_LIMIT: as "500M"; "0" for no cache */
    const char *cuda_path;          /* TERN_CUDA_PATH: where to look first for CUDA's libraries */
    const char *hip_path;           /* TERN_HIP_PATH */
    const char *log;                /* TERN_LOG: "error", "info" or "debug"; "" for silence */
    tern_log_callback log_callback; /* NULL: standard error */
    void *log_context;
    const char *compile_threads; /* TERN_COMPILE_THREADS: how many kernels compile at once */
    const char *pack_dir;        /* TERN_PACK_DIR: kernels that came with the program */
} tern_device_options;

#define TERN_DEVICE_OPTIONS_INIT                                                                 \
    {                                                                                            \
        sizeof(tern_device_options), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, \
            NULL                                                                                 \
    }

typedef struct tern_device_info {
    size_t size;
    char backend[16]; /* "cuda", "hip" or "opencl" */
    char target[16];  /* such as "sm90", "cdna" or "portable" */
    char name[256];
    char driver[128];
    char pci_id[32];         /* "0000:3B:00.0", or empty */
    uint64_t memory;         /* bytes */
    uint64_t largest_buffer; /* bytes */
    int32_t index;           /* as in "opencl:1" */
    int32_t units;           /* multiprocessors, compute units or cores */
    int32_t max_threads;     /* in one group of a kernel */
    int32_t shared_bytes;    /* for one group of a kernel */
    int32_t is_cpu;
    int32_t reserved;
} tern_device_info;

#define TERN_DEVICE_INFO_INIT \
    { sizeof(tern_device_info), "", "", "", "", "", 0, 0, 0, 0, 0, 0, 0, 0 }

/* The backends in order of preference, then NULL. */
TERN_API const char *tern_backend_name(int index);

/* Loads one backend and counts its devices. If it has none, this fails with
 * TERN_ERROR_UNAVAILABLE and the reason. `options` may be NULL; their `backend` is not used. */
TERN_API tern_status tern_backend_count_devices(const char *backend,
                                                const tern_device_options *options, int *count);

/* Describes a device without opening it. OpenCL lists its GPUs before its CPUs. */
TERN_API tern_status tern_backend_describe_device(const char *backend, int index,
                                                  const tern_device_options *options,
                                                  tern_device_info *info);

/* Opens the device that `options` choose. With NULL, the environment chooses; if that is silent
 * too, the first of cuda, hip and opencl that has a GPU, or else a CPU. */
TERN_API tern_status tern_device_open(const tern_device_options *options, tern_device **device);

/* Opens a device that adds each kernel it needs to the pack in `folder`, which it makes if need be.
 * A call fails if its kernels can't be written there.
 *
 * With a `chip` of NULL it is the device that `options` choose. Otherwise it poses as an NVIDIA
 * chip that needn't be here: one of tern_chip_name's, or an architecture and a number of
 * multiprocessors, as "sm_90:114". That needs only NVRTC, and runs nothing: make calls while a
 * stream prepares. */
TERN_API tern_status tern_device_open_for_pack(const char *chip, const char *folder,
                                               const tern_device_options *options,
                                               tern_device **device);

/* "a100", "h100" and so on, then NULL. */
TERN_API const char *tern_chip_name(int index);

TERN_API void tern_device_close(tern_device *device);

TERN_API tern_status tern_device_describe(const tern_device *device, tern_device_info *info);

/* What built the kernel that the device loaded last, such as "NVRTC 13.0", even if that came from
 * the cache. It is empty before the first, and lasts until the device closes. */
TERN_API const char *tern_device_compiler(const tern_device *device);

#endif
