#include "targets/copies/registers.h"

#if TK_TILE_TYPE == TK_F32
#include "targets/units/fma.h"
#else
#include "targets/units/mfma.h"
#endif

#include "targets/pipelines/lockstep.h"
