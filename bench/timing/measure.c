#include "bench/timing/measure.h"

#include <time.h>

#include "bench/timing/statistics.h"

enum { WARM_UP_ROUNDS = 3, SLOW_ROUNDS = 3, FULL_FLUSH = 512 << 20, SMALL_FLUSH = 8 << 20 };
static const double slow_seconds = 0.2;

tern_status stopwatch_open(stopwatch *watch, context *ctx, method how) {
    bool small = how.size == SIZE_AUTO ? ctx->info.is_cpu : how.size == SIZE_SMALL;
    *watch = (stopwatch){.context = ctx, .small = small, .method = how};
    uint64_t bytes = small ? SMALL_FLUSH : FULL_FLUSH;
    if (bytes > ctx->info.largest_buffer) bytes = ctx->info.largest_buffer;
    int64_t floats = (int64_t)(bytes / sizeof(float));
    tern_status status = tern_event_create(ctx->device, &watch->start);
    if (!status) status = tern_event_create(ctx->device, &watch->end);
    if (!status) status = tern_tensor_create(ctx->device, TERN_F32, 1, &floats, &watch->flush);
    return status ? status : context_fill_normal(ctx, &watch->flush, 0, 1);
}

void stopwatch_close(stopwatch *watch) {
    tern_buffer_destroy(watch->flush.buffer);
    tern_event_destroy(watch->start);
    tern_event_destroy(watch->end);
}

/* The host enqueues the replay while the device still flushes, so its time isn't counted. */
static tern_status time_by_events(stopwatch *watch, tern_graph *graph, double *seconds) {
    tern_stream *stream = watch->context->stream;
    tern_status status = tern_event_record(stream, watch->start);
    if (!status) status = tern_graph_launch(stream, graph);
    if (!status) status = tern_event_record(stream, watch->end);
    return status ? status : tern_event_elapsed(watch->start, watch->end, seconds);
}

static tern_status time_by_wall_clock(stopwatch *watch, tern_graph *graph, double *seconds) {
    tern_stream *stream = watch->context->stream;
    struct timespec start, end;
    tern_status status = tern_stream_wait(stream);
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (!status) status = tern_graph_launch(stream, graph);
    if (!status) status = tern_stream_wait(stream);
    clock_gettime(CLOCK_MONOTONIC, &end);
    *seconds = (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9;
    return status;
}

double time_round(stopwatch *watch, fixture *fx, tern_graph *graph) {
    if (fx->outcome) return 0;
    double seconds = 0;
    /* A warm round flushes too, to keep the device busy while the host enqueues. */
    tern_status status = context_read(watch->context, watch->flush.buffer);
    if (!status && watch->method.warm_cache)
        status = tern_graph_launch(watch->context->stream, graph);
    if (!status)
        status = watch->method.wall_clock ? time_by_wall_clock(watch, graph, &seconds)
                                          : time_by_events(watch, graph, &seconds);
    fixture_ok(fx, status);
    return seconds;
}

/* The graph has run once already, so the first round here holds no compilation. */
static timing time_graph(stopwatch *watch, fixture *fx, tern_graph *graph) {
    bool slow = time_round(watch, fx, graph) > slow_seconds;
    for (int i = 1; !slow && i < WARM_UP_ROUNDS; i++) time_round(watch, fx, graph);
    timing result = {.rounds = slow ? SLOW_ROUNDS : MOST_ROUNDS};
    for (int i = 0; i < result.rounds; i++) result.seconds[i] = time_round(watch, fx, graph);
    result.median = statistics_of(result.seconds, result.rounds).median;
    if (result.median <= 0) fixture_fail(fx, FIXTURE_FAILED, "the device's clock measured no time");
    return result;
}

static bool begin_recording(fixture *fx) {
    return !fx->outcome && fixture_ok(fx, tern_graph_begin(fx->context->stream));
}

static tern_graph *end_recording(fixture *fx) {
    tern_graph *graph = NULL;
    fixture_ok(fx, tern_graph_end(fx->context->stream, &graph));
    return graph;
}

/* The shape after the last kernel's is the driver's copy. */
static double time_copy(stopwatch *watch, fixture *fx, int shape, tern_buffer *to,
                        tern_buffer *from) {
    if (!begin_recording(fx)) return 0;
    tern_stream *stream = fx->context->stream;
    fixture_ok(fx, shape < COPY_SHAPES
                       ? context_copy(fx->context, shape, to, from)
                       : tern_buffer_copy(stream, to, 0, from, 0, tern_buffer_size(from)));
    tern_graph *graph = end_recording(fx);
    time_round(watch, fx, graph);
    double seconds = time_graph(watch, fx, graph).median;
    tern_graph_destroy(graph);
    return seconds;
}

static ceiling measure_ceiling(stopwatch *watch, fixture *fx) {
    /* A copy too long for one buffer is far past any fixed cost, so a shorter one is scaled up. */
    uint64_t half = (uint64_t)fx->bytes / 2, largest = fx->context->info.largest_buffer;
    uint64_t copied = half < largest ? half : largest;
    int64_t runs = copied < RUN_BYTES ? 1 : (int64_t)(copied / RUN_BYTES);
    double scale = half < largest ? 1 : (double)half / (double)largest;
    tensor_shape floats = SHAPE(runs, RUN_BYTES / sizeof(float));
    tern_buffer *from = fixture_input(fx, TERN_F32, floats)->buffer;
    tern_buffer *to = fixture_output(fx, TERN_F32, floats)->buffer;

    ceiling best = {0};
    for (int shape = 0; shape <= COPY_SHAPES; shape++) {
        double seconds = scale * time_copy(watch, fx, shape, to, from);
        if (shape == 0 || seconds < best.seconds)
            best = (ceiling){fx->bytes, seconds, shape < COPY_SHAPES};
    }
    fixture_free(fx);
    return best;
}

static ceiling find_ceiling(stopwatch *watch, fixture *fx) {
    for (size_t i = 0; i < watch->ceiling_count; i++)
        if (watch->ceilings[i].bytes == fx->bytes) return watch->ceilings[i];
    ceiling found = measure_ceiling(watch, fx);
    if (!fx->outcome && watch->ceiling_count < REMEMBERED_CEILINGS)
        watch->ceilings[watch->ceiling_count++] = found;
    return found;
}

tern_graph *record_calls(fixture *fx) {
    if (!begin_recording(fx)) return NULL;
    fixture_call(fx);
    return end_recording(fx);
}

static tern_graph *checked_graph(const stopwatch *watch, const workload *w, fixture *fx) {
    *fx = (fixture){.context = watch->context, .workload = w, .small = watch->small};
    fixture_set_up(fx);
    tern_graph *graph = record_calls(fx);
    fixture_replay(fx, graph);
    return graph;
}

void check_workload(const stopwatch *watch, const workload *w, fixture *fx) {
    tern_graph_destroy(checked_graph(watch, w, fx));
    fixture_free(fx);
}

void measure(stopwatch *watch, const workload *w, measurement *result) {
    *result = (measurement){.method = watch->method};
    fixture *fx = &result->fixture;
    tern_graph *graph = checked_graph(watch, w, fx);
    result->timing = time_graph(watch, fx, graph);
    if (!fx->outcome) result->launches = tern_graph_length(graph);
    if (watch->method.by_kernel) break_down(fx, graph, watch->flush.buffer, &result->kernels);
    tern_graph_destroy(graph);
    fixture_free(fx);
    if (!fx->outcome && !fx->is_compute_bound) result->ceiling = find_ceiling(watch, fx);
}
