#include "targets/copies/registers.h"

#include "targets/units/fma.h"

#include "targets/pipelines/lockstep.h"
