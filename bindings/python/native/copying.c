/* The headers don't say which tensors an op writes, so all come back, and the bytes that changed
 * are stored. That also spares the gaps between elements, which may belong to another tensor. */
#include "bindings/python/native/copying.h"

#include "api/runtime/stream.h"

#include <stdlib.h>
#include <string.h>

/* Tensors that meet share a copy, so that the library sees what overlaps as it would on a GPU. */
typedef struct {
    char *host;
    size_t size;
    tern_buffer *buffer; /* has `host` at lead_of(host) */
    char *before;        /* and then after */
} region;

/* Keeps each tensor's alignment. */
static size_t lead_of(const char *host) { return (uintptr_t)host % 16; }

static int by_start(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const region *)left)->host,
              b = (uintptr_t)((const region *)right)->host;
    return (a > b) - (a < b);
}

static size_t merge(region *regions, size_t count) {
    qsort(regions, count, sizeof *regions, by_start);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        region *last = kept ? &regions[kept - 1] : NULL;
        size_t at = last ? (uintptr_t)regions[i].host - (uintptr_t)last->host : 0;
        if (!last || at >= last->size)
            regions[kept++] = regions[i];
        else if (at + regions[i].size > last->size)
            last->size = at + regions[i].size;
    }
    return kept;
}

static tern_status upload(tern_stream *stream, region *r, operand *operands) {
    size_t lead = lead_of(r->host);
    if (!(r->before = malloc(2 * r->size))) return tern_no_host_memory();
    memcpy(r->before, r->host, r->size);
    TERN_TRY(tern_buffer_create(tern_stream_device(stream), lead + r->size, &r->buffer));
    TERN_TRY(tern_upload(stream, r->buffer, lead, r->before, r->size));
    for (operand *o = operands; o; o = o->next) {
        uint64_t at = o->borrowed.buffer.address - (uintptr_t)r->host;
        if (at >= r->size) continue;
        o->tensor->buffer = r->buffer, o->tensor->offset += lead + at;
        r->buffer->is_read_only |= o->borrowed.buffer.is_read_only;
    }
    return TERN_OK;
}

static void store_changes(const region *r) {
    const char *after = r->before + r->size;
    if (!memcmp(r->before, after, r->size)) return;
    for (size_t i = 0; i < r->size; i++)
        if (after[i] != r->before[i]) r->host[i] = after[i];
}

static tern_status enqueue(tern_stream *stream, const op_table *op, const void *args,
                           operand *operands, region *regions, size_t count) {
    for (region *r = regions; r < regions + count; r++) TERN_TRY(upload(stream, r, operands));
    TERN_TRY(op->function(stream, args));
    for (region *r = regions; r < regions + count; r++)
        TERN_TRY(tern_download(stream, r->before + r->size, r->buffer, lead_of(r->host), r->size));
    return TERN_OK;
}

tern_status run_on_copies(tern_stream *stream, const op_table *op, const void *args,
                          operand *operands) {
    size_t count = 0;
    for (operand *o = operands; o; o = o->next) count++;
    region *regions = calloc(count + 1, sizeof *regions), *next = regions;
    if (!regions) return tern_no_host_memory();
    for (operand *o = operands; o; o = o->next)
        *next++ =
            (region){.host = o->borrowed.buffer.memory.handle, .size = o->borrowed.buffer.size};
    count = merge(regions, count);

    tern_status status = enqueue(stream, op, args, operands, regions, count);
    tern_status waited = tern_stream_wait(stream); /* for the uploads, even after a refusal */
    if (waited) status = waited;
    for (region *r = regions; r < regions + count; r++) {
        if (!status && !stream->is_preparing) store_changes(r);
        tern_buffer_destroy(r->buffer);
        free(r->before);
    }
    free(regions);
    return status;
}
