#include "backends/cuda/nvrtc.h"

#include "backends/cuda/symbols.h"
#include "backends/driver/rtc.h"
#include "backends/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

TERN_NVRTC_TYPES(TERN_DECLARE_TYPE)
TERN_NVRTC_CONSTANTS(TERN_DECLARE_CONSTANT)

_Static_assert(+NVRTC_ERROR_OUT_OF_MEMORY == TERN_RTC_NO_MEMORY, "the shared code uses this value");

static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", NULL};

static tern_result load(const tern_setup *setup, const char *const *acceptable, tern_rtc *api) {
    const tern_library_search search = {
        acceptable, (const char *const[]){"CUDA_HOME", "CONDA_PREFIX", NULL},
        (const char *const[]){"/usr/local/cuda", "/opt/cuda", NULL},
        "install NVRTC (the CUDA Toolkit, or conda-forge's cuda-nvrtc) and, if it is in an "
        "unusual place, set TERN_CUDA_PATH"};
    tern_library opened, *library = &opened;
    TERN_TRY(tern_library_open(&search, setup, library));
    TERN_NVRTC_RTC_FUNCTIONS(TERN_BIND_FUNCTION)
    int major = 0, minor = 0;
    {
        struct {
            TERN_NVRTC_OWN_FUNCTIONS(TERN_DECLARE_FUNCTION)
        } own, *api = &own;
        TERN_NVRTC_OWN_FUNCTIONS(TERN_BIND_FUNCTION)
        TERN_TRY(tern_library_check(library));
        own.version(&major, &minor);
    }
    /* NVRTC opens its built-ins by name alone, which fails outside the loader's path. */
    char builtins[2048];
    snprintf(builtins, sizeof builtins, "%s/libnvrtc-builtins.so.%d.%d", library->folder, major,
             minor);
    dlopen(builtins, RTLD_NOW | RTLD_LOCAL);
    snprintf(api->name, sizeof api->name, "NVRTC %d.%d", major, minor);
    return TERN_RESULT_OK;
}

tern_result tern_nvrtc_compile(const tern_setup *setup, int newest, const char *arch,
                               tern_source source, tern_binary *binary) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static tern_rtc compilers[2]; /* the best of `names`, and the best without the first */
    int skipped = newest < 13;
    tern_rtc *rtc = &compilers[skipped];
    pthread_mutex_lock(&lock);
    tern_result result = *rtc->name ? TERN_RESULT_OK : load(setup, names + skipped, rtc);
    pthread_mutex_unlock(&lock);
    TERN_TRY(result);

    char options[256];
    snprintf(options, sizeof options, TERN_NVRTC_OPTIONS "%s", arch);
    return tern_rtc_compile(rtc, options, source, binary);
}
