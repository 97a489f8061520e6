#include "api/ops/attention/main_launch.h"

/* Whether scores are scaled before all else, rather than inside the exponent. The greatest score is
 * the greatest product only if the scale is positive, and an extreme scale would leave an
 * exponent's range. f32 has the time for backward's more exact exponent. */
static bool scales_first(const tern_attention_problem *p) {
    const tern_attention_args *a = &p->args;
    return (a->mask && p->mask.dtype != TERN_BOOL) || a->softcap > 0 || a->alibi_slopes ||
           p->functions.score || a->scale < 0x1p-60f || a->scale > 0x1p60f ||
           a->q->dtype == TERN_F32;
}

/* The keys that one load takes: a whole tile's, or as many as always share a page. */
static int chunk_of_keys(const tern_attention_call *c, const tern_attention_jobs *jobs) {
    int64_t rows = jobs->rows_are_keys ? c->shape.block : c->shape.columns;
    if (c->problem.page >= c->problem.keys) return (int)rows;
    for (int64_t other = c->problem.page, rest; other; rows = other, other = rest)
        rest = rows % other;
    return (int)rows;
}

tern_launch *tern_add_main_launch(tern_plan *plan, const tern_attention_call *c,
                                  const tern_attention_jobs *jobs, const char *entry,
                                  const tern_tensor *out, const tern_tensor *other_out) {
    const tern_attention_shape *s = &c->shape;
    const tern_attention_args *a = &c->problem.args;
    tern_tiling tiling = s->tiling;
    tiling.has_mailbox = jobs->has_mailbox, tiling.has_lean_producer &= out || other_out;
    bool persists = tiling.path->pipeline->has_producer;
    tern_launch *launch = tern_add_tiled_launch(
        plan, entry, &tiling,
        persists ? tern_min(jobs->order.jobs, tern_resident_groups(plan, s)) : jobs->order.jobs);
    if (!launch) return NULL;

    if (!out) out = other_out;
    if (!other_out) other_out = out;
    tern_define(launch, "OUT_TYPE", out ? out->dtype : TERN_F32);
    tern_define(launch, "LONGEST_RUN", tern_longest_run(out, tern_longest_run(other_out, 8)));
    tern_define(launch, "IS_BULK",
                tern_stores_in_bulk(&tiling, out) && tern_stores_in_bulk(&tiling, other_out));
    tern_define(launch, "TEAM_M", s->team_m);
    tern_define(launch, "IN_PAIRS", s->is_in_pairs);
    tern_define(launch, "HEAD", s->head);
    tern_define(launch, "V_HEAD", s->value_head);
    tern_define(launch, "PART", s->part);
    tern_define(launch, "TEAM_ROOMS_AT", s->team_rooms_at);
    tern_define(launch, "WORDS_AT", s->words_at);
    tern_define(launch, "MAILBOX_AT", s->mailbox_at);
    tern_define(launch, "IS_BACKWARD", s->is_backward);
    tern_define(launch, "PERSISTS", persists);
    tern_define(launch, "FINDS_SUMS", !out);
    tern_define(launch, "PAGE_CHUNK", chunk_of_keys(c, jobs));
    tern_define(launch, "LOADS_MASK_TILES", s->loads_mask);
    tern_define(launch, "WIDENS_IN_ROOM", s->widens_in_room);
    tern_define(launch, "FP8_RUN",
                c->problem.fp8 && tern_longest_run(a->k, tern_longest_run(a->v, 8)) < 8 ? 1 : 8);
    tern_define(launch, "SCALES_FIRST", scales_first(&c->problem));
    tern_define(launch, "SOFTCAP", a->softcap > 0);
    tern_define(launch, "SLOPES_TYPE", tern_type_of(a->alibi_slopes));
    tern_define_masks(launch, c);
    tern_pass_jobs(launch, c, jobs, true);
    return launch;
}

/* The same bytes of a loadable stack, as 16-bit elements. */
static tern_tensor in_halves(tern_tensor stack) {
    int size = (int)tern_dtype_size(stack.dtype);
    for (int axis = 0; axis < 3; axis++) stack.strides[axis] = tern_stride(&stack, axis) * size / 2;
    stack.dtype = TERN_BF16, stack.shape[3] = stack.shape[3] * size / 2;
    return stack;
}

void tern_pass_keys(tern_launch *launch, const tern_attention_call *c,
                    const tern_attention_jobs *jobs, const tern_tensor *stack, int width) {
    tern_tensor pairs;
    if (c->shape.widens_in_room) pairs = in_halves(*stack), stack = &pairs, width /= 2;
    tern_pass_input(launch, &c->shape.tiling, stack, chunk_of_keys(c, jobs), width, false);
}

void tern_pass_mask_tiles(tern_launch *launch, const tern_attention_call *c,
                          const tern_attention_jobs *jobs) {
    const tern_attention_shape *s = &c->shape;
    if (!s->loads_mask) return;
    tern_tensor halves = in_halves(c->problem.mask);
    int size = (int)tern_dtype_size(c->problem.mask.dtype);
    tern_pass_input(launch, &s->tiling, &halves, jobs->rows_are_keys ? s->columns : s->block,
                    (jobs->rows_are_keys ? s->block : s->columns) * size / 2, false);
}
