/* Buffers, copies, events, scratch and graphs. */
#include "tests/suite/suite.h"

/* The library's own allocations pass through here: see CMakeLists.txt. */
static _Thread_local int allocations;
/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size),
    *__real_realloc(void *old, size_t size);
void *__wrap_malloc(size_t size) { return allocations++, __real_malloc(size); }
void *__wrap_calloc(size_t count, size_t size) { return allocations++, __real_calloc(count, size); }
void *__wrap_realloc(void *old, size_t size) { return allocations++, __real_realloc(old, size); }
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

TEST(copies_go_through_pinned_memory_in_order) {
    tern_buffer *pinned, *a = plain(t, TERN_BOOL, 8, NULL)->buffer,
                         *b = plain(t, TERN_BOOL, 8, NULL)->buffer;
    OK(tern_buffer_create_pinned(device, 16, &pinned));
    char *host = tern_buffer_host(pinned);
    memcpy(host, "abcdefg.......", 15);
    OK(tern_upload(t->stream, a, 1, host, 7));
    OK(tern_buffer_copy(t->stream, b, 0, a, 3, 5));
    OK(tern_download(t->stream, host + 8, b, 0, 2));
    OK(tern_buffer_copy(t->stream, pinned, 11, b, 3, 2));
    OK(tern_stream_wait(t->stream));
    assert_string_equal(host, "abcdefg.cd.fg.");
    REFUSED(tern_tensor_dense(pinned, 0, TERN_F32, SHAPE(1), &(tern_tensor){0}), "pinned");
    REFUSED(tern_upload(t->stream, a, 2, host, 7), "leave the 8 bytes");
    REFUSED(tern_download(t->stream, host, a, SIZE_MAX, 2), "leave the 8 bytes");
    REFUSED(tern_buffer_copy(t->stream, a, 0, a, 3, 4), "overlap");
    OK(tern_upload(t->stream, a, 8, NULL, 0));
    tern_buffer_destroy(pinned);
}

TEST(too_large_a_buffer_is_out_of_memory_and_nothing_worse) {
    tern_buffer *buffer = NULL;
    FAILS(tern_buffer_create(device, device_info.largest_buffer + 1, &buffer),
          TERN_ERROR_OUT_OF_MEMORY, "largest buffer");
    OK(tern_buffer_create(device, 0, &buffer));
    assert_int_equal(tern_buffer_size(buffer), 0);
    tern_buffer_destroy(buffer);
}

TEST(buffer_destroyed_while_in_use_is_freed_later) {
    tern_rope_args args = small_rope(t);
    tern_tensor doomed, next;
    OK(tern_tensor_create(device, TERN_F32, 4, args.q->shape, &doomed));
    set_values(t, &doomed, values_of(t, args.q));
    args.q = &doomed;
    OK(tern_rope(t->stream, &args));
    tern_buffer_destroy(doomed.buffer);
    OK(tern_tensor_create(device, TERN_F32, SHAPE(4), &next));
    expect_small_rope(t, &args);
    tern_buffer_destroy(next.buffer);
}

TEST(event_orders_two_streams_and_times_them) {
    tern_stream *other;
    tern_event *start, *end;
    OK(tern_stream_create(device, &other));
    OK(tern_event_create(device, &start));
    OK(tern_event_create(device, &end));
    bool done = false;
    double seconds = -1;
    OK(tern_event_poll(end, &done));
    assert_true(done);
    REFUSED(tern_event_elapsed(start, end, &seconds), "never recorded");

    tern_rope_args args = small_rope(t);
    float first = 0;
    OK(tern_event_record(t->stream, start));
    OK(tern_rope(t->stream, &args));
    OK(tern_event_record(t->stream, end));
    OK(tern_stream_wait_event(other, end));
    OK(tern_download(other, &first, args.q_out->buffer, args.q_out->offset, sizeof first));
    OK(tern_stream_wait(other));
    assert_true(first == -2);
    for (done = false; !done;) OK(tern_event_poll(end, &done));
    OK(tern_event_elapsed(start, end, &seconds));
    assert_true(seconds >= 0 && seconds < 600);
    tern_event_destroy(start);
    tern_event_destroy(end);
    tern_stream_destroy(other);
}

TEST(poll_reports_bad_data_once) {
    tern_rope_args args = small_rope(t);
    set_values(t, args.positions, VALUES(0, 2));
    OK(tern_rope(t->stream, &args));
    bool idle = false;
    tern_status status = TERN_OK;
    while (!idle && !status) status = tern_stream_poll(t->stream, &idle);
    FAILS(status, TERN_ERROR_DEVICE_DATA, "tern_rope");
    OK(tern_stream_poll(t->stream, &idle));
    OK(tern_stream_wait(t->stream));
}

TEST(preparing_sizes_scratch_and_launches_nothing) {
    tern_rope_args forward = small_rope(t);
    tern_rope_backward_args args = small_rope_backward(t, &forward);
    OK(tern_stream_set_preparing(t->stream, true));
    OK(tern_rope_backward(t->stream, &args));
    OK(tern_stream_set_preparing(t->stream, false));
    assert_true(tern_stream_scratch_needed(t->stream) > 0);
    expect_constant(t, args.dcos, NAN, 0);

    int before = allocations;
    OK(tern_rope_backward(t->stream, &args));
    assert_int_equal(allocations, before);
    expect_small_rope_backward(t, &args);
}

TEST(steady_loop_allocates_nothing) {
    tern_rope_args args = small_rope(t);
    int before = allocations;
    OK(tern_rope(t->stream, &args));
    assert_int_not_equal(allocations, before); /* or the count would prove nothing */
    before = allocations;
    for (int i = 0; i < 20; i++) OK(tern_rope(t->stream, &args));
    OK(tern_stream_wait(t->stream));
    assert_int_equal(allocations, before);
}

TEST(too_little_given_scratch_is_refused) {
    tern_rope_args forward = small_rope(t);
    tern_rope_backward_args args = small_rope_backward(t, &forward);
    OK(tern_stream_set_scratch(t->stream, plain(t, TERN_F32, 1, NULL)->buffer));
    REFUSED(tern_rope_backward(t->stream, &args), "the stream was given 4");
    expect_constant(t, args.dq, NAN, 0);
}

typedef struct {
    tern_buffer *buffer; /* NULL for no room */
    size_t asked;
    int lent, returned;
} lender;

static void *lend(void *context, size_t size) {
    lender *l = context;
    l->asked = size;
    l->lent += l->buffer != NULL;
    return tern_buffer_native(l->buffer);
}

static void take_back(void *context, void *memory) {
    lender *l = context;
    l->returned += memory == tern_buffer_native(l->buffer);
}

TEST(allocator_lends_scratch_for_the_length_of_a_call) {
    tern_rope_args forward = small_rope(t);
    tern_rope_backward_args args = small_rope_backward(t, &forward);
    lender l = {0};
    OK(tern_stream_set_scratch_allocator(t->stream, lend, take_back, &l));
    OK(tern_stream_set_preparing(t->stream, true));
    OK(tern_rope_backward(t->stream, &args));
    OK(tern_stream_set_preparing(t->stream, false));
    OK(tern_rope(t->stream, &forward)); /* which needs none */
    assert_int_equal(l.asked, 0);

    FAILS(tern_rope_backward(t->stream, &args), TERN_ERROR_OUT_OF_MEMORY, "the allocator has no");
    assert_int_equal(l.asked, tern_stream_scratch_needed(t->stream));
    expect_constant(t, args.dq, NAN, 0);

    OK(tern_buffer_create(device, l.asked, &l.buffer));
    int before = allocations;
    OK(tern_rope_backward(t->stream, &args));
    assert_int_equal(allocations, before);
    assert_true(l.lent == 1 && l.returned == 1);
    expect_small_rope_backward(t, &args);

    OK(tern_stream_set_scratch_allocator(t->stream, NULL, NULL, NULL));
    OK(tern_rope_backward(t->stream, &args));
    assert_int_equal(l.lent, 1);
    tern_buffer_destroy(l.buffer);
}

TEST(graph_replays_on_any_stream_with_new_data_and_its_own_scratch) {
    tern_rope_args forward = small_rope(t);
    tern_rope_backward_args backward = small_rope_backward(t, &forward);
    int32_t positions[2] = {1, 0};
    tern_graph *graph;
    OK(tern_graph_begin(t->stream));
    OK(tern_upload(t->stream, forward.positions->buffer, forward.positions->offset, positions,
                   sizeof positions));
    OK(tern_rope(t->stream, &forward));
    REFUSED(tern_rope(t->stream, NULL), "NULL");
    REFUSED(tern_stream_wait(t->stream), "recording");
    REFUSED(tern_graph_begin(t->stream), "recording");
    OK(tern_rope_backward(t->stream, &backward));
    OK(tern_graph_end(t->stream, &graph));
    REFUSED(tern_graph_end(t->stream, &graph), "isn't recording");
    assert_true(tern_graph_length(graph) > 3);
    assert_int_equal(tern_stream_scratch_needed(t->stream), 0);
    OK(tern_stream_set_preparing(t->stream, true));
    OK(tern_graph_launch(t->stream, graph));
    OK(tern_stream_set_preparing(t->stream, false));
    assert_true(tern_stream_scratch_needed(t->stream) >
                0); /* for a launch inside the caller's capture */
    expect_constant(t, forward.q_out, NAN, 0);

    OK(tern_graph_launch(t->stream, graph));
    expect_small_rope(t, &forward);
    expect_small_rope_backward(t, &backward);

    tern_stream *other;
    OK(tern_stream_create(device, &other));
    positions[0] = 0, positions[1] = 9;
    OK(tern_graph_launch(other, graph));
    tern_graph_destroy(graph);
    FAILS(tern_stream_wait(other), TERN_ERROR_DEVICE_DATA, "position");
    OK(tern_stream_wait(t->stream));
    expect_values(t, forward.q_out, VALUES(1, 2, NAN, NAN), 0);
    tern_stream_destroy(other);
}

TEST(graph_runs_step_by_step_and_names_its_steps) {
    tern_rope_args forward = small_rope(t);
    tern_rope_backward_args backward = small_rope_backward(t, &forward);
    int32_t positions[2] = {1, 0};
    tern_graph *graph, *other;
    OK(tern_graph_begin(t->stream));
    OK(tern_upload(t->stream, forward.positions->buffer, forward.positions->offset, positions,
                   sizeof positions));
    OK(tern_rope(t->stream, &forward));
    OK(tern_rope_backward(t->stream, &backward));
    OK(tern_graph_end(t->stream, &graph));
    size_t length = tern_graph_length(graph);
    assert_string_equal(tern_graph_step_name(graph, 0), "buffer copy");
    assert_string_equal(tern_graph_step_name(graph, 1), "rope");
    assert_null(tern_graph_step_name(graph, length));
    REFUSED(tern_graph_launch_step(t->stream, graph, length), "the graph has");
    OK(tern_graph_begin(t->stream));
    REFUSED(tern_graph_launch_step(t->stream, graph, 0), "recording");
    OK(tern_graph_end(t->stream, &other));

    OK(tern_graph_launch_step(t->stream, graph, 0));
    expect_constant(t, forward.q_out, NAN, 0);
    for (size_t i = 1; i < length; i++) OK(tern_graph_launch_step(t->stream, graph, i));
    expect_small_rope(t, &forward);
    expect_small_rope_backward(t, &backward);
    tern_graph_destroy(other);
    tern_graph_destroy(graph);
}

TEST(graph_keeps_its_buffers_and_nests) {
    tern_rope_args args = small_rope(t);
    test_context brief = test_begin(t->stream);
    args.q = small_rope(&brief).q;
    tern_graph *empty, *inner, *outer;
    OK(tern_graph_begin(t->stream));
    OK(tern_graph_end(t->stream, &empty));
    OK(tern_graph_launch(t->stream, empty));
    OK(tern_graph_begin(t->stream));
    OK(tern_rope(t->stream, &args));
    OK(tern_graph_end(t->stream, &inner));
    OK(tern_graph_begin(t->stream));
    OK(tern_graph_launch(t->stream, inner));
    OK(tern_graph_end(t->stream, &outer));
    test_end(&brief);
    tern_graph_destroy(empty);
    tern_graph_destroy(inner);
    OK(tern_stream_wait(t->stream));
    OK(tern_graph_launch(t->stream, outer));
    expect_small_rope(t, &args);
    tern_graph_destroy(outer);
}
