#include "api/ops/indexing/experts.h"

tern_status tern_check_tokens(const char *name, const tern_tensor *tokens,
                              const tern_tensor *pairs) {
    TERN_REQUIRE(tokens->rank == 2 && tokens->shape[0] == pairs->shape[0] &&
                     tokens->shape[1] <= 1 << 30,
                 "%s has shape %s; expected [%" PRId64 ", C], with at most 2^30 columns", name,
                 TERN_SHAPE(tokens), pairs->shape[0]);
    return TERN_OK;
}

tern_status tern_check_expert_rows(const char *name, const tern_tensor *rows,
                                   const tern_tensor *tokens, const tern_tensor *pairs) {
    if (!rows) return TERN_OK;
    return tern_check_shape_is(name, rows, 2,
                               (int64_t[]){tern_element_count(pairs), tokens->shape[1]});
}

static int run_for(const tern_tensor *a, const tern_tensor *b, const tern_tensor *c) {
    return tern_longest_run(a, tern_longest_run(b, tern_longest_run(c, 8)));
}

/* What both passes have. `p` gets its part of it. */
static void pass_choices(tern_launch *launch, const tern_tensor *rows, const tern_tensor *places,
                         const tern_tensor *weights, const tern_tensor *tokens, int run,
                         combine_params *p) {
    tern_define(launch, "ROWS_TYPE", tern_type_of(rows));
    tern_define(launch, "PLACE_TYPE", places->dtype);
    tern_define(launch, "WEIGHT_TYPE", tern_type_of(weights));
    tern_define(launch, "TOKENS_TYPE", tokens->dtype);
    tern_define(launch, "RUN", run);
    tern_define(launch, "AT_ONCE", tern_min(places->shape[1], 8));
    tern_pass_tensor(launch, rows);
    tern_pass_tensor(launch, places);
    tern_pass_tensor(launch, weights);
    tern_pass_tensor(launch, tokens);
    p->rows = tern_experts_matrix(rows), p->places = tern_experts_matrix(places);
    p->weights = tern_experts_matrix(weights), p->tokens = tern_experts_matrix(tokens);
    p->pairs = (i32)tern_element_count(places), p->choices = (i32)places->shape[1];
    p->width = tokens->shape[1];
}

static tern_status plan_combine(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_combine_args, TERN_COMBINE_ARGS_INIT);
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(rows, TERN_FLOATS, 0), TERN_FIELD(places, TERN_INDICES, 0),
                        TERN_FIELD(out, TERN_FLOAT_OUTPUT, 1),
                        TERN_FIELD(weights, TERN_OPTIONAL_FLOATS, 0),
                        TERN_FIELD(residual, TERN_OPTIONAL_FLOATS, 1));
    TERN_TRY(tern_check_pairs("places", a.places));
    TERN_TRY(tern_check_tokens("out", a.out, a.places));
    TERN_TRY(tern_check_expert_rows("rows", a.rows, a.out, a.places));
    TERN_TRY(tern_check_shape_is("weights", a.weights, 2, a.places->shape));
    TERN_TRY(tern_check_shape_is("residual", a.residual, 2, a.out->shape));
    if (!tern_element_count(a.out)) return TERN_OK;

    int run = run_for(a.rows, a.out, a.residual), threads = tern_group_size(plan->limits, 128);
    combine_params params = {.residual = tern_experts_matrix(a.residual),
                             .runs = tern_divisor(a.out->shape[1] / run),
                             .threads = tern_element_count(a.out) / run};
    tern_launch *launch =
        tern_add_launch(plan, "combine", threads, tern_divide_up(params.threads, threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    pass_choices(launch, a.rows, a.places, a.weights, a.out, run, &params);
    tern_define(launch, "RESIDUAL_TYPE", tern_type_of(a.residual));
    tern_pass_tensor(launch, a.residual);
    tern_pass_buffer(launch, &tern_faults_buffer);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

tern_status tern_add_combine_backward(tern_plan *plan, const tern_combine_backward_args *a) {
    if (!(a->drows || a->dweights) || !a->places->shape[0]) return TERN_OK;
    const tern_tensor *rows = a->dweights ? a->rows : NULL;
    int run = run_for(rows, a->dout, a->drows);
    int64_t threads = tern_max(tern_min(tern_power_of_two(a->dout->shape[1] / run), 128), 32);
    tern_launch *launch = tern_add_launch(
        plan, "combine_backward", tern_group_size(plan->limits, (int)threads), a->places->shape[0]);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    combine_params params = {.drows = tern_experts_matrix(a->drows),
                             .dweights = tern_experts_matrix(a->dweights)};
    pass_choices(launch, rows, a->places, a->weights, a->dout, run, &params);
    tern_define(launch, "DROWS_TYPE", tern_type_of(a->drows));
    tern_define(launch, "DWEIGHT_TYPE", tern_type_of(a->dweights));
    tern_pass_tensor(launch, a->drows);
    tern_pass_tensor(launch, a->dweights);
    tern_pass_buffer(launch, &tern_faults_buffer);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static tern_status plan_combine_backward(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_combine_backward_args, TERN_COMBINE_BACKWARD_ARGS_INIT);
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(dout, TERN_FLOATS, 0), TERN_FIELD(places, TERN_INDICES, 0),
                        TERN_FIELD(weights, TERN_OPTIONAL_FLOATS, 0),
                        TERN_FIELD(rows, a.dweights ? TERN_FLOATS : TERN_OPTIONAL_FLOATS, 1),
                        TERN_FIELD(drows, TERN_OPTIONAL_FLOAT_OUTPUT, 1),
                        TERN_FIELD(dweights, TERN_OPTIONAL_FLOAT_OUTPUT, 0));
    TERN_TRY(tern_check_pairs("places", a.places));
    TERN_TRY(tern_check_tokens("dout", a.dout, a.places));
    TERN_TRY(tern_check_expert_rows("rows", a.rows, a.dout, a.places));
    TERN_TRY(tern_check_expert_rows("drows", a.drows, a.dout, a.places));
    TERN_TRY(tern_check_shape_is("weights", a.weights, 2, a.places->shape));
    TERN_TRY(tern_check_shape_is("dweights", a.dweights, 2, a.places->shape));
    return tern_add_combine_backward(plan, &a);
}

TERN_OP(combine)
TERN_OP(combine_backward)
