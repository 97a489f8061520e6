#include "bench/timing/breakdown.h"

#include "bench/timing/statistics.h"

#include <stdlib.h>
#include <string.h>

/* The host enqueues about so many steps while the device does one flush. */
enum { ROUNDS = 3, STEPS_PER_FLUSH = 8 };

static void time_steps(fixture *fx, tern_graph *graph, tern_buffer *flush, tern_event **events,
                       double (*seconds)[ROUNDS], int round) {
    tern_stream *stream = fx->context->stream;
    size_t steps = tern_graph_length(graph);
    for (size_t i = 0; i <= steps / STEPS_PER_FLUSH; i++)
        fixture_ok(fx, context_read(fx->context, flush));
    fixture_ok(fx, tern_event_record(stream, events[0]));
    for (size_t i = 0; i < steps && fixture_ok(fx, tern_graph_launch_step(stream, graph, i)); i++)
        fixture_ok(fx, tern_event_record(stream, events[i + 1]));
    for (size_t i = 0; i < steps && !fx->outcome; i++)
        fixture_ok(fx, tern_event_elapsed(events[i], events[i + 1], &seconds[i][round]));
}

static void add_launch(breakdown *b, const char *name, double seconds) {
    kernel_share *k = b->kernels;
    while (k < b->kernels + b->count && strcmp(k->name, name) != 0) k++;
    if (k == b->kernels + MOST_KERNELS) return; /* more than the library has */
    if (k == b->kernels + b->count) b->count++, *k = (kernel_share){.name = name};
    k->launches++, k->seconds += seconds;
}

static int longer_first(const void *a, const void *b) {
    double x = ((const kernel_share *)a)->seconds, y = ((const kernel_share *)b)->seconds;
    return (x < y) - (x > y);
}

void break_down(fixture *fx, tern_graph *graph, tern_buffer *flush, breakdown *result) {
    size_t steps = tern_graph_length(graph);
    tern_event **events = fixture_host_memory(fx, (steps + 1) * sizeof(tern_event *));
    double(*seconds)[ROUNDS] = fixture_host_memory(fx, steps * sizeof *seconds);
    for (size_t i = 0; i <= steps && !fx->outcome; i++)
        fixture_ok(fx, tern_event_create(fx->context->device, &events[i]));
    for (int round = 0; round < ROUNDS && !fx->outcome; round++)
        time_steps(fx, graph, flush, events, seconds, round);
    for (size_t i = 0; i <= steps; i++) tern_event_destroy(events[i]);

    result->count = 0;
    for (size_t i = 0; i < steps && !fx->outcome; i++)
        add_launch(result, tern_graph_step_name(graph, i),
                   statistics_of(seconds[i], ROUNDS).median);
    qsort(result->kernels, (size_t)result->count, sizeof *result->kernels, longer_first);
}
