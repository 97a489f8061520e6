/* Memory and copies. New memory is poisoned and ends at a guard page. Real hipFree waits for the
 * device first; this one poisons at once, so that a free that comes too early shows. */
#include "tests/hip_double/device.h"
#include "tests/hip_double/stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Poisoning all of a huge block would make the host commit pages that a test never touches. */
enum { ALIGNMENT = 256, MOST_POISON = 64 << 20 };

typedef struct block {
    struct block *next;
    unsigned char *start, *mapping;
    size_t size, mapping_size;
    tern_hip_pointer kind;
    bool is_freed;
} block;

typedef struct {
    work work;
    void *to;
    const void *from;
    size_t size;
} copy;

static block *blocks;

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static size_t poisoned_size(const block *b) {
    return b->size < MOST_POISON ? b->size : MOST_POISON;
}

static block *block_at(const void *address) {
    block *b = blocks;
    while (b && (uintptr_t)address - (uintptr_t)b->start >= b->size) b = b->next;
    return b;
}

/* Freed blocks stay mapped for as long as queued work might touch them. */
bool is_allocated(const void *address) {
    HOLD_LOCK;
    return block_at(address);
}

static void unmap_freed_blocks(void) {
    if (!all_streams_are_idle()) return;
    for (block **link = &blocks; *link;) {
        block *b = *link;
        if (!b->is_freed) {
            link = &b->next;
            continue;
        }
        if (!is_poisoned(b->start, poisoned_size(b)))
            die("the %zu bytes at %p were written after they were freed", b->size,
                (void *)b->start);
        munmap(b->mapping, b->mapping_size);
        *link = b->next;
        free(b);
    }
}

static hipError_t create_block(void **address, size_t size, int type, unsigned flags) {
    HOLD_LOCK;
    *address = NULL;
    TERN_TRY(refuse_if_unsafe("allocating"));
    if (!size) return hipSuccess;
    if (size > DEVICE_MEMORY) return failed(hipErrorOutOfMemory);
    size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = round_up(size, page);
    unsigned char *mapping = mmap(NULL, usable + page, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) return failed(hipErrorOutOfMemory);
    mprotect(mapping + usable, page, PROT_NONE);

    block *b = allocate(sizeof *b);
    *b = (block){.next = blocks,
                 .start = mapping + usable - round_up(size, ALIGNMENT),
                 .mapping = mapping,
                 .size = size,
                 .mapping_size = usable + page,
                 .kind = {.type = type, .flags = flags}};
    blocks = b;
    *address = memset(b->start, POISON, poisoned_size(b));
    return hipSuccess;
}

static hipError_t free_block(void *address, bool is_pinned) {
    HOLD_LOCK;
    if (!address) return hipSuccess;
    TERN_TRY(refuse_if_unsafe("freeing"));
    block *b = block_at(address);
    if (!b || b->start != address || b->is_freed ||
        (b->kind.type == hipMemoryTypeHost) != is_pinned)
        die("%p is not live %s memory", address, is_pinned ? "pinned" : "device");
    memset(b->start, POISON, poisoned_size(b));
    b->is_freed = true;
    unmap_freed_blocks();
    return hipSuccess;
}

hipError_t hipMalloc(void **address, size_t size) {
    return hipExtMallocWithFlags(address, size, 0);
}

hipError_t hipExtMallocWithFlags(void **address, size_t size, unsigned flags) {
    return create_block(address, size, hipMemoryTypeDevice, flags);
}

hipError_t hipMallocManaged(void **address, size_t size, unsigned flags) {
    (void)flags;
    return create_block(address, size, hipMemoryTypeManaged, 0);
}

hipError_t hipFree(void *address) { return free_block(address, false); }

hipError_t hipHostMalloc(void **address, size_t size, unsigned flags) {
    if (flags > hipHostMallocPortable + hipHostMallocMapped) return hipErrorInvalidValue;
    return create_block(address, size, hipMemoryTypeHost, flags);
}

hipError_t hipHostFree(void *address) { return free_block(address, true); }

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *kind, const void *address) {
    HOLD_LOCK;
    const block *b = block_at(address);
    *kind = b ? b->kind : (tern_hip_pointer){.type = hipMemoryTypeUnregistered};
    return hipSuccess;
}

/* An address in no block is the host's. */
static hipError_t check_range(const void *address, size_t size) {
    const block *b = block_at(address);
    if (!b || size <= b->size - (size_t)((const unsigned char *)address - b->start))
        return hipSuccess;
    return refuse(hipErrorInvalidValue, "a copy of %zu bytes at %p leaves its block", size,
                  address);
}

static hipError_t run_copy(work *self) {
    const copy *c = (copy *)self;
    memcpy(c->to, c->from, c->size);
    return hipSuccess;
}

/* Copies of pageable memory are late too, since HIP doesn't promise otherwise. */
hipError_t hipMemcpyAsync(void *to, const void *from, size_t size, hipMemcpyKind kind,
                          hipStream_t handle) {
    HOLD_LOCK;
    if (!size) return hipSuccess;
    if (!to || !from || kind < 0 || kind > hipMemcpyDefault) return hipErrorInvalidValue;
    TERN_TRY(check_range(to, size));
    TERN_TRY(check_range(from, size));
    copy *c = work_create(sizeof *c, run_copy, NULL);
    *c = (copy){c->work, to, from, size};
    return stream_submit_new(stream_of(handle), &c->work);
}
