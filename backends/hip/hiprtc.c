#include "backends/hip/hiprtc.h"

#include "backends/driver/rtc.h"
#include "backends/hip/rocm.h"
#include "backends/hip/symbols.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TERN_HIPRTC_TYPES(TERN_DECLARE_TYPE)
TERN_COMGR_TYPES(TERN_DECLARE_TYPE)
TERN_HIPRTC_CONSTANTS(TERN_DECLARE_CONSTANT)
typedef const char *const *hiprtc_strings;

_Static_assert(+HIPRTC_ERROR_OUT_OF_MEMORY == TERN_RTC_NO_MEMORY,
               "the shared code uses this value");

static tern_rtc rtc;
static struct comgr_functions { TERN_COMGR_FUNCTIONS(TERN_DECLARE_FUNCTION) } comgr;

static tern_result load_comgr(const tern_setup *setup, struct comgr_functions *api) {
    tern_library opened, *library = &opened;
    TERN_TRY(tern_rocm_open("libamd_comgr.so.3", "libamd_comgr.so.2", setup, library));
    TERN_COMGR_FUNCTIONS(TERN_BIND_FUNCTION)
    return tern_library_check(library);
}

static tern_result load(const tern_setup *setup, tern_rtc *api) {
    tern_library opened, *library = &opened;
    TERN_TRY(tern_rocm_open("libhiprtc.so.7", "libhiprtc.so.6", setup, library));
    TERN_HIPRTC_FUNCTIONS(TERN_BIND_FUNCTION)
    TERN_TRY(tern_library_check(library));
    TERN_TRY(load_comgr(&(tern_setup){library->folder, setup->log}, &comgr));
    /* hiprtcVersion() says 9.0 in every release, so the file's name is the better witness. */
    snprintf(api->name, sizeof api->name, "hipRTC %s", strrchr(library->name, '.') + 1);
    return TERN_RESULT_OK;
}

/* hipRTC crashes on a chip that it doesn't know, so its code generator is asked first. It lists
 * names such as amdgcn-amd-amdhsa--gfx90a, and `arch` may go on with :features. */
static tern_result check_chip(const char *arch) {
    size_t count = 0, length = strcspn(arch, ":");
    int code = comgr.isa_count(&count);
    for (size_t i = 0; i < count && !code; i++) {
        const char *name = NULL;
        code = comgr.isa_name(i, &name);
        const char *chip = code ? NULL : strstr(name, "gfx");
        if (chip && strcspn(chip, ":") == length && strncmp(chip, arch, length) == 0)
            return TERN_RESULT_OK;
    }
    if (code)
        return tern_result_fail(TERN_RESULT_FAILED, "cannot list the chips that %s knows: error %d",
                                rtc.name, code);
    return tern_result_fail(TERN_RESULT_UNAVAILABLE,
                            "%s doesn't know the chip %s; install a newer ROCm", rtc.name, arch);
}

static tern_result compile(const char *option, const char *arch, tern_source source,
                           tern_binary *binary) {
    char options[256];
    snprintf(options, sizeof options, "%s " TERN_HIPRTC_OPTIONS "%s", option, arch);
    return tern_rtc_compile(&rtc, options, source, binary);
}

tern_result tern_hiprtc_compile(const tern_setup *setup, const char *arch, tern_source source,
                                tern_binary *binary) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    tern_result result = *rtc.name ? TERN_RESULT_OK : load(setup, &rtc);
    pthread_mutex_unlock(&lock);
    TERN_TRY(result);
    TERN_TRY(check_chip(arch));

    /* The dialect uses the compiler's built-ins alone, and leaving out hipRTC's header makes a
     * compile ten times shorter. Not every release has the option: ROCm 6.0 and 6.1 don't. */
    static const char no_header[] = "--hiprtc-no-builtin-header";
    result = compile(no_header, arch, source, binary);
    if (result != TERN_RESULT_NOT_COMPILED || !binary->log || !strstr(binary->log, no_header))
        return result;
    free(binary->log);
    binary->log = NULL;
    return compile("", arch, source, binary);
}
