/* Source to binary, and binary to kernel. */
#include "backends/opencl/opencl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Prints where line `number` of the text is, by its #line marks. */
static void print_place(FILE *out, const char *text, long number) {
    const char *file = "\"<kernel>";
    long line = 1;
    for (; number > 1 && strchr(text, '\n'); number--, text = strchr(text, '\n') + 1) {
        char *rest;
        line++;
        if (strncmp(text, "#line ", 6) != 0) continue;
        line = strtol(text + 6, &rest, 10);
        if (rest[0] == ' ' && rest[1] == '"') file = rest + 1;
    }
    fprintf(out, "%.*s:%ld", (int)strcspn(file + 1, "\"\n"), file + 1, line);
}

/* Some compilers ignore #line, and say `mark` and a line of the whole text. Takes over `log`. */
static char *with_true_places(char *log, const char *mark, const char *text) {
    char *mended = NULL, *rest = log;
    size_t size;
    FILE *out = strstr(log, mark) ? open_memstream(&mended, &size) : NULL;
    if (!out) return log;
    for (char *found; (found = strstr(rest, mark));) {
        fwrite(rest, 1, (size_t)(found - rest), out);
        print_place(out, text, strtol(found + strlen(mark), &rest, 10));
    }
    fputs(rest, out);
    fclose(out);
    free(log);
    return mended;
}

static char *read_log(cl_program program, cl_device_id id) {
    size_t size = 0;
    if (tern_cl.build_info(program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size)) return NULL;
    char *log = calloc(size + 1, 1);
    if (log) tern_cl.build_info(program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

/* A program has a binary for each device of its context, and all but ours are empty. */
static tern_result read_binary(cl_program program, tern_binary *binary) {
    size_t sizes[64] = {0}, bytes = 0, ours = 0;
    void *codes[64] = {0};
    cl_int code =
        tern_cl.program_info(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &bytes);
    TERN_TRY(tern_opencl_check(code, "measure a binary"));
    size_t count = bytes / sizeof *sizes;
    while (ours < count && !sizes[ours]) ours++;
    if (ours == count)
        return tern_result_fail(TERN_RESULT_FAILED, "the OpenCL driver gave no binary");
    codes[ours] = malloc(sizes[ours]);
    if (!codes[ours]) return tern_result_no_host_memory();
    code = tern_cl.program_info(program, CL_PROGRAM_BINARIES, count * sizeof *codes, codes, NULL);
    if (code) {
        free(codes[ours]);
        return tern_opencl_check(code, "read a binary");
    }
    binary->code = codes[ours];
    binary->size = sizes[ours];
    return TERN_RESULT_OK;
}

/* Asked for a binary, PoCL compiles the kernel for groups of any size, which can take ten times as
 * long as for one size. It never runs that code: a launch compiles its own, into PoCL's cache. So
 * on PoCL the text stands in for the binary. */
static tern_result keep_text(const char *text, tern_binary *binary) {
    binary->code = strdup(text);
    if (!binary->code) return tern_result_no_host_memory();
    binary->size = strlen(text);
    return TERN_RESULT_OK;
}

/* Drivers have several codes for a source that they refuse, so all but two count as that. */
static tern_result check_build(cl_int code, const char *entry, const tern_binary *binary) {
    if (!code || code == CL_OUT_OF_HOST_MEMORY || code == CL_COMPILER_NOT_AVAILABLE)
        return tern_opencl_check(code, "compile a kernel");
    return tern_result_fail(TERN_RESULT_NOT_COMPILED, "%s cannot compile %s: error %d\n%s",
                            binary->compiler, entry, code, binary->log ? binary->log : "");
}

tern_result tern_opencl_compile(void *device, const tern_chip *chip, const tern_setup *setup,
                                tern_source source, tern_binary *binary) {
    (void)setup;
    const tern_opencl_device *on = device;
    cl_int code;
    cl_program program = tern_cl.program_from_source(on->context, 1, &source.text, NULL, &code);
    TERN_TRY(tern_opencl_check(code, "create a program"));
    code = tern_cl.program_build(program, 1, &on->id, on->options, NULL, NULL);
    binary->log = read_log(program, on->id);
    if (binary->log)
        binary->log = with_true_places(binary->log, "<kernel>:", source.text); /* NVIDIA */
    if (binary->log)
        binary->log = with_true_places(binary->log, "input.cl:", source.text); /* Oclgrind */
    snprintf(binary->compiler, sizeof binary->compiler, "OpenCL driver %.100s", chip->driver);
    tern_result result = check_build(code, source.entry, binary);
    if (!result)
        result = on->is_pocl ? keep_text(source.text, binary) : read_binary(program, binary);
    tern_cl.program_release(program);
    return result;
}

static tern_result create_kernel(const tern_opencl_device *on, cl_program program,
                                 const char *entry, tern_opencl_kernel *made) {
    cl_int code = tern_cl.program_build(program, 1, &on->id, on->options, NULL, NULL);
    TERN_TRY(tern_opencl_check(code, "build a binary"));
    made->kernel = tern_cl.kernel_create(program, entry, &code);
    if (code == CL_INVALID_KERNEL_NAME)
        return tern_result_fail(TERN_RESULT_NOT_COMPILED, "the source has no kernel named %s",
                                entry);
    TERN_TRY(tern_opencl_check(code, "create a kernel"));
    code = tern_cl.kernel_info(made->kernel, CL_KERNEL_NUM_ARGS, sizeof made->parameter_count,
                               &made->parameter_count, NULL);
    if (code) tern_cl.kernel_release(made->kernel);
    return tern_opencl_check(code, "count a kernel's parameters");
}

tern_result tern_opencl_load(void *device, const tern_binary *binary, const char *entry,
                             int shared_bytes, void **kernel) {
    (void)shared_bytes; /* the source declares it */
    const tern_opencl_device *on = device;
    const unsigned char *bytes = binary->code;
    const char *text = binary->code;
    cl_int code;
    cl_program program =
        on->is_pocl ? tern_cl.program_from_source(on->context, 1, &text, &binary->size, &code)
                    : tern_cl.program_from_binary(on->context, 1, &on->id, &binary->size, &bytes,
                                                  NULL, &code);
    TERN_TRY(tern_opencl_check(code, "load a binary"));
    tern_opencl_kernel *loaded = calloc(1, sizeof *loaded);
    tern_result result =
        loaded ? create_kernel(on, program, entry, loaded) : tern_result_no_host_memory();
    tern_cl.program_release(program);
    if (result) {
        free(loaded);
        return result;
    }
    pthread_mutex_init(&loaded->lock, NULL);
    *kernel = loaded;
    return TERN_RESULT_OK;
}

void tern_opencl_unload(void *device, void *kernel) {
    (void)device;
    tern_opencl_kernel *loaded = kernel;
    tern_cl.kernel_release(loaded->kernel);
    pthread_mutex_destroy(&loaded->lock);
    free(loaded);
}
