/* AMD CDNA: waves of 64. */
#define TK_SUBGROUP 64

#include "targets/portable/atomics.h"
#include "targets/portable/hints.h"
#include "targets/portable/numbers.h"

TK_FUNCTION float tk_subgroup_xor(float x, int mask) {
    return tk_float(__builtin_amdgcn_ds_bpermute((tk_thread() % 64 ^ mask) * 4, tk_bits(x)));
}
