#include "backends/hip/hiprtc.h"

#include "backends/driver/rtc.h"
#include "backends/hip/symbols.h"
#include "backends/library.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

TERN_HIPRTC_TYPES(TERN_DECLARE_TYPE)
TERN_COMGR_TYPES(TERN_DECLARE_TYPE)
typedef const char *const *hiprtc_strings;

static tern_rtc rtc;
static struct comgr_functions { TERN_COMGR_FUNCTIONS(TERN_DECLARE_FUNCTION) } comgr;

static const char advice[] =
    "install ROCm 6 or 7 and, if it is in an unusual place, set TERN_HIP_PATH";

static tern_result load_comgr(const tern_setup *setup, struct comgr_functions *api) {
    const tern_library_search search = {
        (const char *const[]){"libamd_comgr.so.3", "libamd_comgr.so.2", NULL}, NULL, NULL, advice};
    tern_library opened, *library = &opened;
    TERN_TRY(tern_library_open(&search, setup, library));
    TERN_COMGR_FUNCTIONS(TERN_BIND_FUNCTION)
    return tern_library_check(library);
}

static tern_result load(const tern_setup *setup, tern_rtc *api) {
    const tern_library_search search = {
        (const char *const[]){"libhiprtc.so.7", "libhiprtc.so.6", NULL}, TERN_ROCM_ROOTS,
        TERN_ROCM_FOLDERS, advice};
    tern_library opened, *library = &opened;
    TERN_TRY(tern_library_open(&search, setup, library));
    TERN_HIPRTC_FUNCTIONS(TERN_BIND_FUNCTION)
    TERN_TRY(tern_library_check(library));
    TERN_TRY(load_comgr(&(tern_setup){library->folder, setup->log}, &comgr));
    /* hiprtcVersion() says 9.0 in every release, so the file's name is the better witness. */
    snprintf(api->name, sizeof api->name, "hipRTC %s", strrchr(library->name, '.') + 1);
    return TERN_RESULT_OK;
}

/* hipRTC crashes on a chip that it doesn't know, so its code generator is asked first. It lists
 * names such as amdgcn-amd-amdhsa--gfx90a, and `arch` may go on with :features. */
static bool is_known(const char *arch) {
    size_t count = 0, length = strcspn(arch, ":");
    comgr.isa_count(&count);
    for (size_t i = 0; i < count; i++) {
        const char *name = NULL;
        const char *chip = comgr.isa_name(i, &name) == 0 ? strstr(name, "gfx") : NULL;
        if (chip && strcspn(chip, ":") == length && strncmp(chip, arch, length) == 0) return true;
    }
    return false;
}

tern_result tern_hiprtc_compile(const tern_setup *setup, const char *arch, tern_source source,
                                tern_binary *binary) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    tern_result result = *rtc.name ? TERN_RESULT_OK : load(setup, &rtc);
    pthread_mutex_unlock(&lock);
    TERN_TRY(result);
    if (!is_known(arch))
        return tern_result_fail(TERN_RESULT_UNAVAILABLE,
                                "%s doesn't know the chip %s; install a newer ROCm", rtc.name,
                                arch);
    char options[256];
    snprintf(options, sizeof options, TERN_HIPRTC_OPTIONS "%s", arch);
    return tern_rtc_compile(&rtc, options, source, binary);
}
