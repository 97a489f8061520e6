/* libhiprtc. */
#include "tests/hip_double/chips.h"
#include "tests/hip_double/program.h"

#include <stdio.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_OPTION = 5, COMPILATION = 6 };

static const char arch_option[] = "--offload-arch=";

static bool is_modelled(const char *option) {
    return !strcmp(option, "-O3") || !strcmp(option, "-fno-slp-vectorize") ||
           !strcmp(option, "-mllvm") || strstr(option, "-pragma-unroll-threshold=") ||
           !strcmp(option, "-std=c++17") || !strcmp(option, "--hiprtc-no-builtin-header");
}

static hiprtcResult refuse_option(program *p, const char *option) {
    int length = asprintf(&p->log.bytes, "error: unknown argument: '%s'\n", option);
    if (length < 0) die("out of host memory");
    p->log.size = (size_t)length + 1;
    return COMPILATION;
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram handle, int count, hiprtc_strings options) {
    program *p = handle;
    const char *arch = NULL;
    for (int i = 0; i < count; i++)
        if (!strncmp(options[i], arch_option, strlen(arch_option)))
            arch = options[i] + strlen(arch_option);
        else if (!is_modelled(options[i]))
            return refuse_option(p, options[i]);
    if (!arch) return INVALID_OPTION;
    if (!chip_named(arch)) die("hipRTC crashes on a chip that it doesn't know, such as %s", arch);

    char definitions[256];
    int length = (int)strcspn(arch, ":");
    snprintf(definitions, sizeof definitions,
             "#define __%.*s__ 1\n#define __GFX%.*s__ 1\n#define MODEL_ARCH \"%s\"", length, arch,
             length - 5, arch + 3, arch);
    return program_compile(p, definitions) ? SUCCESS : COMPILATION;
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram *handle, const char *text, const char *name,
                                 int header_count, hiprtc_strings headers,
                                 hiprtc_strings header_names) {
    if (header_count || headers || header_names) die("headers are not modelled");
    *handle = program_create(text, name);
    return SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *handle) {
    program_destroy(*handle);
    return SUCCESS;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram handle, size_t *size) {
    return blob_size(&((program *)handle)->log, size);
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram handle, char *log) {
    return blob_read(&((program *)handle)->log, log);
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram handle, size_t *size) {
    return blob_size(&((program *)handle)->code, size);
}

hiprtcResult hiprtcGetCode(hiprtcProgram handle, char *code) {
    return blob_read(&((program *)handle)->code, code);
}

const char *hiprtcGetErrorString(hiprtcResult result) {
    switch (result) {
    case SUCCESS: return "HIPRTC_SUCCESS";
    case INVALID_OPTION: return "HIPRTC_ERROR_INVALID_OPTION";
    case COMPILATION: return "HIPRTC_ERROR_COMPILATION";
    default: return "Invalid HIPRTC error code";
    }
}
