#include "tests/faults/mock.h"

#include "api/runtime/hash.h"
#include "tests/chips.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

const mock_chip mock_chips[] = {{&h100, "cuda", true},
                                {&a100, "opencl", false},
                                {&mi300x, "hip", true},
                                {&small_gpu, "opencl", false},
                                {&some_cpu, "opencl", false}};

enum { MOST_OBJECTS = 1 << 13, MOST_STREAMS = 24, SMALL_BYTES = 1024 };
/* A handle holds its object's number, above room for any offset. The tag tells it from a value. */
enum { OFFSET_BITS = 40, TAG = 0x7e0000 };

typedef enum { DEAD, DEVICE, MEMORY, STREAM, EVENT, KERNEL, GRAPH } object_kind;

typedef struct {
    object_kind kind;
    uint64_t last_use[MOST_STREAMS]; /* a position in each lane */
    uint64_t size;                   /* of memory */
    char *contents;
    int lane;             /* of a stream */
    bool is_captured;     /* a stream that adds to its own steps and work */
    uint64_t steps, work; /* of a kernel, a graph or a capture */
} object;

/* A stream's progress. It outlasts the stream, as the positions in other objects do. */
typedef struct {
    bool is_taken;
    uint64_t enqueued, finished;
} lane;

mock_state mock;
static const mock_chip *posed;
static object objects[MOST_OBJECTS];
static lane lanes[MOST_STREAMS];

/* Not a mutex, which ThreadSanitizer would take as ordering the library's own accesses. */
static atomic_flag is_locked = ATOMIC_FLAG_INIT;

static bool lock(void) {
    while (atomic_flag_test_and_set(&is_locked)) sched_yield();
    return true;
}
static void unlock(const bool *held) { atomic_flag_clear(&is_locked); }
#define LOCKED __attribute__((cleanup(unlock), unused)) const bool held = lock()

static void insist(bool condition, const char *complaint) {
    if (!condition) fprintf(stderr, "the mock backend: %s\n", complaint), abort();
}

static uintptr_t number_of(const void *handle) { return ((uintptr_t)handle >> OFFSET_BITS) - TAG; }

static object *find(const void *handle, object_kind kind) {
    insist(number_of(handle) < MOST_OBJECTS && objects[number_of(handle)].kind == kind,
           "a handle is dead, or of the wrong kind");
    return &objects[number_of(handle)];
}

/* Numbers go round, so that a stale handle stays dead for long. */
static tern_result create(object made, void **handle) {
    static uintptr_t next;
    for (int tries = 0; objects[next = (next + 1) % MOST_OBJECTS].kind; tries++)
        insist(tries < MOST_OBJECTS, "too many objects are alive");
    objects[next] = made;
    *handle = (void *)((TAG + next) << OFFSET_BITS);
    return TERN_RESULT_OK;
}

static bool is_in_flight(const object *o) {
    for (int i = 0; i < MOST_STREAMS; i++)
        if (o->last_use[i] > lanes[i].finished) return true;
    return false;
}

static void destroy(void *handle, object_kind kind) {
    object *o = find(handle, kind);
    insist(kind == EVENT || !is_in_flight(o), "an object was freed before its last use");
    o->kind = DEAD;
}

static lane *lane_of(void *stream) { return &lanes[find(stream, STREAM)->lane]; }

/* For the step that is about to be enqueued. */
static object *use(void *stream, const void *handle, object_kind kind) {
    const object *s = find(stream, STREAM);
    object *o = find(handle, kind);
    if (!s->is_captured) o->last_use[s->lane] = lanes[s->lane].enqueued + 1;
    return o;
}

static tern_result enqueue(void *stream, uint64_t steps, uint64_t work) {
    object *s = find(stream, STREAM);
    if (s->is_captured) return s->steps += steps, s->work += work, TERN_RESULT_OK;
    mock.steps += steps, mock.work += work;
    lane *l = &lanes[s->lane];
    if (++l->enqueued - l->finished > mock.lag) l->finished = l->enqueued - mock.lag;
    return TERN_RESULT_OK;
}

static tern_result start(const tern_setup *setup, int *count) { return *count = 1, TERN_RESULT_OK; }

static tern_result describe(int index, tern_chip *chip) {
    *chip = *posed->described;
    chip->memory = chip->largest_buffer = mock.capacity;
    return TERN_RESULT_OK;
}

static tern_result open_device(int index, void **device) {
    LOCKED;
    return create((object){.kind = DEVICE}, device);
}

static void close_device(void *device) {
    LOCKED;
    destroy(device, DEVICE);
}

static tern_result allocate(void *device, size_t size, bool pinned, tern_memory *memory) {
    LOCKED;
    object made = {.kind = MEMORY, .size = pinned ? 0 : size};
    if (made.size > mock.capacity - mock.bytes)
        return tern_result_fail(TERN_RESULT_NO_MEMORY, "the device is full");
    if (pinned || size <= SMALL_BYTES) {
        if (!(made.contents = malloc(size))) return tern_result_no_host_memory();
        memset(made.contents, 0xff, size);
    }
    mock.bytes += made.size;
    memory->host = pinned ? made.contents : NULL;
    return create(made, &memory->handle);
}

static void release(void *device, tern_memory memory) {
    LOCKED;
    const object *o = find(memory.handle, MEMORY);
    mock.bytes -= o->size;
    free(o->contents);
    destroy(memory.handle, MEMORY);
}

void *mock_contents(void *handle) { return find(handle, MEMORY)->contents; }

static tern_result adopt(void *device, void *handle, size_t size) { return TERN_RESULT_OK; }

static void disown(void *handle) {
    LOCKED;
    find(handle, MEMORY);
}

static tern_result stream_create(void *device, void **stream) {
    LOCKED;
    int vacant = 0;
    while (lanes[vacant].is_taken) insist(++vacant < MOST_STREAMS, "too many streams are alive");
    lanes[vacant].is_taken = true;
    return create((object){.kind = STREAM, .lane = vacant}, stream);
}

static tern_result stream_adopt(void *device, void *native, void **stream) {
    return *stream = native, TERN_RESULT_OK;
}

/* As in real drivers, its work still finishes. */
static void stream_destroy(void *device, void *stream, bool adopted) {
    LOCKED;
    lane *l = lane_of(stream);
    if (adopted) return;
    l->is_taken = false, l->finished = l->enqueued;
    destroy(stream, STREAM);
}

static void *stream_native(void *stream) { return stream; }

static tern_result stream_wait(void *device, void *stream) {
    LOCKED;
    lane_of(stream)->finished = lane_of(stream)->enqueued;
    mock.waits++;
    return TERN_RESULT_OK;
}

static tern_result stream_poll(void *device, void *stream, bool *idle) {
    LOCKED;
    *idle = lane_of(stream)->finished == lane_of(stream)->enqueued;
    return TERN_RESULT_OK;
}

static bool stream_is_captured(void *device, void *stream) {
    LOCKED;
    return find(stream, STREAM)->is_captured;
}

static tern_result event_create(void *device, void **event) {
    LOCKED;
    return create((object){.kind = EVENT}, event);
}

static void event_destroy(void *device, void *event) {
    LOCKED;
    destroy(event, EVENT);
}

static tern_result event_record(void *device, void *event, void *stream) {
    LOCKED;
    *find(event, EVENT) = (object){.kind = EVENT};
    use(stream, event, EVENT);
    return enqueue(stream, 0, 1);
}

static tern_result event_precede(void *device, void *event, void *stream) {
    LOCKED;
    find(event, EVENT);
    return enqueue(stream, 0, 1 << 16);
}

static tern_result event_wait(void *device, void *event) {
    LOCKED;
    const object *e = find(event, EVENT);
    for (int i = 0; i < MOST_STREAMS; i++)
        if (lanes[i].finished < e->last_use[i]) lanes[i].finished = e->last_use[i];
    return TERN_RESULT_OK;
}

static tern_result event_poll(void *device, void *event, bool *done) {
    LOCKED;
    *done = !is_in_flight(find(event, EVENT));
    return TERN_RESULT_OK;
}

static tern_result event_elapsed(void *device, void *first, void *last, double *seconds) {
    LOCKED;
    insist(!is_in_flight(find(first, EVENT)) && !is_in_flight(find(last, EVENT)),
           "an event was timed before it was done");
    return *seconds = 1, TERN_RESULT_OK;
}

/* The binary is the source's hash. */
static tern_result compile(void *device, const tern_chip *chip, const tern_setup *setup,
                           tern_source source, tern_binary *binary) {
    uint64_t *hash = malloc(sizeof *hash);
    if (!hash) return tern_result_no_host_memory();
    *hash = tern_hash_bytes((tern_hash){0}, source.text, strlen(source.text)).low;
    *binary = (tern_binary){hash, sizeof *hash, strdup("a log"), "the mock"};
    return TERN_RESULT_OK;
}

static tern_result load(void *device, const tern_binary *binary, const char *entry,
                        int shared_bytes, void **kernel) {
    LOCKED;
    const object made = {.kind = KERNEL, .work = *(const uint64_t *)binary->code};
    if (mock.counts_duplicates)
        for (const object *o = objects; o < objects + MOST_OBJECTS; o++)
            mock.duplicates += o->kind == KERNEL && o->work == made.work;
    return create(made, kernel);
}

static void unload(void *device, void *kernel) {
    LOCKED;
    destroy(kernel, KERNEL);
}

/* A map starts with its memory's handle, so that one rule finds all that a launch uses. */
static tern_result encode_map(void *device, void *handle, const tern_map_request *request,
                              tern_tensor_map *map) {
    memcpy(map, &handle, sizeof handle);
    return TERN_RESULT_OK;
}

static tern_result launch(void *device, void *stream, tern_invocation *d) {
    LOCKED;
    for (int i = 0; i < d->count; i++) {
        void *handle = NULL;
        if (d->sizes[i] == sizeof handle || d->sizes[i] == sizeof(tern_tensor_map))
            memcpy(&handle, d->values[i], sizeof handle);
        if (number_of(handle) < MOST_OBJECTS) use(stream, handle, MEMORY);
    }
    return enqueue(stream, 1, use(stream, d->kernel, KERNEL)->work + (uint64_t)d->groups);
}

static tern_result copy(void *device, void *stream, tern_place to, tern_place from, size_t size) {
    LOCKED;
    if (to.handle) use(stream, to.handle, MEMORY);
    if (from.handle) use(stream, from.handle, MEMORY);
    return enqueue(stream, 1, size);
}

static void *address_of(tern_place place) {
    if (!place.handle) return place.host;
    const object *o = find(place.handle, MEMORY);
    insist(o->contents && !is_in_flight(o), "a blocking copy met memory that is large or in use");
    return o->contents + place.offset;
}

static tern_result copy_now(void *device, tern_place to, tern_place from, size_t size) {
    LOCKED;
    memcpy(address_of(to), address_of(from), size);
    return TERN_RESULT_OK;
}

static tern_result capture_begin(void *device, void *stream) {
    LOCKED;
    object *s = find(stream, STREAM);
    s->is_captured = true, s->steps = s->work = 0;
    return TERN_RESULT_OK;
}

static tern_result capture_end(void *device, void *stream, void **graph) {
    LOCKED;
    object *s = find(stream, STREAM);
    s->is_captured = false;
    return create((object){.kind = GRAPH, .steps = s->steps, .work = s->work}, graph);
}

static tern_result graph_launch(void *device, void *graph, void *stream) {
    LOCKED;
    const object *g = use(stream, graph, GRAPH);
    return enqueue(stream, g->steps, g->work);
}

static void graph_destroy(void *device, void *graph) {
    LOCKED;
    destroy(graph, GRAPH);
}

const tern_backend *mock_backend(const mock_chip *chip) {
    static tern_device_calls calls;
    static tern_backend backend;
    calls = (tern_device_calls){
        .close = close_device,
        .allocate = allocate,
        .release = release,
        .stream_create = stream_create,
        .stream_adopt = stream_adopt,
        .stream_destroy = stream_destroy,
        .stream_native = stream_native,
        .stream_wait = stream_wait,
        .stream_poll = stream_poll,
        .stream_is_captured = stream_is_captured,
        .event_create = event_create,
        .event_destroy = event_destroy,
        .event_record = event_record,
        .event_precede = event_precede,
        .event_wait = event_wait,
        .event_poll = event_poll,
        .event_elapsed = event_elapsed,
        .load = load,
        .unload = unload,
        .launch = launch,
        .copy = copy,
        .encode_map = chip->described->has_tensor_maps ? encode_map : NULL,
        .copy_now = chip->has_pointers ? NULL : copy_now,
    };
    if (chip->has_pointers) {
        calls.capture_begin = capture_begin, calls.capture_end = capture_end;
        calls.graph_launch = graph_launch, calls.graph_destroy = graph_destroy;
    }
    backend = (tern_backend){.name = chip->dialect,
                             .has_pointers = chip->has_pointers,
                             .start = start,
                             .describe = describe,
                             .open = open_device,
                             .adopt = adopt,
                             .disown = chip->has_pointers ? NULL : disown,
                             .compile = compile,
                             .calls = &calls};
    posed = chip;
    mock = (mock_state){.capacity = UINT64_C(80) << 30};
    return &backend;
}
