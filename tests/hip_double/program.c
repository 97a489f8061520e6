#include "tests/hip_double/program.h"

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

static void write_source(const char *path, const program *p, const char *definitions) {
    FILE *file = fopen(path, "we");
    if (!file) die("cannot write %s", path);
    fprintf(file, "%s\n#include <model.hpp>\n#line 1 \"%s\"\n%s\n\n", definitions, p->entry,
            p->text);
    fprintf(file, "#define MODEL_ENTRY %s\n#define MODEL_ENTRY_NAME \"%s\"\n", p->entry, p->entry);
    fprintf(file, "#include <export.hpp>\n");
    fclose(file);
}

static bool run_compiler(char *source, char *code, const char *log) {
    /* The model's headers lie beside this library. */
    Dl_info self;
    char library[PATH_SIZE];
    if (!dladdr("", &self)) die("cannot find the compiler's folder");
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
        complain("cannot run g++, which stands in for the vendor's compiler");
    else
        (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

bool program_compile(program *p, const char *definitions) {
    char folder[PATH_SIZE], source[PATH_SIZE + 16], code[PATH_SIZE + 16], log[PATH_SIZE + 16];
    temporary_pattern(folder);
    if (!mkdtemp(folder)) die("cannot create %s", folder);
    snprintf(source, sizeof source, "%s/kernel.cpp", folder);
    snprintf(code, sizeof code, "%s/kernel.so", folder);
    snprintf(log, sizeof log, "%s/log", folder);

    write_source(source, p, definitions);
    bool is_compiled = run_compiler(source, code, log);
    p->code = take_file(code);
    p->log = take_file(log);
    if (p->log.size) p->log.size++; /* its terminator counts */
    remove(source);
    remove(folder);
    return is_compiled;
}

program *program_create(const char *text, const char *name) {
    program *p = allocate(sizeof *p);
    p->text = strdup(text);
    p->entry = strdup(name);
    return p;
}

void program_destroy(program *p) {
    free(p->text);
    free(p->entry);
    free(p->log.bytes);
    free(p->code.bytes);
    free(p);
}

int blob_read(const blob *b, char *to) { return memcpy(to, b->bytes, b->size), 0; }
