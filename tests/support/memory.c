#include "tests/support/memory.h"

struct test_view {
    struct test_view *next;
    _Alignas(16) char bytes[];
};

test_context test_begin(tern_stream *stream) {
    return (test_context){.stream = stream, .is_tiny = getenv("TERN_TEST_TINY") != NULL};
}

void test_end(test_context *t) {
    for (test_memory *m = t->memory; m; m = m->next) tern_buffer_destroy(m->buffer);
    for (struct test_view *v = t->views, *next; v; v = next) {
        next = v->next;
        free(v);
    }
    *t = test_begin(t->stream);
}

void *test_allocate(test_context *t, size_t size) {
    struct test_view *block = ref_allocate((int64_t)(sizeof *block + size), 1);
    block->next = t->views;
    t->views = block;
    return block->bytes;
}

static void finish_copies(test_context *t) {
    tern_event *event;
    OK(tern_event_create(tern_stream_device(t->stream), &event));
    OK(tern_event_record(t->stream, event));
    OK(tern_event_wait(event));
    tern_event_destroy(event);
}

char *read_buffer(test_context *t, tern_buffer *buffer) {
    char *bytes = test_allocate(t, tern_buffer_size(buffer));
    OK(tern_download(t->stream, bytes, buffer, 0, tern_buffer_size(buffer)));
    finish_copies(t);
    return bytes;
}

void write_buffer(test_context *t, tern_buffer *buffer, const char *bytes) {
    OK(tern_upload(t->stream, buffer, 0, bytes, tern_buffer_size(buffer)));
    finish_copies(t);
}

tern_buffer *test_buffer(test_context *t, size_t size) {
    test_memory *m = test_allocate(t, sizeof *m);
    OK(tern_buffer_create(tern_stream_device(t->stream), size, &m->buffer));
    m->next = t->memory;
    t->memory = m;
    return m->buffer;
}

tern_buffer *poisoned_buffer(test_context *t, size_t size) {
    tern_buffer *buffer = test_buffer(t, size);
    if (!t->is_dry) write_buffer(t, buffer, memset(test_allocate(t, size), 0xff, size));
    return buffer;
}
