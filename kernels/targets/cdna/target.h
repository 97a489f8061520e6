/* AMD's CDNA: waves of 64. */
#define TK_SUBGROUP 64

#include "targets/amdgcn/target.h"
