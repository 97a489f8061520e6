#include "tests/faults/heap.h"

#include "tests/faults/fault.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* glibc's allocator, or a sanitizer's if there is one. dlsym would itself allocate. */
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size),
    *__libc_realloc(void *old, size_t size), __libc_free(void *memory);
__attribute__((weak)) void *__interceptor_malloc(size_t size),
    *__interceptor_calloc(size_t count, size_t size),
    *__interceptor_realloc(void *old, size_t size), __interceptor_free(void *memory);
#define REAL(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

extern const char __executable_start[], etext[];

_Thread_local fault_plan fault;
_Thread_local heap_state heap;

typedef struct block {
    struct block *next;
    uintptr_t address;
    long size;
} block;

/* Only one thread watches. */
static block *buckets[4093];

static block **link_to(uintptr_t address) {
    block **link = &buckets[address % (sizeof buckets / sizeof *buckets)];
    while (*link && (*link)->address != address) link = &(*link)->next;
    return link;
}

static void forget(uintptr_t address) {
    block **link = heap.blocks ? link_to(address) : NULL, *b = link ? *link : NULL;
    if (!b) return;
    heap.blocks--, heap.bytes -= b->size;
    *link = b->next;
    REAL(free)(b);
}

static bool is_watched(const char *caller) {
    return heap.watch == WATCH_EVERYTHING ||
           (heap.watch == WATCH_THE_PROGRAM && caller >= __executable_start && caller < etext);
}

static bool fails(const void *caller) {
    if (!is_watched(caller) || !fault_strikes(NO_HOST_MEMORY, "malloc")) return false;
    errno = ENOMEM;
    return true;
}

static void *remembered(void *memory, size_t size, const void *caller) {
    if (!memory || !is_watched(caller)) return memory;
    block *b = REAL(malloc)(sizeof *b);
    if (!b) abort();
    *b = (block){NULL, (uintptr_t)memory, (long)size};
    *link_to(b->address) = b;
    heap.blocks++, heap.bytes += b->size;
    return memory;
}

#define CALLER __builtin_return_address(0)

void *malloc(size_t size) {
    return fails(CALLER) ? NULL : remembered(REAL(malloc)(size), size, CALLER);
}

void *calloc(size_t count, size_t size) {
    return fails(CALLER) ? NULL : remembered(REAL(calloc)(count, size), count * size, CALLER);
}

void *realloc(void *old, size_t size) {
    if (fails(CALLER)) return NULL;
    forget((uintptr_t)old);
    return remembered(REAL(realloc)(old, size), size, CALLER);
}

void free(void *memory) {
    forget((uintptr_t)memory);
    REAL(free)(memory);
}

/* A sanitizer's own would go round malloc, and glibc's would hide the caller. */
char *strdup(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = fails(CALLER) ? NULL : remembered(REAL(malloc)(size), size, CALLER);
    return copy ? memcpy(copy, text, size) : NULL;
}
