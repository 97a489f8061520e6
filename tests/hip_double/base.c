#include "tests/hip_double/base.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Thread_local hipError_t last_error;

bool is_poisoned(const unsigned char *bytes, size_t size) {
    return !size || (*bytes == POISON && memcmp(bytes, bytes + 1, size - 1) == 0);
}

void complain(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): misfires on a file built twice */
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "double: %s\n", line);
}

void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) die("out of host memory");
    return memory;
}

void temporary_pattern(char path[PATH_SIZE]) {
    const char *folder = getenv("TMPDIR");
    snprintf(path, PATH_SIZE, "%s/hip-double-XXXXXX", folder && *folder ? folder : P_tmpdir);
}

/* Recursive, because cmocka jumps out of a kernel that crashes and goes on to the next test. */
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

int lock(void) { return pthread_mutex_lock(&mutex); }

void unlock(const int *held) {
    (void)held;
    pthread_mutex_unlock(&mutex);
}
