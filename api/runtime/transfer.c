/* Copies of bytes, as plans of one step. */
#include "api/runtime/call.h"

typedef struct {
    tern_copy_end to, from;
    size_t size;
} transfer;

/* A pinned buffer becomes its host address, but stays named so that a graph keeps it alive. */
static tern_status check_end(const tern_plan *plan, const char *name, tern_copy_end *end,
                             size_t size) {
    const tern_buffer *buffer = end->buffer;
    TERN_REQUIRE(buffer || end->host, "%s is NULL", name);
    if (!buffer) return TERN_OK;
    TERN_REQUIRE(buffer->device == plan->device, "%s is on another device than the stream", name);
    TERN_REQUIRE(end->offset <= buffer->size && size <= buffer->size - end->offset,
                 "%zu bytes at offset %zu leave the %zu bytes of %s", size, end->offset,
                 buffer->size, name);
    if (buffer->memory.host) end->host = (char *)buffer->memory.host + end->offset;
    return TERN_OK;
}

static tern_status plan_transfer(tern_plan *plan, const void *args) {
    transfer t = *(const transfer *)args;
    if (!t.size) return TERN_OK;
    TERN_TRY(check_end(plan, "to", &t.to, t.size));
    TERN_TRY(check_end(plan, "from", &t.from, t.size));
    TERN_REQUIRE(!t.to.buffer || !t.to.buffer->is_read_only, "to is read-only");
    TERN_REQUIRE(!t.to.host || !t.from.host, "both ends are host memory; use memcpy");
    if (t.to.buffer && t.from.buffer && t.to.buffer->space == t.from.buffer->space) {
        uint64_t to = t.to.buffer->address + t.to.offset,
                 from = t.from.buffer->address + t.from.offset;
        TERN_REQUIRE(to + t.size <= from || from + t.size <= to, "the two ends overlap");
    }
    tern_step *step = tern_add_step(plan);
    if (!step) return TERN_ERROR_OUT_OF_MEMORY;
    step->is_copy = true;
    step->copy.to = t.to, step->copy.from = t.from, step->copy.size = t.size;
    return TERN_OK;
}

tern_status tern_upload(tern_stream *stream, tern_buffer *to, size_t to_offset, const void *from,
                        size_t size) {
    return tern_run(__func__, stream, plan_transfer,
                    &(transfer){{to, to_offset, NULL}, {.host = (void *)from}, size});
}

tern_status tern_download(tern_stream *stream, void *to, tern_buffer *from, size_t from_offset,
                          size_t size) {
    return tern_run(__func__, stream, plan_transfer,
                    &(transfer){{.host = to}, {from, from_offset, NULL}, size});
}

tern_status tern_buffer_copy(tern_stream *stream, tern_buffer *to, size_t to_offset,
                             tern_buffer *from, size_t from_offset, size_t size) {
    return tern_run(__func__, stream, plan_transfer,
                    &(transfer){{to, to_offset, NULL}, {from, from_offset, NULL}, size});
}
