#include "tests/faults/flaky.h"

#include "tests/faults/fault.h"

/* Each call that can fail. A row has its name, its parameters, how it is passed on, and the count
 * that goes up if it succeeds. */
/* clang-format off */
#define BACKEND_CALLS(X) \
    X(start, (const tern_setup *s, int *count), (WITH_PATH(s), count), uncounted) \
    X(describe, (int index, tern_chip *chip), (index, chip), uncounted) \
    X(open, (int index, void **d), (index, d), alive.devices) \
    X(adopt, (void *d, void *handle, size_t size), (d, handle, size), \
      *(inner->disown ? &alive.adoptions : &uncounted)) \
    X(compile, (void *d, const tern_chip *c, const tern_setup *s, tern_source text, \
                tern_binary *b), (d, c, WITH_PATH(s), text, b), uncounted)
#define DEVICE_CALLS(X) \
    X(allocate, (void *d, size_t n, bool pinned, tern_memory *m), (d, n, pinned, m), alive.blocks) \
    X(stream_create, (void *d, void **s), (d, s), alive.streams) \
    X(stream_adopt, (void *d, void *native, void **s), (d, native, s), alive.streams) \
    X(stream_wait, (void *d, void *s), (d, s), uncounted) \
    X(stream_poll, (void *d, void *s, bool *idle), (d, s, idle), uncounted) \
    X(event_create, (void *d, void **e), (d, e), alive.events) \
    X(event_record, (void *d, void *e, void *s), (d, e, s), uncounted) \
    X(event_precede, (void *d, void *e, void *s), (d, e, s), uncounted) \
    X(event_wait, (void *d, void *e), (d, e), uncounted) \
    X(event_poll, (void *d, void *e, bool *done), (d, e, done), uncounted) \
    X(event_elapsed, (void *d, void *a, void *b, double *time), (d, a, b, time), uncounted) \
    X(load, (void *d, const tern_binary *b, const char *entry, int shared, void **k), \
      (d, b, entry, shared, k), alive.kernels) \
    X(launch, (void *d, void *s, tern_invocation *dispatch), (d, s, dispatch), uncounted) \
    X(copy, (void *d, void *s, tern_place to, tern_place from, size_t n), (d, s, to, from, n), \
      uncounted) \
    X(encode_map, (void *d, void *handle, const tern_map_request *r, tern_tensor_map *map), \
      (d, handle, r, map), uncounted) \
    X(copy_now, (void *d, tern_place to, tern_place from, size_t n), (d, to, from, n), uncounted) \
    X(capture_begin, (void *d, void *s), (d, s), uncounted) \
    X(capture_end, (void *d, void *s, void **g), (d, s, g), alive.graphs) \
    X(graph_launch, (void *d, void *g, void *s), (d, g, s), uncounted)
/* And those that bring a count down. */
#define ENDINGS(X) \
    X(close, (void *d), (d), alive.devices) \
    X(release, (void *d, tern_memory m), (d, m), alive.blocks) \
    X(stream_destroy, (void *d, void *s, bool adopted), (d, s, adopted), alive.streams) \
    X(event_destroy, (void *d, void *e), (d, e), alive.events) \
    X(unload, (void *d, void *k), (d, k), alive.kernels) \
    X(graph_destroy, (void *d, void *g), (d, g), alive.graphs)
/* clang-format on */

#define WITH_PATH(setup) (&(tern_setup){path, (setup)->log})

census alive;
static long uncounted;
static const tern_backend *inner;
static const char *path;

static tern_result strike(const char *call, bool *has_failed) {
    bool is_broken = fault_strikes(BROKEN_DRIVER, call);
    if (!is_broken && !fault_strikes(NO_DEVICE_MEMORY, call)) return TERN_RESULT_OK;
    *has_failed = true;
    return tern_result_fail(is_broken ? TERN_RESULT_FAILED : TERN_RESULT_NO_MEMORY,
                            "%s was made to fail", call);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define DEFINE(table, name, parameters, arguments, count) \
    static bool name##_has_failed;                        \
    static tern_result flaky_##name parameters {          \
        TERN_TRY(strike(#name, &name##_has_failed));      \
        TERN_TRY(table->name arguments);                  \
        return (count)++, TERN_RESULT_OK;                 \
    }
#define DEFINE_ENDING(name, parameters, arguments, count) \
    static void flaky_##name parameters { inner->calls->name arguments, (count)--; }
/* NOLINTEND(bugprone-macro-parentheses) */
#define DEFINE_BACKEND_CALL(...) DEFINE(inner, __VA_ARGS__)
#define DEFINE_DEVICE_CALL(...) DEFINE(inner->calls, __VA_ARGS__)
BACKEND_CALLS(DEFINE_BACKEND_CALL)
DEVICE_CALLS(DEFINE_DEVICE_CALL)
ENDINGS(DEFINE_ENDING)

static void flaky_disown(void *handle) { inner->disown(handle), alive.adoptions--; }

const tern_backend *flaky_around(const tern_backend *backend, const char *library_path) {
    static tern_backend outer;
    static tern_device_calls calls;
    inner = backend, path = library_path;
    outer = *backend, calls = *backend->calls, outer.calls = &calls;
#define REPLACE_IN_BACKEND(name, ...) outer.name = outer.name ? flaky_##name : NULL;
#define REPLACE_IN_CALLS(name, ...) calls.name = calls.name ? flaky_##name : NULL;
    BACKEND_CALLS(REPLACE_IN_BACKEND)
    REPLACE_IN_BACKEND(disown, )
    DEVICE_CALLS(REPLACE_IN_CALLS)
    ENDINGS(REPLACE_IN_CALLS)
    return &outer;
}

const char *flaky_call_never_failed(void) {
#define CHECK(name, ...) \
    if (!name##_has_failed) return #name;
    BACKEND_CALLS(CHECK)
    DEVICE_CALLS(CHECK)
    return NULL;
}
