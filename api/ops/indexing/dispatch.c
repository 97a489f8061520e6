#include "api/ops/indexing/experts.h"

/* Up to FEW_PAIRS, that each pair looks at all the others costs less than more launches would. */
enum { FEW_PAIRS = 2048, MOST_PIECES = 1024 };

static tern_launch *add_step(tern_plan *plan, const char *entry, const tern_dispatch_args *a,
                             const dispatch_params *params, int threads, int64_t groups, int run) {
    tern_launch *launch = tern_add_launch(plan, entry, threads, groups);
    if (!launch) return NULL;
    tern_define(launch, "INDEX_TYPE", a->indices->dtype);
    tern_define(launch, "PLACE_TYPE", a->places->dtype);
    tern_define(launch, "END_TYPE", a->group_ends->dtype);
    tern_define(launch, "RUN", run);
    tern_pass_tensor(launch, a->indices);
    tern_pass_tensor(launch, a->places);
    tern_pass_tensor(launch, a->group_ends);
    tern_pass_buffer(launch, &tern_faults_buffer);
    tern_pass_value(launch, params, sizeof *params);
    return launch;
}

static tern_status dispatch_few(tern_plan *plan, const tern_dispatch_args *a, dispatch_params p) {
    int run = tern_longest_run(a->x, tern_longest_run(a->rows, 8)),
        threads = tern_group_size(plan->limits, plan->limits->is_cpu ? 1 : 256);
    tern_launch *launch = add_step(plan, "dispatch_few", a, &p, threads, p.pairs + p.experts, run);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "X_TYPE", tern_type_of(a->x));
    tern_define(launch, "ROWS_TYPE", tern_type_of(a->rows));
    tern_pass_tensor(launch, a->x);
    tern_pass_tensor(launch, a->rows);
    return TERN_OK;
}

static tern_status add_scan(tern_plan *plan, int64_t lists, scan_params params) {
    tern_launch *launch = tern_add_launch(plan, "scan", tern_group_size(plan->limits, 256), lists);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_pass_buffer(launch, &tern_scratch_buffer);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static int64_t add_words(tern_plan *plan, int64_t count) {
    tern_tensor words = tern_add_scratch(plan, TERN_I32, 1, &count);
    return tern_first_element(&words);
}

/* A pair's place is the sum of three counts: the pairs of earlier experts, its expert's in earlier
 * pieces, and its expert's earlier in its piece. */
static tern_status dispatch_many(tern_plan *plan, const tern_dispatch_args *a, dispatch_params p) {
    int threads = tern_group_size(plan->limits, 256), kinds = p.experts + 1;
    p.piece_pairs = (i32)tern_divide_up(p.pairs, (int64_t)MOST_PIECES * threads) * threads;
    int64_t pieces = tern_divide_up(p.pairs, p.piece_pairs);
    p.ranks = add_words(plan, p.pairs), p.counts = add_words(plan, pieces * kinds);
    p.totals = add_words(plan, kinds);

    tern_launch *launch = add_step(plan, "dispatch_count", a, &p, threads, pieces, 1);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_pass_buffer(launch, &tern_scratch_buffer);
    TERN_TRY(add_scan(plan, kinds, (scan_params){{p.counts, 1, kinds}, p.totals, pieces}));
    TERN_TRY(add_scan(plan, 1, (scan_params){{p.totals, 0, 1}, -1, kinds}));
    launch = add_step(plan, "dispatch_place", a, &p, threads,
                      tern_divide_up(tern_max(p.pairs, p.experts), threads), 1);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_pass_buffer(launch, &tern_scratch_buffer);
    return tern_add_combine_backward(
        plan, &(tern_combine_backward_args){.dout = a->x, .places = a->places, .drows = a->rows});
}

static tern_status plan_dispatch(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_dispatch_args, TERN_DISPATCH_ARGS_INIT);
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(indices, TERN_INDICES, 0),
                        TERN_FIELD(group_ends, TERN_INDICES | TERN_OUTPUT, 0),
                        TERN_FIELD(places, TERN_INDICES | TERN_OUTPUT, 0),
                        TERN_FIELD(x, a.rows ? TERN_FLOATS : TERN_OPTIONAL_FLOATS, 0),
                        TERN_FIELD(rows, a.x ? TERN_FLOAT_OUTPUT : TERN_OPTIONAL_FLOAT_OUTPUT, 0));
    TERN_TRY(tern_check_pairs("indices", a.indices));
    TERN_TRY(tern_check_shape_is("places", a.places, 2, a.indices->shape));
    TERN_REQUIRE(a.group_ends->rank == 1 && a.group_ends->shape[0] >= 1 &&
                     a.group_ends->shape[0] <= TERN_MOST_EXPERTS,
                 "group_ends has shape %s; expected [E], with E from 1 to %d",
                 TERN_SHAPE(a.group_ends), TERN_MOST_EXPERTS);
    if (a.x) TERN_TRY(tern_check_tokens("x", a.x, a.indices));
    TERN_TRY(tern_check_expert_rows("rows", a.rows, a.x, a.indices));
    dispatch_params params = {tern_experts_matrix(a.indices),
                              tern_experts_matrix(a.places),
                              tern_experts_matrix(a.group_ends),
                              tern_experts_matrix(a.x),
                              tern_experts_matrix(a.rows),
                              tern_divisor(a.indices->shape[1]),
                              .pairs = (i32)tern_element_count(a.indices),
                              .experts = (i32)a.group_ends->shape[0],
                              .width = a.x ? (i32)a.x->shape[1] : 0};
    return (params.pairs <= FEW_PAIRS ? dispatch_few : dispatch_many)(plan, &a, params);
}

TERN_OP(dispatch)
