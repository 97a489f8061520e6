#include "api/ops/rowwise/loss.h"

#include "api/core/args.h"

#include <float.h>

enum { MOST_ROWS_OF_A_GROUP = 16384, SHARE_ROWS = 1024, MOST_SHARES = 512 };

static bool counts_first(const tern_loss *l) {
    return l->has_gradient && l->args.reduction == TERN_REDUCE_MEAN;
}

static bool is_summed(const tern_loss *l) {
    return l->args.loss && l->args.reduction != TERN_REDUCE_NONE;
}

/* With no `loss`, it only counts. */
static tern_status add_totals(tern_plan *plan, const tern_loss *l, const tern_tensor *loss,
                              const tern_tensor *valid_count) {
    const tern_cross_entropy_args *a = &l->args;
    const tern_tensor *weights = a->labels ? a->class_weights : NULL;
    loss_totals_params params = {
        .weights = tern_describe_vector(weights),
        .rows = tern_element_count(&l->rows),
        .classes = l->classes,
        .ignore_index = a->ignore_index,
        .losses = loss ? tern_first_element(&l->losses) : 0,
        .mean_factor = tern_first_element(&l->mean_factor),
        .loss = tern_offset_of(loss),
        .valid_count = tern_offset_of(valid_count),
    };
    if (params.rows > MOST_ROWS_OF_A_GROUP) {
        params.shares = tern_min(tern_divide_up(params.rows, SHARE_ROWS), MOST_SHARES);
        tern_tensor shares = tern_add_scratch(plan, TERN_F32, 2, (int64_t[]){params.shares, 4});
        params.shares_at = tern_first_element(&shares);
    }
    int threads = tern_group_size(plan->limits, plan->limits->is_cpu ? 16
                                                : params.shares      ? 256
                                                                     : 1024);
    for (int writes_shares = params.shares > 0; writes_shares >= 0; writes_shares--) {
        tern_launch *launch =
            tern_add_launch(plan, "loss_totals", threads, writes_shares ? params.shares : 1);
        if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
        tern_define(launch, "RANK",
                    a->labels ? tern_describe_rows(&a->labels, 1, a->labels->rank, &params.axes,
                                                   &params.labels)
                              : 1);
        tern_define(launch, "WRITES_SHARES", writes_shares);
        tern_define(launch, "READS_SHARES", params.shares && !writes_shares);
        tern_define(launch, "LABEL_TYPE", tern_type_of(a->labels));
        tern_define(launch, "WEIGHT_TYPE", tern_type_of(weights));
        tern_define(launch, "LOSS_TYPE", tern_type_of(loss));
        tern_define(launch, "COUNT_TYPE", tern_type_of(valid_count));
        tern_define(launch, "IS_MEAN", a->reduction == TERN_REDUCE_MEAN);
        tern_pass_tensor(launch, a->labels);
        tern_pass_tensor(launch, weights);
        tern_pass_tensor(launch, &l->mean_factor);
        tern_pass_tensor(launch, loss);
        tern_pass_tensor(launch, valid_count);
        tern_pass_value(launch, &params, sizeof params);
    }
    return TERN_OK;
}

static tern_status check_loss(const tern_loss *l) {
    const tern_cross_entropy_args a = l->args;
    TERN_REQUIRE_MEANT(a, ignore_index);
    TERN_REQUIRE_MEANT(a, reduction);
    TERN_REQUIRE_WITHIN(reduction, TERN_REDUCE_NONE, TERN_REDUCE_MEAN);
    TERN_REQUIRE_WITHIN(label_smoothing, 0, 1);
    TERN_REQUIRE_WITHIN(z_loss, 0, FLT_MAX);
    TERN_REQUIRE_WITHIN(softcap, 0, FLT_MAX);
    TERN_TRY(tern_check_shape_is("class_weights", a.class_weights, 1, &l->classes));
    TERN_TRY(tern_check_shape_is("labels", a.labels, l->rows.rank, l->rows.shape));
    if (a.reduction != TERN_REDUCE_NONE) return TERN_OK;
    TERN_TRY(tern_check_shape_is("loss", a.loss, l->rows.rank, l->rows.shape));
    if (!a.dloss || tern_element_count(a.dloss) == 1) return TERN_OK;
    return tern_check_shape_is("dloss", a.dloss, l->rows.rank, l->rows.shape);
}

tern_status tern_begin_loss(tern_plan *plan, tern_loss *l) {
    const tern_cross_entropy_args *a = &l->args;
    TERN_TRY(check_loss(l));
    if (a->dloss) {
        l->dloss = *a->dloss;
        if (tern_element_count(a->dloss) == 1) l->dloss.rank = 0;
        TERN_TRY(tern_broadcast("dloss", &l->dloss, l->rows.rank, l->rows.shape, &l->dloss));
    }
    if (counts_first(l) || is_summed(l) || a->valid_count)
        l->mean_factor = tern_add_scratch(plan, TERN_F32, 0, NULL);
    if (a->loss)
        l->losses =
            is_summed(l) ? tern_add_scratch(plan, TERN_F32, l->rows.rank, l->rows.shape) : *a->loss;
    const tern_tensor *valid_count = is_summed(l) ? NULL : a->valid_count;
    return counts_first(l) || valid_count ? add_totals(plan, l, NULL, valid_count) : TERN_OK;
}

tern_status tern_add_loss_rows(tern_plan *plan, const tern_loss *l, const tern_tensor *logits,
                               const tern_tensor *dlogits, int64_t first_row) {
    const tern_cross_entropy_args *a = &l->args;
    if (!a->loss && !dlogits) return TERN_OK;
    tern_row_job job = {"cross_entropy",
                        {logits, dlogits, a->labels, a->loss ? &l->losses : NULL,
                         a->dloss ? &l->dloss : NULL, a->probabilities},
                        {"LOGITS_TYPE", "DLOGITS_TYPE", "LABEL_TYPE", "LOSS_TYPE", "DLOSS_TYPE",
                         "PROBABILITY_TYPE"},
                        6,
                        .use = dlogits ? TERN_ROW_HELD : TERN_ROW_STREAMED,
                        .has_long_ending = true};
    /* Labels alone need one weight in a row, wherever it lies. */
    if (a->class_weights && (a->label_smoothing > 0 || a->probabilities))
        job.vectors[0] = a->class_weights, job.is_aligned_to_columns = true;
    tern_tensor parts[ROW_TENSORS];
    for (int i = 2; i < job.count && l->rows.rank == 1; i++)
        if (job.tensors[i]) {
            parts[i] = tern_sliced(*job.tensors[i], 0, first_row, first_row + logits->shape[0]);
            job.tensors[i] = &parts[i];
        }
    tern_launch *launch;
    TERN_TRY(tern_add_rows(plan, &job, &launch));
    if (!launch) return TERN_OK;
    tern_define(launch, "WEIGHT_TYPE", tern_type_of(a->class_weights));
    tern_define(launch, "SMOOTHS", a->label_smoothing > 0);
    tern_define(launch, "CAPS", a->softcap > 0);
    tern_define(launch, "HAS_Z_LOSS", a->z_loss > 0);
    tern_pass_tensor(launch, a->class_weights);
    tern_pass_tensor(launch, counts_first(l) ? &l->mean_factor : NULL);
    tern_pass_buffer(launch, &tern_faults_buffer);
    cross_entropy_params params = {
        .weights = tern_describe_vector(a->class_weights),
        .ignore_index = a->ignore_index,
        .mean_factor = counts_first(l) ? tern_first_element(&l->mean_factor) : 0,
        .cap = {a->softcap, 1 / fmaxf(a->softcap, FLT_MIN)},
        .even = a->label_smoothing / (float)l->classes,
        .kept = 1 - a->label_smoothing,
        .z_loss = a->z_loss,
    };
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

tern_status tern_end_loss(tern_plan *plan, const tern_loss *l) {
    return is_summed(l) ? add_totals(plan, l, l->args.loss, l->args.valid_count) : TERN_OK;
}
