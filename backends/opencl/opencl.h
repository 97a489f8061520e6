/* What the files of the OpenCL backend share. */
#ifndef TERN_BACKENDS_OPENCL_OPENCL_H
#define TERN_BACKENDS_OPENCL_OPENCL_H

#include "backends/library.h"
#include "backends/opencl/symbols.h"

#include <pthread.h>

TERN_OPENCL_TYPES(TERN_DECLARE_TYPE)
TERN_OPENCL_CONSTANTS(TERN_DECLARE_CONSTANT)

typedef struct {
    TERN_OPENCL_FUNCTIONS(TERN_DECLARE_FUNCTION)
} tern_opencl_functions;
extern tern_opencl_functions tern_cl;

typedef struct {
    cl_device_id id;
    cl_context context;
    cl_command_queue own_queue; /* for what belongs to no stream */
    bool is_pocl;
    char options[64]; /* for its compiler */
} tern_opencl_device;

typedef struct {
    cl_kernel kernel;
    cl_uint parameter_count;
    pthread_mutex_t lock; /* a cl_kernel holds its arguments, so launches take turns */
} tern_opencl_kernel;

/* Turns OpenCL's code into a result; `action` completes "cannot ...". */
tern_result tern_opencl_check(cl_int code, const char *action);

tern_result tern_opencl_compile(void *device, const tern_chip *chip, const tern_setup *setup,
                                tern_source source, tern_binary *binary);
tern_result tern_opencl_load(void *device, const tern_binary *binary, const char *entry,
                             int shared_bytes, void **kernel);
void tern_opencl_unload(void *device, void *kernel);

extern const tern_device_calls tern_opencl_calls;

#endif
