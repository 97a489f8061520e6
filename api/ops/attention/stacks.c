#include "api/ops/attention/stacks.h"

#include "api/ops/elementwise/copy.h"

/* False if strides can't express it. */
static bool merge_groups(const tern_tensor *t, bool packs_gqa, tern_head_stack *stack) {
    int64_t groups = t->shape[1], members = t->shape[2], rows = t->shape[3];
    int64_t group = tern_stride(t, 1), member = tern_stride(t, 2), row = tern_stride(t, 3),
            pitch = 1;
    if (packs_gqa) {
        if (rows > 1 && member != rows * row) return false;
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
                                 const tern_tensor *tensor, bool packs_gqa, bool is_loaded) {
    tern_head_stack stack = {0};
    if (!tensor) return stack;
    tern_tensor grouped = tern_by_groups(p, tensor);
    if (merge_groups(&grouped, packs_gqa, &stack) &&
        (!is_loaded || tern_is_loadable(&stack.matrices)))
        return stack;
    stack.stand_in = is_loaded ? tern_add_loadable_scratch(plan, &grouped)
                               : tern_add_scratch(plan, tensor->dtype, 5, grouped.shape);
    merge_groups(&stack.stand_in, packs_gqa, &stack);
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

static tern_status add_copy_of_seen(tern_plan *plan, const tern_attention_problem *p,
                                    const tern_tensor *from, const tern_tensor *to) {
    int threads = tern_group_size(plan->limits, 128);
    int run = tern_longest_run(from, tern_full_run(from->dtype));
    int64_t blocks = tern_divide_up(p->keys, threads);
    tern_launch *launch =
        tern_add_launch(plan, "attention_seen", threads, p->samples * p->groups * blocks);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "TYPE", from->dtype);
    tern_define(launch, "MASK_TYPE", p->mask.dtype);
    tern_define(launch, "RUN", run);
    tern_pass_matrix(launch, from);
    tern_pass_matrix(launch, to);
    tern_pass_matrix(launch, &p->mask);
    tern_pass_divisor(launch, blocks);
    tern_pass_divisor(launch, p->groups);
    tern_pass_divisor(launch, from->shape[3] / run);
    tern_pass_value(launch, &(i32){(i32)p->members}, sizeof(i32));
    return TERN_OK;
}

tern_status tern_stack_keys(tern_plan *plan, const tern_attention_problem *p,
                            const tern_tensor *tensor, bool is_summed, tern_tensor *stack) {
    bool hides = is_summed && p->args.mask;
    *stack = *tensor;
    if (!hides && tern_is_loadable(tensor)) return TERN_OK;
    *stack = tern_add_loadable_scratch(plan, tensor);
    return hides ? add_copy_of_seen(plan, p, tensor, stack) : tern_add_copy(plan, tensor, stack);
}
