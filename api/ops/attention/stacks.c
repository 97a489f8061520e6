#include "api/ops/attention/stacks.h"

#include "api/ops/elementwise/copy.h"
#include "kernels/attention/params.h"

static tern_tensor tokens_before_heads(tern_tensor t) {
    tern_tensor swapped = t;
    swapped.shape[2] = t.shape[3], swapped.shape[3] = t.shape[2];
    swapped.strides[2] = t.strides[3], swapped.strides[3] = t.strides[2];
    return swapped;
}

/* False if strides can't express it. */
static bool merge_groups(const tern_tensor *t, bool packs_gqa, tern_head_stack *stack) {
    int64_t groups = t->shape[1], members = t->shape[2], rows = t->shape[3];
    int64_t group = tern_stride(t, 1), member = tern_stride(t, 2), row = tern_stride(t, 3),
            pitch = 1;
    if (packs_gqa) {
        if (rows > 1 && members > 1 && member != rows * row) return false;
        row = rows > 1 ? row : member, rows *= members, members = 1;
    }
    if (members == 1) member = group;
    if (group != member) pitch = member && group % member == 0 ? group / member : -1;
    if (pitch < 0 || pitch > INT32_MAX / 2 / groups) return false;
    stack->pitch = (int)pitch;
    stack->matrices = *t, stack->matrices.rank = 4;
    memcpy(stack->matrices.shape + 1,
           (int64_t[]){(groups - 1) * pitch + members, rows, t->shape[4]}, 3 * sizeof rows);
    memcpy(stack->matrices.strides + 1, (int64_t[]){member, row, t->strides[4]}, 3 * sizeof row);
    return true;
}

tern_head_stack tern_stack_heads(tern_plan *plan, const tern_attention_problem *p,
                                 const tern_tensor *tensor, int packs_gqa, bool is_loaded) {
    tern_head_stack stack = {0};
    if (!tensor) return stack;
    tern_tensor grouped = tern_by_groups(p, tensor);
    if (packs_gqa == PACKED_BY_TOKENS) grouped = tokens_before_heads(grouped);
    if (merge_groups(&grouped, packs_gqa, &stack) &&
        (!is_loaded || tern_is_loadable(&stack.matrices)))
        return stack;
    stack.stand_in = is_loaded ? tern_add_loadable_scratch(plan, &grouped)
                               : tern_add_scratch(plan, tensor->dtype, 5, grouped.shape);
    merge_groups(&stack.stand_in, packs_gqa, &stack);
    if (packs_gqa == PACKED_BY_TOKENS) stack.stand_in = tokens_before_heads(stack.stand_in);
    return stack;
}

tern_status tern_fill_stack(tern_plan *plan, const tern_attention_problem *p,
                            const tern_tensor *tensor, const tern_head_stack *stack) {
    if (!stack->stand_in.dtype) return TERN_OK;
    tern_tensor grouped = tern_by_groups(p, tensor);
    return tern_add_copy(plan, &grouped, &stack->stand_in);
}

tern_status tern_drain_stack(tern_plan *plan, const tern_attention_problem *p,
                             const tern_tensor *tensor, const tern_head_stack *stack) {
    if (!stack->stand_in.dtype) return TERN_OK;
    tern_tensor grouped = tern_by_groups(p, tensor);
    return tern_add_copy(plan, &stack->stand_in, &grouped);
}

tern_tensor tern_by_groups(const tern_attention_problem *p, const tern_tensor *t) {
    if (t->rank == 5) return *t;
    int64_t member = t->shape[1] > 1 ? t->strides[1] : 0;
    return (tern_tensor){
        .buffer = t->buffer,
        .offset = t->offset,
        .dtype = t->dtype,
        .rank = 5,
        .shape = {p->samples, p->kv_heads, p->members, p->queries, t->rank == 4 ? t->shape[3] : 1},
        .strides = {t->strides[0], p->kv_heads > 1 ? member * p->members : 0, member, t->strides[2],
                    t->rank == 4 ? t->strides[3] : 1}};
}
