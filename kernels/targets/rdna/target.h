/* AMD's RDNA, from the third on: waves of 32. */
#define TK_SUBGROUP 32

#include "targets/amdgcn/target.h"
