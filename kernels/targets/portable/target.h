/* Any device: no subgroups, and conversions in integer arithmetic. */
#define TK_SUBGROUP 1

#include "targets/portable/atomics.h"
#include "targets/portable/hints.h"
#include "targets/portable/numbers.h"

TK_FUNCTION float tk_subgroup_xor(float x, int mask) { return x; }
