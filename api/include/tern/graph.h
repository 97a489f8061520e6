/* A graph records a run of ops, kernel launches and copies, and replays it at little cost.
 *
 * It holds the calls' arguments by value, keeps their buffers alive, and owns its scratch. Host
 * memory of a recorded copy is read or written at each replay. Replays of one graph must not
 * overlap. */
#ifndef TERN_GRAPH_H
#define TERN_GRAPH_H

#include <tern/base.h>

/* Until tern_graph_end, calls on the stream are checked, compiled and recorded, and not run. A
 * refused call leaves the recording as it was. Events and waits are refused. */
TERN_API tern_status tern_graph_begin(tern_stream *stream);

/* Ends the recording, even if it fails. */
TERN_API tern_status tern_graph_end(tern_stream *stream, tern_graph **graph);

/* Replays the graph on any stream of its device. */
TERN_API tern_status tern_graph_launch(tern_stream *stream, tern_graph *graph);

/* The number of kernel launches and copies in one replay. */
TERN_API size_t tern_graph_length(const tern_graph *graph);

/* For profiling. The name is the step's kernel's, such as "gemm", or else "user kernel" or "buffer
 * copy". It lasts for ever, and is NULL past the last step. */
TERN_API const char *tern_graph_step_name(const tern_graph *graph, size_t step);

/* Enqueues one step, so that events can go between. All in order, with no other replay of the graph
 * among them, do what a replay does. Not while the stream records, prepares or is captured. */
TERN_API tern_status tern_graph_launch_step(tern_stream *stream, tern_graph *graph, size_t step);

TERN_API void tern_graph_destroy(tern_graph *graph);

#endif
