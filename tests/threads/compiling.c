/* Kernels compile side by side. The mock's compiler is held up until they do, so a library that
 * took them in turn would never finish. */
#include "tests/threads/compiling.h"

#include "api/runtime/choice.h"
#include "tests/faults/mock.h"
#include "tests/faults/step.h"
#include "tests/suite/suite.h"

#include <sched.h>
#include <stdatomic.h>

enum { MOST_THREADS = 4 };

static const tern_backend *inner;
static atomic_int running, started;
static atomic_int awaited; /* none finishes until so many have started */
static atomic_bool is_crowded, refuses_rope;

static tern_result compile(void *native, const tern_chip *chip, const tern_setup *setup,
                           tern_source source, tern_binary *binary) {
    if (++running > MOST_THREADS) is_crowded = true;
    for (started++; started < awaited;) sched_yield();
    running--;
    if (refuses_rope && !strcmp(source.entry, "rope"))
        return tern_result_fail(TERN_RESULT_NOT_COMPILED, "rope is refused");
    return inner->compile(native, chip, setup, source, binary);
}

static tern_status open_with(const char *threads) {
    static tern_backend backend;
    backend = *(inner = mock_backend(mock_chips));
    backend.compile = compile;
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.cache_limit = "0", options.target = "", options.compile_threads = threads;
    started = 0;
    awaited = 0;
    refuses_rope = false;
    return tern_device_open_on(&backend, 0, &options, &device);
}

static test_context begin(void) {
    tern_stream *stream;
    OK(open_with("4"));
    OK(tern_stream_create(device, &stream));
    test_context t = test_begin(stream);
    t.is_dry = true;
    return t;
}

static void end(test_context *t) {
    tern_stream *stream = t->stream;
    test_end(t);
    tern_stream_destroy(stream);
    tern_device_close(device);
    assert_false(is_crowded);
}

void kernels_of_one_call_compile_at_once(void **state) {
    (void)state;
    test_context t = begin();
    tern_rope_args forward = small_rope(&t);
    tern_rope_backward_args backward = small_rope_backward(&t, &forward);
    awaited = 2;
    OK(tern_rope_backward(t.stream, &backward));
    end(&t);
}

void preparing_waits_for_no_kernel_until_it_ends(void **state) {
    (void)state;
    test_context t = begin();
    awaited = INT32_MAX;
    OK(tern_stream_set_preparing(t.stream, true));
    for (int layer = 0; layer < 2; layer++) enqueue_step(t.stream, 8);
    while (started < MOST_THREADS - 1) sched_yield();
    awaited = MOST_THREADS;
    mock.counts_duplicates = true;
    OK(tern_stream_set_preparing(t.stream, false));
    assert_int_equal(mock.duplicates, 0);

    int compiled = started;
    assert_true(compiled > 10);
    enqueue_step(t.stream, 8);
    assert_int_equal(started, compiled);
    end(&t);
}

void failure_to_compile_goes_to_the_stream_that_asked(void **state) {
    (void)state;
    test_context t = begin();
    tern_rope_args rope = small_rope(&t);
    tern_fill_args fill = {sizeof fill, rope.q_out, 0};
    tern_stream *others[2];
    refuses_rope = true;
    for (int i = 0; i < 2; i++) {
        OK(tern_stream_create(device, &others[i]));
        OK(tern_stream_set_preparing(others[i], true));
        OK(tern_rope(others[i], &rope));
    }
    OK(tern_stream_set_preparing(t.stream, true));
    OK(tern_fill(t.stream, &fill));
    OK(tern_stream_set_preparing(t.stream, false));
    for (int i = 0; i < 2; i++)
        FAILS(tern_stream_set_preparing(others[i], false), TERN_ERROR_COMPILE, "rope is refused");
    FAILS(tern_rope(others[0], &rope), TERN_ERROR_COMPILE, "tern_rope: rope is refused");

    refuses_rope = false;
    uint64_t steps = mock.steps;
    OK(tern_rope(others[0], &rope));
    assert_int_equal(mock.steps, steps + 1);
    for (int i = 0; i < 2; i++) tern_stream_destroy(others[i]);
    end(&t);
}

void stream_destroyed_while_preparing_leaves_its_kernels(void **state) {
    (void)state;
    test_context t = begin();
    tern_stream *brief;
    OK(tern_stream_create(device, &brief));
    OK(tern_stream_set_preparing(brief, true));
    enqueue_step(brief, 8);
    tern_stream_destroy(brief);
    int compiled = started;
    enqueue_step(t.stream, 8);
    assert_int_equal(started, compiled);
    end(&t);
}

void number_of_threads_is_checked(void **state) {
    (void)state;
    const char *const bad[] = {"0", "-1", "2.5", "many"}, *const good[] = {"", " 1 ",
                                                                           "999999999999"};
    for (int i = 0; i < COUNT(bad); i++) REFUSED(open_with(bad[i]), "TERN_COMPILE_THREADS");
    for (int i = 0; i < COUNT(good); i++) {
        OK(open_with(good[i]));
        tern_device_close(device);
    }
}
