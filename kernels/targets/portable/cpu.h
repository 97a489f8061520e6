#include "targets/copies/registers.h"

#include "targets/units/fma_cpu.h"

#include "targets/pipelines/lockstep.h"
