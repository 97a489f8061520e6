#include "api/core/args.h"
#include "api/ops/common/lists.h"
#include "api/ops/elementwise/map_many.h"

#include <tern/adamw.h>

/* For `count` counts of steps, which are `steps` unless that is NULL. */
static tern_status add_factors(tern_plan *plan, const tern_adamw_args *a, const tern_tensor *steps,
                               int64_t count, const tern_tensor *factors) {
    adamw_params params = {
        .sum_of_squares = tern_offset_of(a->sum_of_squares),
        .rate_at = tern_offset_of(a->device_learning_rate),
        .step = a->step,
        .beta = {(float)a->beta1, (float)a->beta2},
        .rest = {(float)(1 - a->beta1), (float)(1 - a->beta2)},
        .log_beta = {(float)log(a->beta1), (float)log(a->beta2)},
        .rate = a->learning_rate,
        .epsilon = a->epsilon,
        .max_norm = a->max_norm,
        .gradient_scale = a->gradient_scale,
    };
    for (int64_t first = 0; first < count; first += MAP_MANY_BUFFERS) {
        int64_t groups = tern_min(count - first, MAP_MANY_BUFFERS);
        tern_launch *launch = tern_add_launch(plan, "adamw_factors", 1, groups);
        if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
        tern_define(launch, "STEPS_TYPE", tern_type_of(steps));
        params.factors = tern_first_element(factors) + first * ADAMW_FACTORS;
        for (int i = 0; i < MAP_MANY_BUFFERS; i++) {
            const tern_tensor *one = steps && i < groups ? &steps[first + i] : NULL;
            params.steps_at[i] = tern_offset_of(one);
            tern_pass_tensor(launch, one);
        }
        tern_pass_tensor(launch, factors);
        tern_pass_tensor(launch, a->sum_of_squares);
        tern_pass_tensor(launch, a->device_learning_rate);
        tern_pass_value(launch, &params, sizeof params);
    }
    return TERN_OK;
}

static tern_status check_step_count(const tern_plan *plan, const tern_tensor *counts, int64_t i) {
    TERN_CHECK_OPERANDS(
        plan, {"device_step_counts", &counts[i], TERN_INDICES | TERN_OUTPUT | TERN_ONE_ELEMENT, 0});
    return tern_check_dtype_is("device_step_counts", &counts[i], "the first", counts->dtype);
}

static const tern_tensor *master_of(const tern_adamw_args *a, int64_t i) {
    static const tern_tensor none;
    if (!a->master_weights || !memcmp(&a->master_weights[i], &none, sizeof none)) return NULL;
    return &a->master_weights[i];
}

/* Checks the i-th tensors, and makes them the map's views. */
static tern_status take_tensors(const tern_plan *plan, const tern_adamw_args *a, int64_t i,
                                tern_map *map) {
    const tern_tensor *master = master_of(a, i);
    const tern_operand weight = {"weights", &a->weights[i], TERN_FLOAT_OUTPUT, 0};
    const tern_operand operands[] = {
        master ? (tern_operand){"master_weights", master, TERN_ONLY_F32 | TERN_OUTPUT, 0} : weight,
        {"gradients", &a->gradients[i], TERN_FLOATS, 0},
        {"first_moments", &a->first_moments[i], TERN_FLOAT_OUTPUT, 0},
        {"second_moments", &a->second_moments[i], TERN_FLOAT_OUTPUT, 0},
        weight};
    TERN_TRY(tern_map_operands(plan, map, operands, master ? 5 : 4));
    TERN_TRY(tern_check_shape_is("gradients", &a->gradients[i], a->weights[i].rank,
                                 a->weights[i].shape));
    map->reads = 0xf;
    map->constants.scale = a->weight_decays ? a->weight_decays[i] : a->weight_decay;
    TERN_REQUIRE(map->constants.scale >= 0 && isfinite(map->constants.scale),
                 "weight_decays is %g; expected a finite number, 0 or more",
                 (double)map->constants.scale);
    return TERN_OK;
}

static tern_status plan_adamw(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_adamw_args, TERN_ADAMW_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, beta1);
    TERN_REQUIRE_MEANT(a, beta2);
    TERN_REQUIRE_MEANT(a, epsilon);
    TERN_REQUIRE_MEANT(a, gradient_scale);
    TERN_REQUIRE_MEANT(a, learning_rate);
    TERN_REQUIRE_MEANT(a, weight_decay);
    TERN_REQUIRE_MEANT(a, max_norm);
    TERN_REQUIRE_WITHIN(count, 0, INT32_MAX);
    TERN_REQUIRE(!a.count || (a.weights && a.gradients && a.first_moments && a.second_moments),
                 "weights, gradients, first_moments or second_moments is NULL");
    TERN_REQUIRE(!a.device_steps || !a.device_step_counts,
                 "device_steps and device_step_counts are both given; expected at most one");
    const tern_tensor *steps = a.device_step_counts ? a.device_step_counts : a.device_steps;
    TERN_REQUIRE(steps || a.step >= 1, "step is %" PRId64 "; expected 1 or more", a.step);
    TERN_REQUIRE(a.beta1 >= 0 && a.beta1 < 1 && a.beta2 >= 0 && a.beta2 < 1,
                 "beta1 and beta2 are %g and %g; expected 0 <= beta < 1", a.beta1, a.beta2);
    TERN_REQUIRE_WITHIN(learning_rate, 0, FLT_MAX);
    TERN_REQUIRE_WITHIN(epsilon, 0, FLT_MAX);
    TERN_REQUIRE_WITHIN(weight_decay, 0, FLT_MAX);
    TERN_REQUIRE_WITHIN(max_norm, 0, INFINITY);
    TERN_REQUIRE_FINITE(gradient_scale);
    TERN_REQUIRE(a.sum_of_squares || a.max_norm >= FLT_MAX,
                 "max_norm is set, but there is no sum_of_squares to clip by");
    enum { SCALAR = TERN_OPTIONAL | TERN_ONE_ELEMENT };
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(sum_of_squares, TERN_ONLY_F32 | SCALAR, 0),
                        TERN_FIELD(device_learning_rate, TERN_ONLY_F32 | SCALAR, 0),
                        TERN_FIELD(device_steps, TERN_INDICES | TERN_OUTPUT | SCALAR, 0));

    for (int64_t i = 0; a.device_step_counts && i < a.count; i++) {
        tern_status status = check_step_count(plan, steps, i);
        if (status) return tern_explain_entry(i), status;
    }

    int64_t counts = a.device_step_counts ? a.count : 1;
    tern_tensor factors = tern_add_scratch(plan, TERN_F32, 2, (int64_t[]){counts, ADAMW_FACTORS});
    TERN_TRY(add_factors(plan, &a, steps, counts, &factors));
    tern_map_batches batches = {0};
    for (int64_t i = 0; i < a.count; i++) {
        tern_map map = {.formula = MAP_ADAMW, .extra = &factors};
        map.constants.integer = a.device_step_counts ? i : 0;
        tern_status status = take_tensors(plan, &a, i, &map);
        if (status) return tern_explain_entry(i), status;
        if (tern_element_count(map.views))
            TERN_TRY(tern_is_flat(&map) ? tern_batch_map(plan, &batches, &map)
                                        : tern_add_map(plan, &map));
    }
    const tern_list lists[] = {{"weights", a.weights, a.count, true},
                               {"gradients", a.gradients, a.count, false},
                               {"first_moments", a.first_moments, a.count, true},
                               {"second_moments", a.second_moments, a.count, true},
                               {"master_weights", a.master_weights, a.count, true},
                               {"sum_of_squares", a.sum_of_squares, 1, false},
                               {"device_learning_rate", a.device_learning_rate, 1, false},
                               {"device_steps", a.device_steps, 1, true},
                               {"device_step_counts", a.device_step_counts, a.count, true}};
    TERN_TRY(tern_check_apart(plan, lists, TERN_COUNT(lists)));
    return tern_finish_batches(plan, &batches);
}

TERN_OP(adamw)
