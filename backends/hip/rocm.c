#include "backends/hip/rocm.h"

#include <dlfcn.h>

static bool is_loaded(const char *name) { return dlopen(name, RTLD_NOW | RTLD_NOLOAD) != NULL; }

tern_result tern_rocm_open(const char *newer, const char *older, const tern_setup *setup,
                           tern_library *library) {
    const char *const names[] = {newer, older, NULL};
    /* A program may bring its own ROCm, as PyTorch does, and another wouldn't know its streams. */
    bool keeps_older = is_loaded(older) && !is_loaded(newer);
    const tern_library_search search = {
        names + keeps_older, (const char *const[]){"ROCM_PATH", "CONDA_PREFIX", NULL},
        (const char *const[]){"/opt/rocm", NULL},
        "install ROCm 6 or 7 and, if it is in an unusual place, set TERN_HIP_PATH"};
    return tern_library_open(&search, setup, library);
}
