/* Faults in start-up and in each call of the runtime. */
#include "api/runtime/stream.h"
#include "kernels/common/faults.h"
#include "tests/faults/sweep.h"

#include <ftw.h>

static void start_up(world *w) {
    STEP(stage_open(&w->other_device));
    STEP(tern_stream_create(w->other_device, &w->other_stream));
    DESTROY(tern_device_close, w->other_device);
    DESTROY(tern_stream_destroy, w->other_stream);
}

/* Buffers are destroyed while they are in use, and later calls have to free them. */
static void buffers_and_copies(world *w) {
    static char host[64];
    tern_stream *stream = w->test.stream;
    tern_buffer **b = w->buffers;
    STEP(tern_buffer_create(w->device, sizeof host, &b[0]));
    STEP(tern_buffer_create_pinned(w->device, sizeof host, &b[1]));
    STEP(tern_upload(stream, b[0], 0, host, sizeof host));
    STEP(tern_buffer_copy(stream, b[1], 0, b[0], 0, sizeof host));
    DESTROY(tern_buffer_destroy, b[0]);
    tern_tensor tensor;
    STEP(tern_tensor_create(w->device, TERN_F32, SHAPE(4, 4), &tensor));
    b[2] = tensor.buffer;
    STEP(tern_download(stream, host, b[2], 0, sizeof host));
    DESTROY(tern_buffer_destroy, b[2]);
    bool idle;
    STEP(tern_stream_poll(stream, &idle));
    STEP(tern_stream_wait(stream));
    OK(tern_stream_poll(stream, &idle));
    assert_true(idle);
}

static void events(world *w) {
    tern_event **e = w->events;
    bool done;
    double seconds = -1;
    STEP(tern_stream_create(w->device, &w->other_stream));
    for (int i = 0; i < 2; i++) STEP(tern_event_create(w->device, &e[i]));
    STEP(tern_event_record(w->test.stream, e[0]));
    STEP(tern_stream_wait_event(w->other_stream, e[0]));
    STEP(tern_event_record(w->other_stream, e[1]));
    STEP(tern_event_poll(e[0], &done));
    STEP(tern_event_wait(e[0]));
    OK(tern_event_poll(e[0], &done));
    STEP(tern_event_elapsed(e[0], e[1], &seconds));
    assert_true(done && seconds > -1);
}

static void wrapping(world *w) {
    tern_buffer **b = w->buffers;
    OK(tern_buffer_create(w->device, 256, &b[0]));
    STEP(tern_buffer_wrap(w->device, tern_buffer_native(b[0]), 256, &b[1]));
    STEP(tern_stream_wrap(w->device, tern_stream_native(w->test.stream), &w->other_stream));
    STEP(tern_stream_set_scratch(w->other_stream, b[1]));
    STEP(tern_upload(w->other_stream, b[1], 0, "bytes", 5));
    DESTROY(tern_buffer_destroy, b[1]);
    STEP(tern_stream_wait(w->other_stream));
}

/* A failed import leaves the tensor with the caller, who would otherwise delete it twice. */
static void dlpack(world *w) {
    for (int64_t rows = 0; rows < 2; rows++) {
        tern_tensor *exported = blank(&w->test, TERN_F32, SHAPE(rows, 3)), imported;
        STEP(tern_tensor_to_dlpack(exported, &w->managed));
        STEP(tern_tensor_from_dlpack(w->device, w->managed, &imported));
        w->managed = NULL, w->buffers[rows] = imported.buffer;
    }
    STEP(tern_upload(w->test.stream, w->buffers[1], 0, "bytes", 5));
}

static void graphs(world *w) {
    tern_stream *stream = w->test.stream;
    tern_graph **g = w->graphs;
    tern_rope_args args = small_rope(&w->test);
    OK(tern_buffer_create(w->device, 8, w->buffers));
    RECORD(stream, &g[0], STEP(tern_rope(stream, &args));
           STEP(tern_upload(stream, *w->buffers, 0, "bytes", 5)));
    /* Enough steps that the recording has to grow in the middle of a call. */
    RECORD(stream, &g[1], STEP(tern_upload(stream, *w->buffers, 0, "bytes", 5));
           for (int i = 0; i < 2; i++) STEP(tern_graph_launch(stream, g[0])));
    assert_int_equal(tern_graph_length(g[1]), 5);
    STEP(tern_graph_launch(stream, g[1]));
    DESTROY(tern_graph_destroy, g[1]);
    for (size_t i = 0; i < 2; i++) STEP(tern_graph_launch_step(stream, g[0], i));
    STEP(tern_stream_wait(stream));
    if (!stage.chip) expect_small_rope(&w->test, &args);
}

static void create_kernel(world *w, const tern_kernel_tiles *tiles) {
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.entry = "test", options.tiles = tiles;
    options.source = tiles ? "#include \"tile.h\"\nTK_KERNEL test(TK_INPUT_PARAMETER(x)) {}"
                           : "TK_KERNEL test(TK_GLOBAL float *x) {}";
    STEP(tern_kernel_create(w->device, &options, &w->kernel));
}

static void user_kernel(world *w) {
    create_kernel(w, NULL);
    STEP(tern_kernel_launch(w->test.stream, w->kernel, 1, &(tern_argument){0}, 1));
}

/* The input's odd width has it copied into scratch first. */
static void user_kernel_with_tiles(world *w) {
    const tern_tile_shape tile = {64, 32};
    tern_kernel_tiles tiles = TERN_KERNEL_TILES_INIT;
    tiles.slot = &tile, tiles.slot_count = 1;
    create_kernel(w, &tiles);
    tern_argument input = {.tensor = blank(&w->test, TERN_BF16, SHAPE(64, 33)), .tile = tile};
    STEP(tern_kernel_launch(w->test.stream, w->kernel, 1, &input, 1));
}

/* Two kinds, in the flags of the stream and of a graph. Neither may be lost while the other's
 * flags can't be read. */
static void bad_data(world *w) {
    tern_stream *stream = w->test.stream;
    tern_rope_args args = small_rope(&w->test);
    OK(tern_rope(stream, &args));
    OK(tern_graph_begin(stream));
    OK(tern_rope(stream, &args));
    OK(tern_graph_end(stream, w->graphs));
    OK(tern_graph_launch(stream, *w->graphs));
    for (int i = 0; i < 2; i++) {
        uint32_t *flags = mock_contents(tern_buffer_native(stream->watched.flags[i]));
        flags[i ? TK_FAULT_LABEL : TK_FAULT_ROPE_POSITION] = 1;
    }
    bool idle;
    STEP(tern_stream_poll(stream, &idle));
    while (!TRIED(tern_stream_wait(stream), TERN_ERROR_DEVICE_DATA)) continue;
    assert_true(strstr(tern_last_error(), "labels") && strstr(tern_last_error(), "position"));
    STEP(tern_stream_wait(stream));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *at) {
    (void)status, (void)kind;
    return at->level ? remove(path) : 0;
}

/* One device writes an entry, and the next reads it. */
static void disk_cache(world *w) {
    nftw(stage.options.cache_dir, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    user_kernel(w);
    DESTROY(tern_kernel_destroy, w->kernel);
    STEP(stage_open(&w->other_device));
    tern_device *writer = w->device;
    w->device = w->other_device, w->other_device = writer;
    create_kernel(w, NULL);
}

MOCK_TEST(start_up_survives_every_fault) { sweep_every_mock(start_up); }
MOCK_TEST(buffers_and_copies_survive_every_fault) { sweep_every_mock(buffers_and_copies); }
MOCK_TEST(events_survive_every_fault) { sweep_every_mock(events); }
MOCK_TEST(wrapping_survives_every_fault) { sweep_every_mock(wrapping); }
MOCK_TEST(dlpack_survives_every_fault) { sweep_every_mock(dlpack); }
MOCK_TEST(graphs_survive_every_fault) { sweep_every_mock(graphs); }
MOCK_TEST(report_of_bad_data_survives_every_fault) { sweep_every_mock(bad_data); }

MOCK_TEST(user_kernels_survive_every_fault) {
    sweep_every_mock(user_kernel);
    sweep_every_mock(user_kernel_with_tiles);
}

MOCK_TEST(disk_cache_survives_every_fault) {
    char folder[] = P_tmpdir "/tern-faults-XXXXXX";
    assert_non_null(mkdtemp(folder));
    stage_mock(mock_chips);
    stage.options.cache_dir = folder, stage.options.cache_limit = "1M";
    sweep(disk_cache);
    nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    assert_int_equal(remove(folder), 0);
}

/* The backend's own allocations fail too. */
REAL_TEST(runtime_calls_survive_every_fault) {
    stage_real_device();
    sweep(start_up);
    sweep(buffers_and_copies);
    sweep(events);
    sweep(wrapping);
    sweep(dlpack);
    sweep(graphs);
}

/* Several launches, scratch and flags. */
static void right_results(world *w) {
    test_context *t = &w->test;
    tern_rope_args forward = small_rope(t);
    tern_rope_backward_args direct = small_rope_backward(t, &forward),
                            recorded = small_rope_backward(t, &forward);
    STEP(tern_rope_backward(t->stream, &direct));
    RECORD(t->stream, w->graphs, STEP(tern_rope_backward(t->stream, &recorded)));
    STEP(tern_graph_launch(t->stream, *w->graphs));
    STEP(tern_stream_wait(t->stream));
    expect_small_rope_backward(t, &direct);
    expect_small_rope_backward(t, &recorded);
}

REAL_TEST(results_after_any_fault_are_right) {
    stage_real_device();
    sweep(right_results);
}
