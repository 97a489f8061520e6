#include "tests/support/memory.h"

struct trial_view {
    struct trial_view *next;
    _Alignas(16) char bytes[];
};

trial trial_begin(tern_stream *stream) {
    return (trial){.stream = stream, .is_tiny = getenv("TERN_TEST_TINY") != NULL};
}

void trial_end(trial *t) {
    for (trial_memory *m = t->memory; m; m = m->next) tern_buffer_destroy(m->buffer);
    for (struct trial_view *v = t->views, *next; v; v = next) {
        next = v->next;
        free(v);
    }
    *t = trial_begin(t->stream);
}

void *trial_allocate(trial *t, size_t size) {
    struct trial_view *block = ref_allocate((int64_t)(sizeof *block + size), 1);
    block->next = t->views;
    t->views = block;
    return block->bytes;
}

static void finish_copies(trial *t) {
    tern_event *event;
    OK(tern_event_create(tern_stream_device(t->stream), &event));
    OK(tern_event_record(t->stream, event));
    OK(tern_event_wait(event));
    tern_event_destroy(event);
}

char *read_buffer(trial *t, tern_buffer *buffer) {
    char *bytes = trial_allocate(t, tern_buffer_size(buffer));
    OK(tern_download(t->stream, bytes, buffer, 0, tern_buffer_size(buffer)));
    finish_copies(t);
    return bytes;
}

void write_buffer(trial *t, tern_buffer *buffer, const char *bytes) {
    OK(tern_upload(t->stream, buffer, 0, bytes, tern_buffer_size(buffer)));
    finish_copies(t);
}

tern_buffer *trial_buffer(trial *t, size_t size) {
    trial_memory *m = trial_allocate(t, sizeof *m);
    OK(tern_buffer_create(tern_stream_device(t->stream), size, &m->buffer));
    m->next = t->memory;
    t->memory = m;
    return m->buffer;
}

tern_buffer *poisoned_buffer(trial *t, size_t size) {
    tern_buffer *buffer = trial_buffer(t, size);
    if (!t->is_dry) write_buffer(t, buffer, memset(trial_allocate(t, size), 0xff, size));
    return buffer;
}
