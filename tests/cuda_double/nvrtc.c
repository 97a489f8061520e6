/* libnvrtc. */
#include "tests/cuda_double/api.h"
#include "tests/hip_double/program.h"

#include <string.h>

enum { COMPILATION = 6 };

/* Cuts out what the #line marks give to the files that ptx.hpp stands in for. */
static void drop_ptx(char *text) {
    static const char folder[] = "\"targets/ptx/";
    bool is_ptx = false;
    char *kept = text;
    for (const char *line = text; *line;) {
        size_t length = strcspn(line, "\n");
        length += line[length] != 0;
        if (!strncmp(line, "#line ", 6)) is_ptx = memmem(line, length, folder, strlen(folder));
        if (!is_ptx) memmove(kept, line, length), kept += length;
        line += length;
    }
    *kept = 0;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *handle, const char *text, const char *name,
                               int header_count, const char *const *headers,
                               const char *const *header_names) {
    if (header_count || headers || header_names) die("headers are not modelled");
    return *handle = program_create(text, name), 0;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char *const *options) {
    (void)count, (void)options;
    program *p = handle;
    bool has_sm80 = strstr(p->text, "\"targets/ptx/sm80.h\"");
    const char *prelude = strstr(p->text, "#define TK_FIRST_FP8 ")
                              ? "#define MODEL_HAS_sm80\n#define MODEL_HAS_fp8"
                          : has_sm80 ? "#define MODEL_HAS_sm80"
                                     : "";
    drop_ptx(p->text);
    return program_compile(p, prelude) ? 0 : COMPILATION;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *p) { return program_destroy(*p), 0; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram p, size_t *size) {
    return blob_size(&((program *)p)->log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram p, char *log) {
    return blob_read(&((program *)p)->log, log);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram p, size_t *size) {
    return blob_size(&((program *)p)->code, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram p, char *code) {
    return blob_read(&((program *)p)->code, code);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram p, size_t *size) { return nvrtcGetCUBINSize(p, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram p, char *code) { return nvrtcGetCUBIN(p, code); }
nvrtcResult nvrtcVersion(int *major, int *minor) { return *major = 13, *minor = 0, 0; }
nvrtcResult nvrtcGetNumSupportedArchs(int *count) { return *count = 1, 0; }
nvrtcResult nvrtcGetSupportedArchs(int *list) { return *list = 90, 0; }
const char *nvrtcGetErrorString(nvrtcResult code) {
    return code ? "NVRTC_ERROR_COMPILATION" : "NVRTC_SUCCESS";
}
