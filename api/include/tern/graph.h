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
TERN_API tern_status tern_graph_launch(tern_graph *graph, tern_stream *stream);

/* The number of kernel launches and copies in one replay. */
TERN_API size_t tern_graph_length(const tern_graph *graph);

TERN_API void tern_graph_destroy(tern_graph *graph);

#endif
