/* Loading code objects and launching their kernels. A module has one, and is its handle too. */
#include "tests/hip_double/device.h"
#include "tests/hip_double/grid.h"
#include "tests/hip_double/image.h"
#include "tests/hip_double/stream.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    void *library; /* NULL once unloaded */
    const hip_model_kernel *kernel;
    int device, references;
} module;

typedef struct {
    work work;
    module *module;
    grid grid;
} launch;

static void release_module(module *m) {
    if (!--m->references) free(m);
}

hipError_t hipModuleLoadData(hipModule_t *handle, const void *image) {
    void *library = open_image(image);
    if (!library) return failed(hipErrorInvalidImage);
    const hip_model_kernel *kernel = dlsym(library, "hip_model_export");
    if (!kernel || strcmp(kernel->arch, device_arch(current_device())) != 0) {
        dlclose(library);
        return failed(hipErrorNoBinaryForGpu);
    }
    module *m = allocate(sizeof *m);
    *m = (module){library, kernel, current_device(), 1};
    *handle = m;
    return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t handle) {
    HOLD_LOCK;
    module *m = handle;
    dlclose(m->library);
    m->library = NULL;
    release_module(m);
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t handle, const char *name) {
    const hip_model_kernel *kernel = ((const module *)handle)->kernel;
    if (!kernel->run || strcmp(kernel->entry, name) != 0) return failed(hipErrorNotFound);
    *function = handle;
    return hipSuccess;
}

static hipError_t run_launch(work *self) {
    const launch *l = (launch *)self;
    if (l->module->library) return grid_run(&l->grid);
    return refuse(hipErrorLaunchFailure, "a kernel was unloaded before its launch had run");
}

static void clean_up_launch(work *self) {
    launch *l = (launch *)self;
    free_arguments(l->grid.arguments);
    release_module(l->module);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned groups, unsigned groups_y,
                                 unsigned groups_z, unsigned threads, unsigned threads_y,
                                 unsigned threads_z, unsigned lds_bytes, hipStream_t handle,
                                 void **arguments, void **extra) {
    HOLD_LOCK;
    module *m = function;
    stream *s = stream_of(handle);
    if (groups_y != 1 || groups_z != 1 || threads_y != 1 || threads_z != 1 || extra)
        return refuse(hipErrorInvalidValue, "only launches along x are modelled");
    if (m->device != s->device || m->device != current_device())
        return refuse(hipErrorInvalidDevice,
                      "%s is on device %d, its stream on %d, and %d is current", m->kernel->entry,
                      m->device, s->device, current_device());
    grid shape = {m->kernel, groups, threads, lds_bytes, NULL};
    TERN_TRY(grid_check(&shape));

    shape.arguments = copy_arguments(arguments, m->kernel->argument_sizes);
    launch *l = work_create(sizeof *l, run_launch, clean_up_launch);
    *l = (launch){l->work, m, shape};
    m->references++;
    return stream_submit_new(s, &l->work);
}
