#include "api/core/args.h"
#include "api/ops/rowwise/row.h"

#include <tern/softmax.h>

/* With no `losses`, it only counts. */
static tern_status add_totals(tern_plan *plan, const tern_cross_entropy_args *a,
                              const tern_tensor *mean_factor, const tern_tensor *losses,
                              const tern_tensor *valid_count) {
    const tern_tensor *loss = losses ? a->loss : NULL;
    loss_totals_params params = {
        .rows = tern_element_count(a->labels),
        .ignore_index = a->ignore_index,
        .losses = tern_offset_of(losses),
        .mean_factor = tern_first_element(mean_factor),
        .loss = tern_offset_of(loss),
        .valid_count = tern_offset_of(valid_count),
    };
    tern_launch *launch = tern_add_launch(
        plan, "loss_totals", tern_group_size(plan->limits, plan->limits->is_cpu ? 16 : 1024), 1);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "RANK",
                tern_describe_rows(&a->labels, 1, a->labels->rank, &params.axes, &params.labels));
    tern_define(launch, "LABEL_TYPE", a->labels->dtype);
    tern_define(launch, "LOSS_TYPE", tern_type_of(loss));
    tern_define(launch, "COUNT_TYPE", tern_type_of(valid_count));
    tern_define(launch, "IS_MEAN", a->reduction == TERN_REDUCE_MEAN);
    tern_pass_tensor(launch, a->labels);
    tern_pass_tensor(launch, mean_factor);
    tern_pass_tensor(launch, loss);
    tern_pass_tensor(launch, valid_count);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static tern_status add_rows(tern_plan *plan, const tern_cross_entropy_args *a,
                            const tern_tensor *losses, const tern_tensor *mean_factor) {
    tern_tensor dloss;
    if (a->dloss) {
        dloss = *a->dloss;
        if (tern_element_count(&dloss) == 1) dloss.rank = 0;
        TERN_TRY(tern_broadcast("dloss", &dloss, a->labels->rank, a->labels->shape, &dloss));
    }
    tern_row_job job = {"cross_entropy",
                        {a->logits, a->dlogits, a->labels, losses, a->dloss ? &dloss : NULL},
                        {"LOGITS_TYPE", "DLOGITS_TYPE", "LABEL_TYPE", "LOSS_TYPE", "DLOSS_TYPE"},
                        5,
                        .use = a->dlogits ? TERN_ROW_HELD : TERN_ROW_STREAMED};
    tern_launch *launch;
    TERN_TRY(tern_add_rows(plan, &job, &launch));
    if (!launch) return TERN_OK;
    tern_define(launch, "SMOOTHS", a->label_smoothing > 0);
    tern_pass_tensor(launch, mean_factor);
    tern_pass_buffer(launch, &tern_faults_buffer);
    cross_entropy_params params = {a->ignore_index, tern_offset_of(mean_factor), a->label_smoothing,
                                   1 / (float)tern_width_of(a->logits)};
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static tern_status plan_cross_entropy(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_cross_entropy_args, TERN_CROSS_ENTROPY_ARGS_INIT);
    TERN_REQUIRE_MEANT(a, ignore_index);
    TERN_REQUIRE_MEANT(a, reduction);
    TERN_REQUIRE_WITHIN(reduction, TERN_REDUCE_NONE, TERN_REDUCE_MEAN);
    TERN_REQUIRE_WITHIN(label_smoothing, 0, 1);
    unsigned reduced = a.reduction == TERN_REDUCE_NONE ? 0 : TERN_ONE_ELEMENT;
    const tern_operand operands[] = {
        TERN_FIELD(logits, TERN_FLOATS, 1),
        TERN_FIELD(dlogits, TERN_OPTIONAL_FLOAT_OUTPUT, 1),
        TERN_FIELD(labels, TERN_INDICES, 0),
        TERN_FIELD(loss, TERN_OPTIONAL_FLOAT_OUTPUT | reduced, 0),
        TERN_FIELD(dloss, TERN_OPTIONAL_FLOATS | reduced, 0),
        TERN_FIELD(valid_count, TERN_INDICES | TERN_OPTIONAL | TERN_OUTPUT | TERN_ONE_ELEMENT, 0)};
    TERN_TRY(tern_check_operands(plan->device, operands, TERN_COUNT(operands)));
    TERN_TRY(tern_check_rows(operands, 2,
                             reduced                                       ? 3
                             : a.dloss && tern_element_count(a.dloss) == 1 ? 4
                                                                           : 5));
    TERN_REQUIRE(tern_width_of(a.logits) >= 1, "logits has shape %s; expected at least one class",
                 TERN_SHAPE(a.logits));
    TERN_REQUIRE(a.loss || a.dlogits || a.valid_count,
                 "loss, dlogits and valid_count are all NULL");

    bool counts_first = a.dlogits && a.reduction == TERN_REDUCE_MEAN, sums = a.loss && reduced;
    tern_tensor mean_factor = {0}, losses = {0};
    if (counts_first || sums || a.valid_count)
        mean_factor = tern_add_scratch(plan, TERN_F32, 0, NULL);
    if (sums) losses = tern_add_scratch(plan, TERN_F32, a.labels->rank, a.labels->shape);
    if (counts_first || (a.valid_count && !sums))
        TERN_TRY(add_totals(plan, &a, &mean_factor, NULL, sums ? NULL : a.valid_count));
    if (a.loss || a.dlogits)
        TERN_TRY(add_rows(plan, &a, sums ? &losses : a.loss, counts_first ? &mean_factor : NULL));
    return sums ? add_totals(plan, &a, &mean_factor, &losses, a.valid_count) : TERN_OK;
}

TERN_OP(cross_entropy)
