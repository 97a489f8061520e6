#include "tests/hip_double/code.h"

#include "tests/hip_double/image.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define EXECUTOR(c, name) (__extension__(__typeof__(name) *) dlsym((c)->library, #name))

static hipError_t load_for_executor(code *c, const char *path, const void *image,
                                    const char *arch) {
    c->library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!c->library || !EXECUTOR(c, hip_executor_load) || !EXECUTOR(c, hip_executor_unload) ||
        !EXECUTOR(c, hip_executor_run))
        die("HIP_DOUBLE_EXECUTOR: %s", dlerror());
    size_t size = image_size(image);
    c->executed = size ? EXECUTOR(c, hip_executor_load)(image, size, arch) : NULL;
    if (!c->executed) return failed(hipErrorInvalidImage);
    c->entry = c->executed->entry, c->argument_sizes = c->executed->argument_sizes;
    return hipSuccess;
}

static hipError_t load_for_model(code *c, const void *image, const char *arch) {
    c->library = open_image(image);
    if (!c->library) return failed(hipErrorInvalidImage);
    c->modelled = dlsym(c->library, "hip_model_export");
    if (!c->modelled || strcmp(c->modelled->arch, arch) != 0) return failed(hipErrorNoBinaryForGpu);
    c->entry = c->modelled->run ? c->modelled->entry : NULL;
    c->argument_sizes = c->modelled->argument_sizes;
    return hipSuccess;
}

hipError_t code_load(code *c, const void *image, const char *arch) {
    const char *executor = getenv("HIP_DOUBLE_EXECUTOR");
    *c = (code){0};
    hipError_t error = executor && *executor ? load_for_executor(c, executor, image, arch)
                                             : load_for_model(c, image, arch);
    if (error) code_unload(c);
    return error;
}

void code_unload(code *c) {
    if (c->executed) EXECUTOR(c, hip_executor_unload)(c->executed);
    if (c->library) dlclose(c->library);
    c->library = NULL;
}

hipError_t code_check(const code *c, const grid *launch) {
    return c->modelled ? grid_check(c->modelled, launch) : hipSuccess;
}

hipError_t code_run(const code *c, const grid *launch) {
    if (!c->library)
        return refuse(hipErrorLaunchFailure, "a kernel was unloaded before its launch had run");
    if (c->modelled) return grid_run(c->modelled, launch);
    return EXECUTOR(c, hip_executor_run)(c->executed, launch->groups, launch->threads,
                                         launch->dynamic_lds_bytes, launch->arguments)
               ? failed(hipErrorLaunchFailure)
               : hipSuccess;
}
