#include "api/ops/common/random_keys.h"

#include "api/core/args.h"
#include "api/core/operands.h"
#include "api/ops/common/layout.h"

#define TK_FUNCTION static inline
#include "kernels/common/random.h"

tern_status tern_take_randomness(const tern_randomness *theirs, tern_randomness *ours) {
    TERN_TAKE_ARGS("randomness", theirs, *ours);
    TERN_REQUIRE(ours->sample_offset >= 0, "sample_offset is %" PRId64 "; expected 0 or more",
                 ours->sample_offset);
    return TERN_OK;
}

tern_status tern_make_random_keys(const tern_plan *plan, const tern_randomness *randomness,
                                  const char *name, const tern_tensor *out,
                                  tern_random_keys *random) {
    tern_randomness a = TERN_RANDOMNESS_INIT;
    TERN_TRY(tern_take_randomness(randomness, &a));
    TERN_CHECK_OPERANDS(
        plan, TERN_FIELD(device_counter, TERN_INDICES | TERN_OPTIONAL | TERN_ONE_ELEMENT, 0),
        {name, out, TERN_FLOAT_OUTPUT, 0});
    u64 sample_rows = 1;
    for (int axis = 1; axis < out->rank - 1; axis++) sample_rows *= (u64)out->shape[axis];
    *random = (tern_random_keys){random_key_start(a.seed, a.site, a.counter),
                                 (u64)a.sample_offset * sample_rows, a.device_counter};
    return TERN_OK;
}

tern_drop_rule tern_drop_rule_of(double rate) {
    double dropped = round(rate * 0x1p31), kept = 1 - dropped / 0x1p31;
    return (tern_drop_rule){(u32)tern_min(2 * (i64)dropped, UINT32_MAX),
                            kept > 0 ? (float)(1 / kept) : 0};
}
