#include "dialect/portable/copies.h"

#include "dialect/portable/fma.h"

#include "dialect/lockstep.h"
