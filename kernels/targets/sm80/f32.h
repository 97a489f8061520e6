#include "targets/copies/cp_async.h"

#include "targets/units/fma_gpu.h"

#include "targets/pipelines/lockstep.h"
