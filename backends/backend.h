/* The interface that each backend fills in. It knows nothing of tensors or ops.
 *
 * Devices, streams, events, kernels and graphs are the backend's own pointers. A call that fails
 * leaves its reason in tern_result_message(). */
#ifndef TERN_BACKENDS_BACKEND_H
#define TERN_BACKENDS_BACKEND_H

#include "backends/report.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tern_target tern_target;

typedef struct {
    const char *library_path; /* where to look first for the vendor's libraries, or NULL */
    tern_logger log;
} tern_setup;

/* What a plan may depend on. It has no padding: plans are remembered by its bytes. */
typedef struct {
    const tern_target *target; /* the runtime's choice: a backend leaves it NULL */
    int is_cpu;                /* it runs a group's threads one after another, and wants few */
    int units;                 /* multiprocessors, compute units or cores */
    int max_threads;           /* in one group */
    int shared_bytes;          /* for one group */
    int unit_shared_bytes;     /* for all the groups on a unit */
    int reserved_bytes;        /* of those, what each group takes beyond what it asks for */
} tern_limits;

typedef struct {
    tern_limits limits;
    bool is_cpu;
    bool has_tensor_maps;  /* the backend can describe tensors to its copy engine */
    bool needs_one_thread; /* its driver breaks if two threads call it at once */
    uint64_t memory, largest_buffer;
    char name[256];
    char pci_id[32];
    char arch[64];      /* as the compiler names it */
    char driver[128];   /* for people to read */
    char identity[768]; /* everything but the source that a binary's validity depends on */
} tern_chip;

typedef struct {
    void *handle; /* a device pointer or a cl_mem */
    void *host;   /* for pinned memory: where the host sees it */
} tern_memory;

/* One end of a copy: `offset` bytes into device memory `handle`, or else `host`. */
typedef struct {
    void *handle;
    size_t offset;
    void *host;
} tern_place;

typedef struct {
    const char *entry; /* the kernel's name */
    const char *text;
    bool divides_roughly; /* as OpenCL always may: within 2.5 units in the last place */
} tern_source;

typedef struct {
    void *code; /* from malloc, as is `log` */
    size_t size;
    char *log;
    char compiler[128];
} tern_binary;

/* What TMA is told of a tensor of 16-bit elements, innermost axis first. Boxes of 64
 * or 32 columns are swizzled across their whole width, and narrower ones aren't. */
typedef struct {
    int64_t offset; /* in bytes, as are the strides of axes 1 and on */
    uint64_t bytes; /* from there to the tensor's end */
    uint64_t sizes[5], strides[4];
    uint32_t rank, box_rows, box_columns;
    uint32_t fetches_single_lines; /* from memory to the cache, and not 256 bytes at a time */
} tern_map_request;

typedef struct {
    _Alignas(128) char opaque[128];
} tern_tensor_map;

enum { TERN_MAX_ARGUMENTS = 80 };

typedef struct {
    void *kernel;
    int64_t groups;
    int threads, shared_bytes;
    bool starts_early; /* the kernel itself waits for the launch before it */
    int count;
    void *values[TERN_MAX_ARGUMENTS];
    size_t sizes[TERN_MAX_ARGUMENTS];
} tern_invocation;

/* Functions that every device of a backend has. Each takes the device first. */
typedef struct {
    void (*close)(void *device);

    tern_result (*allocate)(void *device, size_t size, bool pinned, tern_memory *memory);
    void (*release)(void *device, tern_memory memory);

    tern_result (*stream_create)(void *device, void **stream);
    tern_result (*stream_adopt)(void *device, void *native, void **stream);
    void (*stream_destroy)(void *device, void *stream, bool adopted);
    void *(*stream_native)(void *stream);
    /* These three may be called while another thread uses the stream. Without pointers, a poll
     * sees only the work that came through the backend. */
    tern_result (*stream_wait)(void *device, void *stream);
    tern_result (*stream_poll)(void *device, void *stream, bool *idle);
    bool (*stream_is_captured)(void *device, void *stream);

    tern_result (*event_create)(void *device, void **event);
    void (*event_destroy)(void *device, void *event);
    tern_result (*event_record)(void *device, void *event, void *stream);
    tern_result (*event_precede)(void *device, void *event, void *stream);
    tern_result (*event_wait)(void *device, void *event);
    tern_result (*event_poll)(void *device, void *event, bool *done);
    tern_result (*event_elapsed)(void *device, void *start, void *end, double *seconds);

    tern_result (*load)(void *device, const tern_binary *binary, const char *entry,
                        int shared_bytes, void **kernel);
    void (*unload)(void *device, void *kernel);
    tern_result (*launch)(void *device, void *stream, tern_invocation *dispatch);
    tern_result (*copy)(void *device, void *stream, tern_place to, tern_place from, size_t size);

    /* For a chip that has_tensor_maps. */
    tern_result (*encode_map)(void *device, void *handle, const tern_map_request *request,
                              tern_tensor_map *map);

    /* A blocking copy that waits for no stream. Only a backend without pointers has it. */
    tern_result (*copy_now)(void *device, tern_place to, tern_place from, size_t size);

    /* All NULL where the backend has no graphs of its own. */
    tern_result (*capture_begin)(void *device, void *stream);
    tern_result (*capture_end)(void *device, void *stream, void **graph);
    tern_result (*graph_launch)(void *device, void *graph, void *stream);
    void (*graph_destroy)(void *device, void *graph);
} tern_device_calls;

typedef struct {
    const char *name;
    bool has_pointers; /* handles are addresses, and kernels reach pinned memory */

    /* Loads the vendor's library once. Having no device is a failure, with its reason. */
    tern_result (*start)(const tern_setup *setup, int *device_count);
    tern_result (*describe)(int index, tern_chip *chip);
    tern_result (*open)(int index, void **device);
    /* Checks the caller's memory. Adopted memory goes back through `disown`, which may be NULL. */
    tern_result (*adopt)(void *device, void *handle, size_t size);
    void (*disown)(void *handle);
    /* Refuses memory of the caller's that can't serve as scratch. NULL where any can. */
    tern_result (*check_scratch)(void *device, const tern_chip *chip, void *handle);
    /* Without pointers: the allocation that adopted memory is a part of, and where in it. */
    tern_place (*locate)(void *handle);
    /* On failure only `log` may be set. */
    tern_result (*compile)(void *device, const tern_chip *chip, const tern_setup *setup,
                           tern_source source, tern_binary *binary);
    const tern_device_calls *calls;
} tern_backend;

extern const tern_backend tern_cuda_backend, tern_hip_backend, tern_opencl_backend;

/* It compiles for an NVIDIA chip that needn't be here, and runs nothing. The number of its device
 * says which chip. */
extern const tern_backend tern_absent_cuda_backend;
const char *tern_absent_cuda_name(int index);
tern_result tern_find_absent_cuda(const char *chip, int *number);

/* OpenCL objects belong to a context, so sharing them with the caller means sharing that. */
tern_result tern_opencl_open_in(void *context, void *device_id, int *index, void **device);
void tern_opencl_handles(void *device, void **context, void **device_id);

#endif
