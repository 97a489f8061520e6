#include "dialect/sm80/copies.h"

#if TK_TILE_TYPE == TK_F32
#include "dialect/portable/fma.h"
#else
#include "dialect/sm80/mma.h"
#endif

#include "dialect/lockstep.h"
