#include "dialect/portable/copies.h"

#if TK_TILE_TYPE == TK_F32
#include "dialect/portable/fma.h"
#else
#include "dialect/cdna/mfma.h"
#endif

#include "dialect/lockstep.h"
