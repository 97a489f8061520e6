#ifndef TERN_API_RUNTIME_GRAPH_H
#define TERN_API_RUNTIME_GRAPH_H

#include "api/runtime/plan.h"

#include <tern/graph.h>

/* Records a compiled plan: all of it, or none. */
tern_status tern_graph_append(tern_graph *graph, const tern_plan *plan);

#endif
