#if TK_TILE_TYPE == TK_F32
#include "targets/copies/cp_async.h"

#include "targets/units/fma.h"

#include "targets/pipelines/lockstep.h"
#else
#include "targets/units/wgmma.h"

#include "targets/pipelines/producer.h"

#include "targets/copies/tma.h"
#endif
