#include "targets/copies/cp_async.h"

#if TK_TILE_TYPE == TK_F32
#include "targets/units/fma.h"
#else
#include "targets/units/mma.h"
#endif

#include "targets/pipelines/lockstep.h"
