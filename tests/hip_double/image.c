#include "tests/hip_double/image.h"

#include "tests/hip_double/base.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The caller gives no size, but a linked file ends with its table of sections. */
size_t image_size(const void *image) {
    ElfW(Ehdr) header;
    if (memcmp(image, ELFMAG, SELFMAG) != 0) return 0;
    memcpy(&header, image, sizeof header);
    return header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
}

void *open_image(const void *image) {
    size_t size = image_size(image);
    if (!size) return NULL;
    char path[PATH_SIZE];
    temporary_pattern(path);
    int file = mkstemp(path);
    if (file < 0 || write(file, image, size) != (ssize_t)size) die("cannot write %s", path);
    close(file);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) complain("%s", dlerror());
    unlink(path);
    return library;
}

void **copy_arguments(void **arguments, const unsigned *sizes) {
    size_t count = 0;
    while (sizes[count]) count++;
    void **copies = allocate((count + 1) * sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = memcpy(aligned_alloc(128, (sizes[i] + 127) & ~127UL), arguments[i], sizes[i]);
    return copies;
}

void free_arguments(void **copies) {
    for (void **copy = copies; *copy; copy++) free(*copy);
    free(copies);
}
