#include "api/core/operands.h"

#include "api/core/memory.h"
#include "api/core/overlap.h"

#include <stdio.h>
#include <string.h>

static tern_status refuse_dtype(const tern_operand *operand) {
    char allowed[96] = "";
    for (int dtype = TERN_F32; dtype <= TERN_LAST_DTYPE; dtype++)
        if (operand->kind >> dtype & 1)
            snprintf(allowed + strlen(allowed), sizeof allowed - strlen(allowed), "%s%s",
                     *allowed ? " or " : "", tern_dtype_name(dtype));
    return tern_invalid("%s is %s; expected %s", operand->name,
                        tern_dtype_name(operand->tensor->dtype), allowed);
}

static tern_status check_one(const tern_device *device, const tern_operand *operand) {
    const tern_tensor *t = operand->tensor;
    TERN_TRY(tern_check_tensor(operand->name, t));
    if (!(operand->kind >> t->dtype & 1)) return refuse_dtype(operand);
    TERN_REQUIRE(!(operand->kind & TERN_ONE_ELEMENT) || tern_element_count(t) == 1,
                 "%s has shape %s; expected one element", operand->name, TERN_SHAPE(t));
    TERN_REQUIRE(!t->buffer || t->buffer->device == device,
                 "%s is on another device than the stream", operand->name);
    if (!(operand->kind & TERN_OUTPUT)) return TERN_OK;
    TERN_REQUIRE(!t->buffer || !t->buffer->is_read_only, "%s is read-only", operand->name);
    TERN_REQUIRE(!tern_overlaps_itself(t), "%s overlaps itself: it has shape %s and strides %s",
                 operand->name, TERN_SHAPE(t), tern_format_shape(t->rank, t->strides).text);
    return TERN_OK;
}

tern_status tern_check_operands(const tern_device *device, const tern_operand *operands,
                                int count) {
    uint64_t outputs = 0, inputs = 0;
    for (int i = 0; i < count; i++) {
        TERN_REQUIRE(operands[i].tensor || operands[i].kind & TERN_OPTIONAL, "%s is NULL",
                     operands[i].name);
        const tern_tensor *t = operands[i].tensor;
        if (!t || (t->buffer && !t->buffer->device)) continue; /* none, or an op's own scratch */
        TERN_TRY(check_one(device, &operands[i]));
        *(operands[i].kind & TERN_OUTPUT ? &outputs : &inputs) |= (uint64_t)1 << i;
    }
    for (; outputs; outputs &= outputs - 1) {
        const tern_operand *out = &operands[__builtin_ctzll(outputs)];
        for (uint64_t rest = inputs | (outputs & (outputs - 1)); rest; rest &= rest - 1) {
            int i = __builtin_ctzll(rest);
            const tern_operand *other = &operands[i];
            bool may_share = out->place && out->place == other->place && inputs >> i & 1;
            if (may_share && tern_same_view(out->tensor, other->tensor)) {
                inputs &= ~((uint64_t)1 << i); /* this output's own checks cover it */
                continue;
            }
            TERN_REQUIRE(!tern_overlaps(out->tensor, other->tensor), "%s overlaps %s; expected %s",
                         out->name, other->name,
                         may_share ? "the very same view, or separate memory" : "separate memory");
        }
    }
    return TERN_OK;
}

tern_status tern_check_shape_is(const char *name, const tern_tensor *tensor, int rank,
                                const int64_t *shape) {
    TERN_REQUIRE(!tensor ||
                     (tensor->rank == rank &&
                      (!rank || !memcmp(tensor->shape, shape, (size_t)rank * sizeof *shape))),
                 "%s has shape %s; expected %s", name, TERN_SHAPE(tensor),
                 tern_format_shape(rank, shape).text);
    return TERN_OK;
}

tern_status tern_check_dtype_is(const char *name, const tern_tensor *tensor, const char *like,
                                tern_dtype dtype) {
    TERN_REQUIRE(!tensor || tensor->dtype == dtype, "%s is %s; expected %s, as %s is", name,
                 tern_dtype_name(tensor->dtype), tern_dtype_name(dtype), like);
    return TERN_OK;
}
