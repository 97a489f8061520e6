#include "targets/copies/registers.h"

#include "targets/units/fma_gpu.h"

#include "targets/pipelines/lockstep.h"
