#include "backends/cuda/nvrtc.h"

#include "backends/cuda/symbols.h"
#include "backends/driver/rtc.h"
#include "backends/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TERN_NVRTC_TYPES(TERN_DECLARE_TYPE)
TERN_NVRTC_CONSTANTS(TERN_DECLARE_CONSTANT)

_Static_assert(+NVRTC_ERROR_OUT_OF_MEMORY == TERN_RTC_NO_MEMORY, "the shared code uses this value");

static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", NULL};

typedef struct {
    tern_rtc rtc;
    struct nvrtc_functions {
        TERN_NVRTC_OWN_FUNCTIONS(TERN_DECLARE_FUNCTION)
    } own;
} compiler;

static void bind_rtc(tern_library *library, tern_rtc *api) {
    TERN_NVRTC_RTC_FUNCTIONS(TERN_BIND_FUNCTION)
}

static void bind_own(tern_library *library, struct nvrtc_functions *api) {
    TERN_NVRTC_OWN_FUNCTIONS(TERN_BIND_FUNCTION)
}

static tern_result load(const tern_setup *setup, const char *const *acceptable, compiler *c) {
    const tern_library_search search = {
        acceptable, (const char *const[]){"CUDA_HOME", "CONDA_PREFIX", NULL},
        (const char *const[]){"/usr/local/cuda", "/opt/cuda", NULL},
        "install NVRTC (the CUDA Toolkit, or conda-forge's cuda-nvrtc) and, if it is in an "
        "unusual place, set TERN_CUDA_PATH"};
    tern_library library;
    TERN_TRY(tern_library_open(&search, setup, &library));
    bind_rtc(&library, &c->rtc), bind_own(&library, &c->own);
    TERN_TRY(tern_library_check(&library));
    int major = 0, minor = 0;
    c->own.version(&major, &minor);
    /* NVRTC opens its built-ins by name alone, which fails outside the loader's path. */
    char builtins[2048];
    snprintf(builtins, sizeof builtins, "%s/libnvrtc-builtins.so.%d.%d", library.folder, major,
             minor);
    dlopen(builtins, RTLD_NOW | RTLD_LOCAL);
    snprintf(c->rtc.name, sizeof c->rtc.name, "NVRTC %d.%d", major, minor);
    return TERN_RESULT_OK;
}

void tern_describe_architecture(int major, int minor, tern_chip *chip) {
    chip->has_tensor_maps = major >= 9;
    chip->limits.max_threads = 1024;
    /* The suffix adds instructions that no later chip is promised to have. */
    snprintf(chip->arch, sizeof chip->arch, "sm_%d%d%s", major, minor, major >= 9 ? "a" : "");
    snprintf(chip->identity, sizeof chip->identity, TERN_NVRTC_OPTIONS "%s", chip->arch);
}

/* Their binaries run on nothing else. */
static bool is_tegra(int chip) { return chip == 87 || chip == 101; }

/* The newest chip that the compiler knows, of those up to `chip`; or `chip` if there is none. */
static long newest_known(const compiler *c, long chip) {
    int count = 0, known[256];
    long newest = 0;
    if (c->own.arch_count(&count) || count > (int)(sizeof known / sizeof *known) ||
        c->own.archs(known))
        return chip;
    for (int i = 0; i < count; i++)
        if (known[i] > newest && (known[i] == chip || (known[i] < chip && !is_tegra(known[i]))))
            newest = known[i];
    return newest ? newest : chip;
}

tern_result tern_nvrtc_compile(const tern_setup *setup, int newest, const char *arch,
                               tern_source source, tern_binary *binary) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static compiler compilers[2]; /* the best of `names`, and the best without the first */
    int skipped = newest < 13;
    compiler *c = &compilers[skipped];
    pthread_mutex_lock(&lock);
    tern_result result = *c->rtc.name ? TERN_RESULT_OK : load(setup, names + skipped, c);
    pthread_mutex_unlock(&lock);
    TERN_TRY(result);

    /* A chip runs the binaries of older ones with its major version. From others it takes PTX. */
    long chip = strtol(arch + strlen("sm_"), NULL, 10), known = newest_known(c, chip);
    bool runs_binary = known / 10 == chip / 10;
    char options[256];
    const char *division = source.divides_roughly ? " --prec-div=false" : "";
    if (known == chip)
        snprintf(options, sizeof options, TERN_NVRTC_OPTIONS "%s%s", arch, division);
    else
        snprintf(options, sizeof options, TERN_NVRTC_OPTIONS "%s_%ld%s",
                 runs_binary ? "sm" : "compute", known, division);
    tern_rtc rtc = c->rtc;
    if (!runs_binary) rtc.code_size = c->own.ptx_size, rtc.code = c->own.ptx;
    return tern_rtc_compile(&rtc, options, source, binary);
}
