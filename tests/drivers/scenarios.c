#include "backends/report.h"
#include "tests/drivers/drivers.h"

#include <stddef.h>
#include <tern/interop.h>

typedef struct {
    float out[4], q[4], cos[2], sin[2];
    int32_t positions[2];
} operands;

static const operands given = {{0}, {1, 2, 3, 4}, {1, 0}, {0, 1}, {1, 0}};
static const float rotated[4] = {-2, 1, 3, 4};

struct workspace {
    tern_device *device, *own_device;
    tern_stream *stream, *other_stream;
    tern_buffer *buffer, *other_buffer, *pinned;
    tern_event *start, *end;
    tern_graph *graph;
    tern_kernel *kernel;
    float seen[4];
};

tern_status run_scenario(scenario *body, tern_device *device) {
    workspace r = {.device = device};
    tern_status status = body(&r);
    tern_kernel_destroy(r.kernel);
    tern_graph_destroy(r.graph);
    tern_event_destroy(r.start);
    tern_event_destroy(r.end);
    tern_buffer_destroy(r.pinned);
    tern_buffer_destroy(r.other_buffer);
    tern_stream_destroy(r.other_stream);
    tern_buffer_destroy(r.buffer);
    tern_stream_destroy(r.stream);
    tern_device_close(r.own_device);
    return status;
}

tern_device *open_device(const char *cache_limit) {
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.cache_limit = cache_limit;
    options.compile_threads = "1"; /* the taps count without locks */
    tern_device *device;
    OK(tern_device_open(&options, &device));
    return device;
}

static tern_status upload_operands(workspace *r) {
    TERN_TRY(tern_stream_create(r->device, &r->stream));
    TERN_TRY(tern_buffer_create(r->device, sizeof given, &r->buffer));
    return tern_upload(r->stream, r->buffer, 0, &given, sizeof given);
}

static tern_status expect_start(workspace *r, tern_stream *stream, tern_buffer *buffer,
                                const float *expected) {
    TERN_TRY(tern_download(stream, r->seen, buffer, 0, sizeof r->seen));
    TERN_TRY(tern_stream_wait(stream));
    for (int i = 0; i < COUNT(r->seen); i++) EXPECT(r->seen[i] == expected[i]);
    return TERN_OK;
}

/* The fake CUDA runs no kernels. */
static tern_status expect_rotated(workspace *r) {
    return expect_start(r, r->stream, r->buffer, backend_is("cuda") ? given.out : rotated);
}

tern_status open_a_device(workspace *r) {
    tern_device_info info = TERN_DEVICE_INFO_INIT;
    TERN_TRY(tern_device_open(NULL, &r->own_device));
    OK(tern_device_describe(r->own_device, &info));
    EXPECT(*info.name && *info.driver && info.memory && info.largest_buffer && info.units &&
           info.max_threads && info.shared_bytes);
    return TERN_OK;
}

tern_status transfer(workspace *r) {
    TERN_TRY(upload_operands(r));
    TERN_TRY(tern_buffer_create_pinned(r->device, sizeof given.q, &r->pinned));
    TERN_TRY(tern_buffer_create(r->device, sizeof given, &r->other_buffer));
    TERN_TRY(tern_buffer_copy(r->stream, r->other_buffer, 0, r->buffer, 0, sizeof given));
    TERN_TRY(tern_buffer_copy(r->stream, r->pinned, 0, r->other_buffer, offsetof(operands, q),
                              sizeof given.q));
    TERN_TRY(tern_buffer_copy(r->stream, r->buffer, 0, r->pinned, 0, sizeof given.q));
    TERN_TRY(tern_stream_poll(r->stream, &(bool){false}));
    return expect_start(r, r->stream, r->buffer, given.q);
}

tern_status order_by_events(workspace *r) {
    bool is_done = false;
    double seconds = -1;
    TERN_TRY(upload_operands(r));
    TERN_TRY(tern_stream_create(r->device, &r->other_stream));
    TERN_TRY(tern_event_create(r->device, &r->start));
    TERN_TRY(tern_event_create(r->device, &r->end));
    TERN_TRY(tern_event_record(r->stream, r->start));
    TERN_TRY(tern_event_record(r->stream, r->end));
    TERN_TRY(tern_upload(r->stream, r->buffer, 0, rotated, sizeof rotated));
    TERN_TRY(tern_event_record(r->stream, r->end));
    TERN_TRY(tern_stream_wait_event(r->other_stream, r->end));
    TERN_TRY(expect_start(r, r->other_stream, r->buffer, rotated));
    TERN_TRY(tern_event_elapsed(r->start, r->end, &seconds));
    TERN_TRY(tern_event_poll(r->end, &is_done));
    EXPECT(is_done && seconds >= 0 && seconds < 60);
    return TERN_OK;
}

static tern_tensor view(tern_buffer *buffer, size_t offset, tern_dtype dtype, int rank,
                        const int64_t *shape) {
    tern_tensor tensor;
    OK(tern_tensor_dense(buffer, offset, dtype, rank, shape, &tensor));
    return tensor;
}

/* Positions can be out of range, so the stream makes and reads its flags for bad data too. */
static tern_status enqueue_rope(const workspace *r) {
    static const int64_t heads[] = {1, 1, 2, 2}, table[] = {2, 1};
    const tern_tensor out = view(r->buffer, 0, TERN_F32, 4, heads),
                      q = view(r->buffer, offsetof(operands, q), TERN_F32, 4, heads),
                      cos = view(r->buffer, offsetof(operands, cos), TERN_F32, 2, table),
                      sin = view(r->buffer, offsetof(operands, sin), TERN_F32, 2, table),
                      at = view(r->buffer, offsetof(operands, positions), TERN_I32, 1, table);
    tern_rope_args args = TERN_ROPE_ARGS_INIT;
    args.q = &q, args.q_out = &out, args.cos = &cos, args.sin = &sin, args.positions = &at;
    return tern_rope(r->stream, &args);
}

tern_status rotate(workspace *r) {
    TERN_TRY(upload_operands(r));
    TERN_TRY(enqueue_rope(r));
    return expect_rotated(r);
}

tern_status replay_a_graph(workspace *r) {
    TERN_TRY(upload_operands(r));
    TERN_TRY(tern_graph_begin(r->stream));
    TERN_TRY(enqueue_rope(r));
    TERN_TRY(tern_graph_end(r->stream, &r->graph));
    TERN_TRY(tern_graph_launch(r->stream, r->graph));
    return expect_rotated(r);
}

tern_status wrap_natives(workspace *r) {
    tern_device *device = r->device;
    TERN_TRY(upload_operands(r));
    if (backend_is("opencl")) {
        void *context, *id;
        OK(tern_device_native_opencl(device, &context, &id));
        TERN_TRY(tern_device_wrap_opencl(context, id, NULL, &r->own_device));
        device = r->own_device;
    }
    TERN_TRY(tern_stream_wrap(device, tern_stream_native(r->stream), &r->other_stream));
    TERN_TRY(
        tern_buffer_wrap(device, tern_buffer_native(r->buffer), sizeof given, &r->other_buffer));
    TERN_TRY(tern_stream_set_scratch(r->other_stream, r->other_buffer));
    TERN_TRY(tern_upload(r->other_stream, r->other_buffer, 0, rotated, sizeof rotated));
    return expect_start(r, r->other_stream, r->other_buffer, rotated);
}

/* For sm90's calls, which describe tensors to the copy engine and ask for shared memory. */
tern_status multiply(workspace *r) {
    enum { SIDE = 128, BYTES = SIDE * SIDE * 2 };
    static const int64_t square[] = {SIDE, SIDE};
    TERN_TRY(tern_stream_create(r->device, &r->stream));
    TERN_TRY(tern_buffer_create(r->device, 2 * BYTES, &r->buffer));
    const tern_tensor in = view(r->buffer, 0, TERN_BF16, 2, square),
                      out = view(r->buffer, BYTES, TERN_BF16, 2, square);
    tern_gemm_args args = TERN_GEMM_ARGS_INIT;
    args.a = args.b = &in, args.out = &out;
    return tern_gemm(r->stream, &args);
}

tern_status run_a_user_kernel(workspace *r) {
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.entry = "test", options.threads = COUNT(rotated);
    options.source = "TK_KERNEL test(TK_GLOBAL float *out) {\n"
                     "    int i = tk_thread();\n"
                     "    out[i] = i < 2 ? 3 * i - 2 : i + 1;\n"
                     "}";
    TERN_TRY(tern_kernel_create(r->device, &options, &r->kernel));
    TERN_TRY(upload_operands(r));
    TERN_TRY(tern_kernel_launch(r->stream, r->kernel, 1, &(tern_argument){.buffer = r->buffer}, 1));
    return expect_rotated(r);
}
