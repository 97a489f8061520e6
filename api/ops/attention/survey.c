#include "api/ops/attention/survey.h"

#include "api/core/args.h"
#include "api/ops/attention/options.h"

_Static_assert((int)SURVEYED_BLOCK == TERN_ATTENTION_BLOCK && (int)BLOCK_WHOLE == TERN_BLOCK_WHOLE,
               "kernels share these");

/* `extent` has the samples, K/V heads, members and queries that need a look of their own. */
static tern_status add_launch(tern_plan *plan, const tern_attention_call *c, const int64_t *extent,
                              bool finds_unseen) {
    const tern_attention_problem *p = &c->problem;
    int64_t strips = tern_divide_up(p->keys, SURVEYED_BLOCK),
            query_blocks = tern_divide_up(extent[3], SURVEYED_BLOCK);
    attention_surveying surveying = {tern_divisor(strips), tern_divisor(extent[1]),
                                     tern_divisor(query_blocks), (i32)extent[2], (i32)extent[3]};
    int threads = tern_group_size(plan->limits, extent[3] == 1 ? 32 : 256);
    TERN_REQUIRE(threads >= 8, "a mask needs groups of 8 threads, and the device has %d", threads);
    tern_launch *launch =
        tern_add_launch(plan, "attention_survey", threads, extent[0] * extent[1] * strips);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "RUN", p->mask.dtype ? tern_longest_run(&p->mask, 8) : 1);
    tern_define(launch, "SORTS_BLOCKS", !p->blocks.dtype);
    tern_define(launch, "FINDS_UNSEEN", finds_unseen);
    tern_define_masks(launch, c);
    tern_pass_call(launch, c, true);
    tern_pass_value(launch, &surveying, sizeof surveying);
    return TERN_OK;
}

/* A function that never names an index can't depend on it. */
static bool varies(const tern_attention_problem *p, int axis, const char *index) {
    return (p->mask.dtype && tern_stride(&p->mask, axis)) ||
           (p->blocks.dtype && tern_stride(&p->blocks, axis)) ||
           (p->functions.mask && !p->args.query_starts && strstr(p->functions.mask, index));
}

tern_status tern_add_survey(tern_plan *plan, tern_attention_call *c) {
    const tern_attention_problem *p = &c->problem;
    /* A function of packed sequences has no one value for two tokens' places. */
    if (!p->mask.dtype && !p->blocks.dtype && (!p->functions.mask || p->args.query_starts))
        return TERN_OK;
    bool by_head = varies(p, 1, "head");
    int64_t extent[] = {varies(p, 0, "sample") ? p->samples : 1, by_head ? p->kv_heads : 1,
                        by_head ? p->members : 1, varies(p, 2, "query") ? p->queries : 1};
    int64_t strips = tern_divide_up(p->keys, SURVEYED_BLOCK);
    tern_tensor map =
        p->blocks.dtype
            ? p->blocks
            : tern_add_scratch(plan, TERN_U8, 4,
                               (int64_t[]){extent[0], extent[1] * extent[2],
                                           tern_divide_up(extent[3], SURVEYED_BLOCK), strips});
    c->map = map.buffer, c->params.map = tern_describe_matrix(&map);
    c->params.unseen_at =
        tern_add_words(plan, extent[0] * extent[1] * strips * SURVEYED_BLOCK / 32);
    c->params.unseen_rows[0] = extent[0] > 1 ? (i32)extent[1] : 0,
    c->params.unseen_rows[1] = extent[1] > 1;
    return add_launch(plan, c, extent, true);
}

static tern_status plan_attention_blocks(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_attention_blocks_args, TERN_ATTENTION_BLOCKS_ARGS_INIT);
    tern_attention_call c = {
        .problem = {
            .args = TERN_ATTENTION_ARGS_INIT, .members = 1, .queries = a.queries, .keys = a.keys}};
    tern_attention_problem *p = &c.problem;
    TERN_TRY(tern_take_functions(a.functions, &p->functions));
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(mask, TERN_MASKS, 0),
                        TERN_FIELD(blocks, 1 << TERN_U8 | TERN_OUTPUT, 0),
                        TERN_FUNCTIONS_OPERANDS(&p->functions));
    TERN_REQUIRE_WITHIN(queries, 0, TERN_LONGEST_SEQUENCE);
    TERN_REQUIRE_WITHIN(keys, 0, TERN_LONGEST_SEQUENCE);
    TERN_REQUIRE(a.blocks->rank == 4 && tern_element_count(a.blocks) <= INT32_MAX,
                 "blocks has shape %s; expected 4 axes, and fewer than 2^31 blocks",
                 TERN_SHAPE(a.blocks));
    p->samples = a.blocks->shape[0], p->kv_heads = a.blocks->shape[1], p->args.mask = a.mask;
    TERN_TRY(tern_check_shape_is("blocks", a.blocks, 4,
                                 (int64_t[]){p->samples, p->kv_heads,
                                             tern_divide_up(a.queries, SURVEYED_BLOCK),
                                             tern_divide_up(a.keys, SURVEYED_BLOCK)}));
    TERN_TRY(tern_check_attention_options(p));
    if (!tern_element_count(a.blocks)) return TERN_OK;
    p->functions.score = p->functions.derivative = NULL;
    tern_describe_call(&c);
    c.map = a.blocks->buffer, c.params.map = tern_describe_matrix(a.blocks);
    return add_launch(plan, &c, (int64_t[]){p->samples, p->kv_heads, 1, a.queries}, false);
}

TERN_OP(attention_blocks)
