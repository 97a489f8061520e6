#include "api/core/args.h"
#include "api/ops/common/random_keys.h"
#include "api/ops/rowwise/row.h"
#include "kernels/reduce/sample_params.h"

#include <float.h>
#include <tern/sampling.h>

static sample_setting setting_of(const tern_tensor *t, float otherwise) {
    return (sample_setting){tern_offset_of(t), t && t->rank ? tern_stride(t, 0) : 0,
                            tern_type_of(t), otherwise};
}

static bool penalizes(const tern_sample_args *a) {
    return a->repetition_penalties || a->repetition_penalty != 1;
}

/* Adds either kernel, up to the arguments that only the last has. */
static tern_status add_pass(tern_plan *plan, const tern_sample_args *a, const tern_randomness *r,
                            const tern_row_job *job, tern_launch **added) {
    TERN_TRY(tern_add_rows(plan, job, added));
    tern_launch *launch = *added;
    tern_define(launch, "CAPS", a->softcap > 0);
    tern_define(launch, "PENALIZES", penalizes(a));
    const tern_tensor *settings[] = {a->temperatures, a->top_ks, a->top_ps, a->min_ps,
                                     a->repetition_penalties};
    for (int i = 0; i < TERN_COUNT(settings); i++) tern_pass_tensor(launch, settings[i]);
    sample_params params = {setting_of(a->temperatures, a->temperature),
                            setting_of(a->top_ks, 0),
                            setting_of(a->top_ps, a->top_p),
                            setting_of(a->min_ps, a->min_p),
                            setting_of(a->repetition_penalties, a->repetition_penalty),
                            setting_of(a->seeds, 0),
                            setting_of(a->positions, 0),
                            setting_of(r->device_counter, 0),
                            r->seed,
                            r->site,
                            r->counter,
                            (u64)r->sample_offset,
                            a->top_k,
                            a->softcap};
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static tern_status check_sample(const tern_plan *plan, tern_sample_args a,
                                const tern_randomness *r) {
    enum { WHOLES = TERN_INDICES | TERN_OPTIONAL, REALS = TERN_ONLY_F32 | TERN_OPTIONAL };
    const tern_operand operands[] = {
        TERN_FIELD(logits, TERN_FLOATS, 0),
        TERN_FIELD(seen, 1 << TERN_BOOL | 1 << TERN_U8 | TERN_OUTPUT | TERN_OPTIONAL, 0),
        TERN_FIELD(tokens, TERN_INDICES | TERN_OUTPUT, 0),
        TERN_FIELD(seeds, WHOLES, 0),
        TERN_FIELD(positions, WHOLES, 0),
        TERN_FIELD(temperatures, REALS, 0),
        TERN_FIELD(top_ks, WHOLES, 0),
        TERN_FIELD(top_ps, REALS, 0),
        TERN_FIELD(min_ps, REALS, 0),
        TERN_FIELD(repetition_penalties, REALS, 0),
        {"device_counter", r->device_counter, WHOLES | TERN_ONE_ELEMENT, 0}};
    TERN_TRY(tern_check_operands(plan->device, operands, TERN_COUNT(operands)));
    TERN_REQUIRE(a.logits->rank == 2 && a.logits->shape[1] >= 1 && a.logits->shape[1] <= 1 << 22,
                 "logits has shape %s; expected [B, V], with V from 1 to 2^22",
                 TERN_SHAPE(a.logits));
    TERN_REQUIRE(a.seen || !penalizes(&a), "seen is NULL, and a repetition penalty needs it");
    return tern_check_rows(operands, 2, TERN_COUNT(operands) - 1);
}

static tern_status plan_sample(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_sample_args, TERN_SAMPLE_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, temperature);
    TERN_REQUIRE_MEANT(a, top_p);
    TERN_REQUIRE_WITHIN(temperature, 0, FLT_MAX);
    TERN_REQUIRE_WITHIN(top_k, 0, INT32_MAX);
    TERN_REQUIRE_WITHIN(top_p, 0, 1);
    TERN_REQUIRE_WITHIN(min_p, 0, 1);
    TERN_REQUIRE_WITHIN(repetition_penalty, FLT_MIN, FLT_MAX);
    TERN_REQUIRE_WITHIN(softcap, 0, FLT_MAX);
    bool draws = a.temperatures || a.temperature > 0;
    tern_randomness r = TERN_RANDOMNESS_INIT;
    if (draws || a.randomness) TERN_TRY(tern_take_randomness(a.randomness, &r));
    TERN_TRY(check_sample(plan, a, &r));
    if (!a.logits->shape[0]) return TERN_OK;

    tern_tensor floors;
    tern_row_job job = {
        "sample_top_k",  {a.logits, a.seen}, {"LOGITS_TYPE"}, 3, .use = TERN_ROW_IN_ONE_GROUP,
        .branches = true};
    tern_launch *launch;
    if (draws && (a.top_ks || a.top_k)) {
        floors = tern_add_scratch(plan, TERN_F32, 1, a.logits->shape), job.tensors[2] = &floors;
        TERN_TRY(add_pass(plan, &a, &r, &job, &launch));
    }
    job.entry = "sample", job.use = TERN_ROW_STREAMED;
    job.tensors[job.count] = a.tokens, job.types[job.count++] = "TOKEN_TYPE";
    TERN_TRY(add_pass(plan, &a, &r, &job, &launch));
    tern_define(launch, "DRAWS", draws);
    tern_define(launch, "HAS_TOP_K", job.tensors[2] != NULL);
    tern_pass_tensor(launch, a.seeds);
    tern_pass_tensor(launch, a.positions);
    tern_pass_tensor(launch, r.device_counter);
    tern_pass_buffer(launch, &tern_faults_buffer);
    return TERN_OK;
}

TERN_OP(sample)
