/* A device that runs out of memory. */
#include "tests/faults/stage.h"

enum { CAPACITY = 1 << 30 };

static test_context begin_on_a_small_device(void) {
    tern_device *opened;
    tern_stream *stream;
    stage_mock(mock_chips);
    mock.capacity = CAPACITY;
    OK(stage_open(&opened));
    OK(tern_stream_create(opened, &stream));
    tern_device_close(opened);
    test_context t = test_begin(stream);
    t.is_dry = true;
    return t;
}

static void end(test_context *t) {
    tern_stream_destroy(t->stream);
    test_end(t);
    assert_int_equal(mock.bytes, 0);
}

static tern_buffer *take_all_but(test_context *t, uint64_t bytes) {
    tern_buffer *hog;
    OK(tern_buffer_create(tern_stream_device(t->stream), CAPACITY - mock.bytes - bytes, &hog));
    return hog;
}

MOCK_TEST(op_that_finds_no_scratch_works_once_there_is_just_enough) {
    test_context t = begin_on_a_small_device();
    tern_rope_args forward = small_rope(&t);
    tern_rope_backward_args args = small_rope_backward(&t, &forward);
    tern_buffer *hog = take_all_but(&t, 0);
    FAILS(tern_rope_backward(t.stream, &args), TERN_ERROR_OUT_OF_MEMORY, "no room for");
    assert_int_equal(mock.steps, 0);
    tern_buffer_destroy(hog);
    hog = take_all_but(&t, tern_stream_scratch_needed(t.stream));
    OK(tern_rope_backward(t.stream, &args));
    assert_true(mock.steps > 0);
    tern_buffer_destroy(hog);
    end(&t);
}

MOCK_TEST(allocation_waits_for_a_destroyed_buffer_only_if_it_needs_the_room) {
    test_context t = begin_on_a_small_device();
    tern_buffer *busy = take_all_but(&t, 1000), *small, *large;
    OK(tern_upload(t.stream, busy, 0, "bytes", 5));
    tern_buffer_destroy(busy);
    OK(tern_buffer_create(tern_stream_device(t.stream), 1000, &small));
    assert_int_equal(mock.waits, 0);
    OK(tern_buffer_create(tern_stream_device(t.stream), 1000, &large));
    assert_int_equal(mock.waits, 1);
    assert_int_equal(mock.bytes, 2000);
    tern_buffer_destroy(small);
    tern_buffer_destroy(large);
    end(&t);
}
