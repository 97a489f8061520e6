/* Loading code objects and launching their kernels. A module has one, and is its handle too. */
#include "tests/hip_double/code.h"
#include "tests/hip_double/device.h"
#include "tests/hip_double/image.h"
#include "tests/hip_double/stream.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    code code;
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
    code loaded;
    TERN_TRY(code_load(&loaded, image, device_arch(current_device())));
    module *m = allocate(sizeof *m);
    *m = (module){loaded, current_device(), 1};
    *handle = m;
    return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t handle) {
    HOLD_LOCK;
    module *m = handle;
    code_unload(&m->code);
    release_module(m);
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t handle, const char *name) {
    const char *entry = ((const module *)handle)->code.entry;
    if (!entry || strcmp(entry, name) != 0) return failed(hipErrorNotFound);
    *function = handle;
    return hipSuccess;
}

static hipError_t run_launch(work *self) {
    const launch *l = (launch *)self;
    return code_run(&l->module->code, &l->grid);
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
                      "%s is on device %d, its stream on %d, and %d is current", m->code.entry,
                      m->device, s->device, current_device());
    grid shape = {groups, threads, lds_bytes, NULL};
    TERN_TRY(code_check(&m->code, &shape));

    shape.arguments = copy_arguments(arguments, m->code.argument_sizes);
    launch *l = work_create(sizeof *l, run_launch, clean_up_launch);
    *l = (launch){l->work, m, shape};
    m->references++;
    return stream_submit_new(s, &l->work);
}
