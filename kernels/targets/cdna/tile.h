#include "targets/copies/registers.h"

#include "targets/units/mfma.h"

#include "targets/pipelines/lockstep.h"
