#include "api/ops/gemm/epilogue.h"

#include "api/ops/common/tiles.h"
#include "kernels/gemm/params.h"

int tern_epilogue_run(const tern_gemm_problem *p) {
    int run = 8;
    for (int i = GEMM_OUT; i < GEMM_TENSORS; i++)
        run = tern_longest_run(tern_gemm_tensor(p, i), run);
    return run;
}

int tern_epilogue_work(const tern_gemm_problem *p) {
    const tern_gemm_args *a = &p->args;
    int work = a->out->dtype == TERN_F32 || tern_epilogue_run(p) < 8 ? 3 : 1;
    for (int i = GEMM_SIDE; i < GEMM_TENSORS; i++)
        if (tern_gemm_tensor(p, i)) work += i == GEMM_BIAS ? 1 : 2;
    return work + 2 * (a->beta != 0) + 2 * (a->activation != TERN_IDENTITY) + p->drops;
}

void tern_pass_epilogue(tern_launch *launch, const tern_gemm_problem *p) {
    static const char *const types[] = {
        [GEMM_OUT] = "OUT_TYPE", "SIDE_TYPE", "BIAS_TYPE", "GATE_TYPE", "SAVED_TYPE",
        "RESIDUAL_TYPE"};
    const tern_gemm_args *a = &p->args;
    for (int i = GEMM_OUT; i < GEMM_TENSORS; i++)
        tern_define(launch, types[i], p->tensors[i].dtype);
    tern_define(launch, "LONGEST_RUN", tern_epilogue_run(p));
    tern_define(launch, "KIND", a->activation);
    tern_define(launch, "SCALES", a->alpha != 1 || a->bias);
    tern_define(launch, "ADDS_OUT", a->beta != 0);
    tern_define(launch, "DROPS", p->drops);
    tern_define(launch, "COUNTER_TYPE", tern_type_of(p->random.device_counter));
    tern_drop_rule rule = tern_drop_rule_of(a->dropout_rate);
    gemm_epilogue_params params = {
        .bias = tern_describe_matrix(tern_gemm_tensor(p, GEMM_BIAS)),
        .gate = tern_describe_matrix(tern_gemm_tensor(p, GEMM_GATE)),
        .saved = tern_describe_matrix(tern_gemm_tensor(p, GEMM_SAVED)),
        .residual = tern_describe_matrix(tern_gemm_tensor(p, GEMM_RESIDUAL)),
        .counter = tern_offset_of(p->random.device_counter),
        .inner_count = p->tensors[GEMM_OUT].shape[1],
        .key = p->random.key_start,
        .first_row = p->random.first_row,
        .alpha = a->alpha,
        .beta = a->beta,
        .keep_scale = rule.scale,
        .drop_threshold = rule.threshold,
    };
    for (int i = GEMM_BIAS; i < GEMM_TENSORS; i++) tern_pass_tensor(launch, tern_gemm_tensor(p, i));
    tern_pass_tensor(launch, p->random.device_counter);
    tern_pass_value(launch, &params, sizeof params);
}
