/* libhiprtc: compiles a kernel's text with the host's g++, into a shared library. A program's name
 * must be that of its kernel. */
#include "tests/hip_double/base.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_OPTION = 5, COMPILATION = 6 };

typedef struct {
    char *bytes;
    size_t size;
} blob;

typedef struct {
    char *text, *entry;
    blob log, code;
} program;

static const char arch_option[] = "--offload-arch=";

/* Reads and removes a file. One that isn't there is empty. */
static blob take_file(const char *path) {
    struct stat status = {0};
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rbe") : NULL;
    blob taken = {allocate((size_t)status.st_size + 1), 0};
    if (!file) return taken;
    taken.size = fread(taken.bytes, 1, (size_t)status.st_size, file);
    fclose(file);
    remove(path);
    return taken;
}

static void write_source(const char *path, const program *p, const char *arch) {
    FILE *file = fopen(path, "we");
    if (!file) die("cannot write %s", path);
    fprintf(file, "#define __%.6s__ 1\n", arch);
    fprintf(file, "#include <model.hpp>\n#line 1 \"%s\"\n%s\n\n", p->entry, p->text);
    fprintf(file, "#define HIP_MODEL_ENTRY %s\n#define HIP_MODEL_ENTRY_NAME \"%s\"\n", p->entry,
            p->entry);
    fprintf(file, "#define HIP_MODEL_ARCH \"%s\"\n#include <export.hpp>\n", arch);
    fclose(file);
}

static bool run_compiler(char *source, char *code, const char *log) {
    /* The model's headers lie beside this library. */
    Dl_info self;
    char library[PATH_SIZE];
    if (!dladdr(arch_option, &self)) die("cannot find libhiprtc's folder");
    snprintf(library, sizeof library, "%s", self.dli_fname);
    /* clang-format off */
    char *command[] = {
        "g++", "-std=c++17", "-O1", "-w", "-pipe", "-fno-exceptions", "-fno-math-errno",
        "-fno-strict-aliasing", "-fsanitize=alignment", "-fno-sanitize-recover=alignment",
        "-fPIC", "-fvisibility=hidden", "-shared", "-nostdlib", "-Wl,-z,defs",
        "-I", dirname(library), source, "-o", code, "-lm", "-lc", "-lgcc", NULL};
    /* clang-format on */

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, *command, &actions, NULL, command, environ))
        complain("cannot run g++, which stands in for hipRTC");
    else
        (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

static bool is_modelled(const char *option) {
    return !strcmp(option, "-O3") || !strcmp(option, "-std=c++17") ||
           !strcmp(option, "--hiprtc-no-builtin-header");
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
    if (strncmp(arch, "gfx90a", 6) != 0 && strncmp(arch, "gfx942", 6) != 0)
        die("hipRTC crashes on a chip that it doesn't know, such as %s", arch);

    char folder[PATH_SIZE], source[PATH_SIZE + 16], code[PATH_SIZE + 16], log[PATH_SIZE + 16];
    temporary_pattern(folder);
    if (!mkdtemp(folder)) die("cannot create %s", folder);
    snprintf(source, sizeof source, "%s/kernel.cpp", folder);
    snprintf(code, sizeof code, "%s/kernel.so", folder);
    snprintf(log, sizeof log, "%s/log", folder);

    write_source(source, p, arch);
    bool is_compiled = run_compiler(source, code, log);
    p->code = take_file(code);
    p->log = take_file(log);
    if (p->log.size) p->log.size++; /* its terminator counts */
    remove(source);
    remove(folder);
    return is_compiled ? SUCCESS : COMPILATION;
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram *handle, const char *text, const char *name,
                                 int header_count, hiprtc_strings headers,
                                 hiprtc_strings header_names) {
    if (header_count || headers || header_names) die("headers are not modelled");
    program *p = allocate(sizeof *p);
    p->text = strdup(text);
    p->entry = strdup(name);
    *handle = p;
    return SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *handle) {
    program *p = *handle;
    free(p->text);
    free(p->entry);
    free(p->log.bytes);
    free(p->code.bytes);
    free(p);
    return SUCCESS;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram handle, size_t *size) {
    *size = ((const program *)handle)->log.size;
    return SUCCESS;
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram handle, char *log) {
    const program *p = handle;
    memcpy(log, p->log.bytes, p->log.size);
    return SUCCESS;
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram handle, size_t *size) {
    *size = ((const program *)handle)->code.size;
    return SUCCESS;
}

hiprtcResult hiprtcGetCode(hiprtcProgram handle, char *code) {
    const program *p = handle;
    memcpy(code, p->code.bytes, p->code.size);
    return SUCCESS;
}

const char *hiprtcGetErrorString(hiprtcResult result) {
    switch (result) {
    case SUCCESS: return "HIPRTC_SUCCESS";
    case INVALID_OPTION: return "HIPRTC_ERROR_INVALID_OPTION";
    case COMPILATION: return "HIPRTC_ERROR_COMPILATION";
    default: return "Invalid HIPRTC error code";
    }
}
