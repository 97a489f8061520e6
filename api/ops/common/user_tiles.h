/* The tile layer's host half, for users' kernels. */
#ifndef TERN_API_OPS_COMMON_USER_TILES_H
#define TERN_API_OPS_COMMON_USER_TILES_H

#include "api/ops/common/tiles.h"

#include <tern/kernel.h>

enum { TERN_MOST_USER_TILES = 8 }; /* in a slot, and in the room */

typedef struct {
    tern_tiling tiling;
    bool stores_in_bulk;
    int count;
    tern_tile_shape shapes[2 * TERN_MOST_USER_TILES];
} tern_user_tiling;

/* Checks the user's description, and gives the variant its threads, memory and constants. */
tern_status tern_fit_user_tiles(const tern_limits *limits, const tern_kernel_tiles *asked,
                                tern_user_tiling *fitted, tern_variant *variant);

/* Checks a tensor argument. With tiles it makes a stack of it, which for an input can be loaded. */
tern_status tern_stack_user_tensor(tern_plan *plan, const tern_user_tiling *tiles, int number,
                                   const tern_argument *argument, tern_tensor *stack);

void tern_pass_user_tensor(tern_launch *launch, const tern_user_tiling *tiles, tern_tile_shape tile,
                           const tern_tensor *stack);

#endif
