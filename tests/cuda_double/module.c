/* Loading modules and launching their kernels. A module has one, and is its handle too. */
#include "tests/cuda_double/api.h"
#include "tests/cuda_double/chip.h"
#include "tests/hip_double/image.h"
#include "tests/hip_double/stream.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* It is loaded once for each group of a cluster, which gives each its own shared memory. */
typedef struct {
    void *libraries[LARGEST_CLUSTER];
    grid grid;
    int allowed_bytes, references;
} module;

typedef struct {
    work work;
    module *module;
    grid grid;
} launch;

static void release_module(module *m) {
    if (--m->references) return;
    for (int i = 0; i < LARGEST_CLUSTER && m->libraries[i]; i++) dlclose(m->libraries[i]);
    free(m);
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
    module *m = allocate(sizeof *m);
    m->references = 1, m->allowed_bytes = 48 << 10;
    for (unsigned rank = 0; !rank || rank < m->grid.kernels[0]->cluster; rank++) {
        m->libraries[rank] = open_image(image);
        m->grid.kernels[rank] =
            m->libraries[rank] ? dlsym(m->libraries[rank], "cuda_model_export") : NULL;
        if (!m->grid.kernels[rank]) return release_module(m), hipErrorInvalidImage;
    }
    return *handle = m, 0;
}

CUresult cuModuleUnload(CUmodule handle) {
    HOLD_LOCK;
    return release_module(handle), 0;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
    const cuda_model_kernel *kernel = ((const module *)handle)->grid.kernels[0];
    if (!kernel->run || strcmp(kernel->entry, name) != 0) return CUDA_ERROR_NOT_FOUND;
    return *function = handle, 0;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int bytes) {
    module *m = function;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return 0;
    if (m->grid.kernels[0]->static_shared_end - m->grid.kernels[0]->static_shared + bytes >
        CUDA_MODEL_SHARED_BYTES)
        return refuse(hipErrorInvalidValue, "%d bytes of shared memory are too many", bytes);
    return m->allowed_bytes = bytes, 0;
}

static hipError_t run_launch(work *self) {
    return run_grid(&((launch *)self)->grid) ? 0 : hipErrorLaunchFailure;
}

static void clean_up_launch(work *self) {
    launch *l = (launch *)self;
    free_arguments(l->grid.arguments);
    release_module(l->module);
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned groups_y, unsigned groups_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z,
                        unsigned shared_bytes, CUstream stream, void **arguments, void **extra) {
    HOLD_LOCK;
    module *m = function;
    const cuda_model_kernel *kernel = m->grid.kernels[0];
    if (!groups || groups % kernel->cluster || threads != kernel->threads ||
        shared_bytes > (unsigned)m->allowed_bytes)
        return refuse(hipErrorInvalidValue, "%s can't have %u groups of %u threads and %u bytes",
                      kernel->entry, groups, threads, shared_bytes);
    launch *l = work_create(sizeof *l, run_launch, clean_up_launch);
    l->module = m, l->grid = m->grid, m->references++;
    l->grid.groups = groups, l->grid.shared_bytes = shared_bytes;
    l->grid.arguments = copy_arguments(arguments, kernel->argument_sizes);
    return stream_submit_new(stream_of(stream), &l->work);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction function, void **arguments,
                          void **extra) {
    return cuLaunchKernel(function, c->grid[0], 1, 1, c->block[0], 1, 1, c->shared_bytes, c->stream,
                          arguments, extra);
}
