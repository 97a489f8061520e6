#include "tests/fuzz/harness.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];

void give_up(const char *file, int line, const char *condition) {
    dprintf(STDERR_FILENO, "%s:%d: expected %s\n", file, line, condition);
    abort();
}

void put_file(const char *path, const span *parts, int count) {
    FILE *file = fopen(path, "wb");
    EXPECT(file);
    for (int i = 0; i < count; i++)
        EXPECT(fwrite(parts[i].bytes, 1, parts[i].size, file) == parts[i].size);
    EXPECT(!fclose(file));
}

span get_file(const char *path) {
    FILE *file = fopen(path, "rb");
    EXPECT(file && !fseek(file, 0, SEEK_END));
    size_t size = (size_t)ftell(file);
    char *bytes = calloc(size + 1, 1);
    EXPECT(bytes && !fseek(file, 0, SEEK_SET) && fread(bytes, 1, size, file) == size);
    fclose(file);
    return (span){bytes, size};
}

span cut(span *rest, const char *separator) {
    char *found = memmem(rest->bytes, rest->size, separator, strlen(separator));
    span part = {rest->bytes, found ? (size_t)(found - rest->bytes) : rest->size};
    size_t taken = part.size + (found ? strlen(separator) : 0);
    part.bytes[part.size] = 0;
    *rest = (span){rest->bytes + taken, rest->size - taken};
    return part;
}

bool is_safe_to_show(const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if ((*c < ' ' && *c != '\t' && *c != '\n') || *c == 0x7f ||
            (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0))
            return false;
    return true;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind;
    return place->level ? remove(path) : 0;
}

void empty_folder(void) { EXPECT(!nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS)); }

static void remove_folder(void) {
    empty_folder();
    rmdir(folder);
}

/* libFuzzer's own limit is on the wall clock. This lets `ulimit -S -t` end a run in good order. */
static void ask_to_finish(int signal_number) {
    (void)signal_number;
    raise(SIGUSR1);
}

static void set_up(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/tern-fuzz-XXXXXX", parent ? parent : "/tmp");
    EXPECT(mkdtemp(folder) && !chdir(folder) && !atexit(remove_folder));
    EXPECT(!sigaction(SIGXCPU, &(struct sigaction){.sa_handler = ask_to_finish}, NULL));
}

static int first_free_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    EXPECT(descriptor >= 0 && !close(descriptor));
    return descriptor;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!*folder) set_up();
    char *copy = calloc(size + 1, 1);
    EXPECT(copy);
    int descriptor = first_free_descriptor();
    try_input((span){memcpy(copy, data, size), size});
    EXPECT(first_free_descriptor() == descriptor);
    free(copy);
    return 0;
}
