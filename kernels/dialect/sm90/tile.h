#if TK_TILE_TYPE == TK_F32
#include "dialect/sm80/copies.h"

#include "dialect/portable/fma.h"

#include "dialect/lockstep.h"
#else
#include "dialect/sm90/wgmma.h"

#include "dialect/sm90/ring.h"

#include "dialect/sm90/tma.h"
#endif
