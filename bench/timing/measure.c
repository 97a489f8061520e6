#include "bench/timing/measure.h"

#include <time.h>

#include "bench/timing/statistics.h"

enum { WARM_UP_ROUNDS = 3, SLOW_ROUNDS = 3, FULL_FLUSH = 512 << 20, SMALL_FLUSH = 8 << 20 };
static const double slow_seconds = 0.2;

tern_status stopwatch_open(stopwatch *watch, rig *r, method how) {
    bool small = how.size == SIZE_AUTO ? r->info.is_cpu : how.size == SIZE_SMALL;
    *watch = (stopwatch){.rig = r, .small = small, .method = how};
    uint64_t bytes = small ? SMALL_FLUSH : FULL_FLUSH;
    if (bytes > r->info.largest_buffer) bytes = r->info.largest_buffer;
    int64_t floats = (int64_t)(bytes / sizeof(float));
    tern_status status = tern_event_create(r->device, &watch->start);
    if (!status) status = tern_event_create(r->device, &watch->end);
    if (!status) status = tern_tensor_create(r->device, TERN_F32, 1, &floats, &watch->flush);
    return status ? status : rig_fill_normal(r, &watch->flush, 0, 1);
}

void stopwatch_close(stopwatch *watch) {
    tern_buffer_destroy(watch->flush.buffer);
    tern_event_destroy(watch->start);
    tern_event_destroy(watch->end);
}

/* The host enqueues the replay while the device still flushes, so its time isn't counted. */
static tern_status time_by_events(stopwatch *watch, tern_graph *graph, double *seconds) {
    tern_stream *stream = watch->rig->stream;
    tern_status status = tern_event_record(stream, watch->start);
    if (!status) status = tern_graph_launch(stream, graph);
    if (!status) status = tern_event_record(stream, watch->end);
    return status ? status : tern_event_elapsed(watch->start, watch->end, seconds);
}

static tern_status time_by_wall_clock(stopwatch *watch, tern_graph *graph, double *seconds) {
    tern_stream *stream = watch->rig->stream;
    struct timespec start, end;
    tern_status status = tern_stream_wait(stream);
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (!status) status = tern_graph_launch(stream, graph);
    if (!status) status = tern_stream_wait(stream);
    clock_gettime(CLOCK_MONOTONIC, &end);
    *seconds = (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9;
    return status;
}

double time_round(stopwatch *watch, trial *t, tern_graph *graph) {
    if (t->outcome) return 0;
    double seconds = 0;
    /* A warm round flushes too, to keep the device busy while the host enqueues. */
    tern_status status = rig_read(watch->rig, watch->flush.buffer);
    if (!status && watch->method.warm_cache) status = tern_graph_launch(watch->rig->stream, graph);
    if (!status)
        status = watch->method.wall_clock ? time_by_wall_clock(watch, graph, &seconds)
                                          : time_by_events(watch, graph, &seconds);
    trial_ok(t, status);
    return seconds;
}

/* The graph has run once already, so the first round here holds no compilation. */
static timing time_graph(stopwatch *watch, trial *t, tern_graph *graph) {
    bool slow = time_round(watch, t, graph) > slow_seconds;
    for (int i = 1; !slow && i < WARM_UP_ROUNDS; i++) time_round(watch, t, graph);
    timing result = {.rounds = slow ? SLOW_ROUNDS : MOST_ROUNDS};
    for (int i = 0; i < result.rounds; i++) result.seconds[i] = time_round(watch, t, graph);
    result.median = statistics_of(result.seconds, result.rounds).median;
    if (result.median <= 0) trial_fail(t, TRIAL_FAILED, "the device's clock measured no time");
    return result;
}

static bool begin_recording(trial *t) {
    return !t->outcome && trial_ok(t, tern_graph_begin(t->rig->stream));
}

static tern_graph *end_recording(trial *t) {
    tern_graph *graph = NULL;
    trial_ok(t, tern_graph_end(t->rig->stream, &graph));
    return graph;
}

/* The shape after the last kernel's is the driver's copy. */
static double time_copy(stopwatch *watch, trial *t, int shape, tern_buffer *to, tern_buffer *from) {
    if (!begin_recording(t)) return 0;
    tern_stream *stream = t->rig->stream;
    trial_ok(t, shape < COPY_SHAPES
                    ? rig_copy(t->rig, shape, to, from)
                    : tern_buffer_copy(stream, to, 0, from, 0, tern_buffer_size(from)));
    tern_graph *graph = end_recording(t);
    time_round(watch, t, graph);
    double seconds = time_graph(watch, t, graph).median;
    tern_graph_destroy(graph);
    return seconds;
}

static ceiling measure_ceiling(stopwatch *watch, trial *t) {
    /* A copy too long for one buffer is far past any fixed cost, so a shorter one is scaled up. */
    uint64_t half = (uint64_t)t->bytes / 2, largest = t->rig->info.largest_buffer;
    uint64_t copied = half < largest ? half : largest;
    int64_t runs = copied < RUN_BYTES ? 1 : (int64_t)(copied / RUN_BYTES);
    double scale = half < largest ? 1 : (double)half / (double)largest;
    tensor_shape floats = SHAPE(runs, RUN_BYTES / sizeof(float));
    tern_buffer *from = trial_input(t, TERN_F32, floats)->buffer;
    tern_buffer *to = trial_output(t, TERN_F32, floats)->buffer;

    ceiling best = {0};
    for (int shape = 0; shape <= COPY_SHAPES; shape++) {
        double seconds = scale * time_copy(watch, t, shape, to, from);
        if (shape == 0 || seconds < best.seconds)
            best = (ceiling){t->bytes, seconds, shape < COPY_SHAPES};
    }
    trial_free(t);
    return best;
}

static ceiling find_ceiling(stopwatch *watch, trial *t) {
    for (size_t i = 0; i < watch->ceiling_count; i++)
        if (watch->ceilings[i].bytes == t->bytes) return watch->ceilings[i];
    ceiling found = measure_ceiling(watch, t);
    if (!t->outcome && watch->ceiling_count < REMEMBERED_CEILINGS)
        watch->ceilings[watch->ceiling_count++] = found;
    return found;
}

tern_graph *record_calls(trial *t) {
    if (!begin_recording(t)) return NULL;
    trial_call(t);
    return end_recording(t);
}

static tern_graph *checked_graph(const stopwatch *watch, const workload *w, trial *t) {
    *t = (trial){.rig = watch->rig, .workload = w, .small = watch->small};
    trial_set_up(t);
    tern_graph *graph = record_calls(t);
    trial_replay(t, graph);
    return graph;
}

void check_workload(const stopwatch *watch, const workload *w, trial *t) {
    tern_graph_destroy(checked_graph(watch, w, t));
    trial_free(t);
}

void measure(stopwatch *watch, const workload *w, measurement *result) {
    *result = (measurement){.method = watch->method};
    trial *t = &result->trial;
    tern_graph *graph = checked_graph(watch, w, t);
    result->timing = time_graph(watch, t, graph);
    if (!t->outcome) result->launches = tern_graph_length(graph);
    if (watch->method.by_kernel) break_down(t, graph, watch->flush.buffer, &result->kernels);
    tern_graph_destroy(graph);
    trial_free(t);
    if (!t->outcome && !t->is_compute_bound) result->ceiling = find_ceiling(watch, t);
}
