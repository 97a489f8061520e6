/* Gathers maps of flat tensors into shared launches. A model has hundreds of tensors, most of them
 * too small to be worth a launch each. */
#ifndef TERN_API_OPS_ELEMENTWISE_MAP_MANY_H
#define TERN_API_OPS_ELEMENTWISE_MAP_MANY_H

#include "api/ops/elementwise/map.h"

enum { TERN_OPEN_BATCHES = 4 };

/* Starts as zeros. The maps may differ only in their views and their constants' `scale` and
 * `integer`, which must fit in 32 bits. */
typedef struct {
    struct tern_map_batch {
        tern_map model;
        int run, sets;
        int64_t groups;
        map_many_params params;
        tern_buffer *buffers[MAP_MANY_BUFFERS];
    } open[TERN_OPEN_BATCHES]; /* one for each mix of dtypes */
    int64_t groups;            /* launched so far. For MAP_SQUARES, each has its place in `extra` */
} tern_map_batches;

/* Simplifies the map, and says whether it is one that a batch can take. */
bool tern_is_flat(tern_map *map);

tern_status tern_batch_map(tern_plan *plan, tern_map_batches *batches, const tern_map *flat);
tern_status tern_finish_batches(tern_plan *plan, tern_map_batches *batches);

/* How many groups a flat map will take. */
int64_t tern_batch_groups(const tern_plan *plan, const tern_map *flat);

#endif
