/* A graph is one long plan. Only at its end is its scratch known, so only then is it issued into
 * the backend's capture, if the backend has one. */
#include "api/runtime/executor.h"

#include <stdlib.h>
#include <tern/graph.h>

struct tern_graph {
    tern_device *device;
    tern_plan *plan;
    tern_buffer *scratch, *faults;
    tern_buffer
        *native; /* holds the backend's graph, to retire with it. NULL: replay issues the plan */
};

tern_status tern_graph_begin(tern_stream *stream) {
    TERN_ENTER(stream);
    TERN_TRY(tern_check_not_recording(stream));
    TERN_REQUIRE(!stream->is_preparing, "the stream is preparing; end that first");
    stream->recording = calloc(1, sizeof *stream->recording);
    return stream->recording ? TERN_OK : tern_no_host_memory();
}

/* Not every driver lets a graph be destroyed while it runs, so it waits as memory does. */
static void destroy_native(void *holder) {
    const tern_buffer *native = holder;
    if (native->memory.handle)
        native->device->calls->graph_destroy(native->device->native, native->memory.handle);
}

static tern_status issue_step(const tern_graph *graph, void *stream, size_t step, bool is_settled) {
    return tern_issue_step(graph->device, stream, &graph->plan->steps[step], graph->scratch,
                           graph->faults, is_settled);
}

/* On a stream of its own: the caller's may be one that can't be captured. */
static tern_status capture(tern_graph *graph, void *stream) {
    tern_device *device = graph->device;
    TERN_TRY(tern_buffer_adopt(device, NULL, 0, &graph->native));
    graph->native->give_back = destroy_native;
    graph->native->owner = graph->native;
    TERN_TRY(TERN_CALL(device, capture_begin, stream));
    tern_status status = TERN_OK;
    for (int i = 0; i < graph->plan->count && !status; i++)
        status = issue_step(graph, stream, (size_t)i,
                            tern_is_settled(graph->plan, &graph->plan->steps[i]));
    tern_result ended =
        device->calls->capture_end(device->native, stream, &graph->native->memory.handle);
    return status ? status : tern_from_backend(ended);
}

static tern_status build(tern_graph *graph) {
    tern_device *device = graph->device;
    if (graph->plan->scratch_bytes)
        TERN_TRY(tern_buffer_allocate(device, graph->plan->scratch_bytes, false, &graph->scratch));
    if (tern_plan_can_fault(graph->plan)) TERN_TRY(tern_create_faults(device, &graph->faults));
    if (!device->calls->capture_begin || !graph->plan->count) return TERN_OK;
    void *stream;
    TERN_TRY(TERN_CALL(device, stream_create, &stream));
    tern_status status = capture(graph, stream);
    device->calls->stream_destroy(device->native, stream, false);
    return status;
}

tern_status tern_graph_end(tern_stream *stream, tern_graph **graph) {
    TERN_ENTER(stream);
    tern_plan *plan = stream->recording;
    TERN_REQUIRE(plan, "the stream isn't recording; call tern_graph_begin first");
    stream->recording = NULL;
    tern_graph *recorded = malloc(sizeof *recorded);
    if (!recorded) return tern_destroy_recording(plan), tern_no_host_memory();
    *recorded = (tern_graph){.device = tern_device_retain(stream->device), .plan = plan};
    tern_status status = graph ? build(recorded) : tern_invalid("graph is NULL");
    if (status)
        tern_graph_destroy(recorded);
    else
        *graph = recorded;
    return status; /* NOLINT(clang-analyzer-unix.Malloc): only a forked child keeps it, and none
                      gets here */
}

static tern_status check_pair(const tern_graph *graph, const tern_stream *stream) {
    TERN_REQUIRE_GIVEN(graph);
    TERN_REQUIRE(graph->device == stream->device, "the graph is of another device than the stream");
    return TERN_OK;
}

static bool runs_calls_now(const tern_stream *stream) {
    const tern_device *device = stream->device;
    return !stream->recording && !stream->is_preparing &&
           !device->calls->stream_is_captured(device->native, stream->native);
}

tern_status tern_graph_launch(tern_stream *stream, tern_graph *graph) {
    TERN_ENTER(stream);
    TERN_TRY(check_pair(graph, stream));
    tern_device *device = stream->device;
    /* Inside another graph, ours or the caller's, it is so many calls, and is prepared for as such.
     */
    if (!runs_calls_now(stream)) return tern_execute(stream, graph->plan);
    if (graph->faults) TERN_TRY(tern_watch_faults(&stream->watched, graph->faults));
    if (graph->native)
        return TERN_CALL(device, graph_launch, graph->native->memory.handle, stream->native);
    return tern_issue(device, stream->native, graph->plan, graph->scratch, graph->faults);
}

size_t tern_graph_length(const tern_graph *graph) { return graph ? (size_t)graph->plan->count : 0; }

const char *tern_graph_step_name(const tern_graph *graph, size_t step) {
    if (step >= tern_graph_length(graph)) return NULL;
    const tern_step *s = &graph->plan->steps[step];
    if (s->is_copy) return "buffer copy";
    return s->launch.variant.entry ? s->launch.variant.entry : "user kernel";
}

tern_status tern_graph_launch_step(tern_stream *stream, tern_graph *graph, size_t step) {
    TERN_ENTER(stream);
    TERN_TRY(check_pair(graph, stream));
    TERN_REQUIRE(step < tern_graph_length(graph), "step is %zu, but the graph has %zu", step,
                 tern_graph_length(graph));
    TERN_REQUIRE(runs_calls_now(stream), "the stream is recording, preparing or being captured");
    if (graph->faults) TERN_TRY(tern_watch_faults(&stream->watched, graph->faults));
    return issue_step(graph, stream->native, step, false);
}

void tern_graph_destroy(tern_graph *graph) {
    if (!graph || tern_is_forked()) return;
    tern_device *device = graph->device;
    tern_buffer_destroy(graph->native);
    tern_destroy_recording(graph->plan);
    tern_buffer_destroy(graph->scratch);
    tern_buffer_destroy(graph->faults);
    free(graph);
    tern_device_close(device);
}
