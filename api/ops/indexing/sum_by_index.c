#include "api/ops/indexing/sum_by_index.h"

#include "api/ops/common/layout.h"
#include "kernels/indexing/params.h"

static int group_size(const tern_plan *plan) { return tern_group_size(plan->limits, 256); }

static tern_status add_merge(tern_plan *plan, merge_runs_params params) {
    tern_launch *launch =
        tern_add_launch(plan, "merge_runs", group_size(plan),
                        tern_divide_up(params.count * MERGE_LANES, group_size(plan)));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_pass_buffer(launch, &tern_scratch_buffer);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

static tern_status add_run_sort(tern_plan *plan, const tern_tensor *indices, int64_t limit,
                                int fault, const tern_tensor *keys) {
    sort_runs_params params = {
        .count = keys->shape[0], .limit = limit, .keys = tern_first_element(keys), .fault = fault};
    tern_launch *launch = tern_add_launch(plan, "sort_runs", group_size(plan),
                                          tern_divide_up(params.count, SORT_RUN));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "INDEX_TYPE", indices->dtype);
    tern_define(launch, "RANK",
                tern_describe_rows(&indices, 1, indices->rank, &params.axes, &params.indices));
    tern_pass_tensor(launch, indices);
    tern_pass_buffer(launch, &tern_scratch_buffer);
    tern_pass_buffer(launch, fault == TERN_NO_FAULT ? NULL : &tern_faults_buffer);
    tern_pass_value(launch, &params, sizeof params);
    return TERN_OK;
}

tern_status tern_add_index_sort(tern_plan *plan, const tern_tensor *indices, int64_t limit,
                                int fault, tern_tensor *sorted) {
    int64_t count = tern_element_count(indices);
    TERN_REQUIRE(count <= INT32_MAX && limit <= INT32_MAX,
                 "%" PRId64 " indices into %" PRId64 " rows; expected fewer than 2^31 of each",
                 count, limit);
    tern_tensor keys = tern_add_scratch(plan, TERN_I64, 1, &count),
                spare = tern_add_scratch(plan, TERN_I64, 1, &count);
    if (count) TERN_TRY(add_run_sort(plan, indices, limit, fault, &keys));
    for (int64_t run = SORT_RUN; run < count; run *= MERGE_WAYS) {
        merge_runs_params merge = {count, run, tern_first_element(&keys),
                                   tern_first_element(&spare)};
        TERN_TRY(add_merge(plan, merge));
        tern_tensor merged = spare;
        spare = keys, keys = merged;
    }
    *sorted = keys;
    return TERN_OK;
}

tern_status tern_add_sum_by_index(tern_plan *plan, const tern_tensor *keys, const tern_tensor *from,
                                  const tern_tensor *to, bool accumulate) {
    if (!tern_element_count(to)) return TERN_OK;
    int64_t width = to->shape[to->rank - 1], piece_count = keys->shape[0] / PIECE_ROWS;
    int run = tern_longest_run(from, tern_longest_run(to, tern_full_run(from->dtype)));
    tern_tensor pieces = tern_add_scratch(plan, TERN_F32, 2, (int64_t[]){piece_count, width});
    tern_tensor starts = tern_add_scratch(plan, TERN_I64, 1, (int64_t[]){tern_row_count(to) + 1});
    sum_by_index_params params = {
        .width = width,
        .count = keys->shape[0],
        .limit = tern_row_count(to),
        .keys = tern_first_element(keys),
        .starts = tern_first_element(&starts),
        .pieces = tern_first_element(&pieces),
        .accumulate = accumulate,
    };
    int size = tern_group_size(plan->limits, 128);
    int from_rank = tern_describe_rows(&from, 1, from->rank - 1, &params.from_axes, &params.from);
    int to_rank = tern_describe_rows(&to, 1, to->rank - 1, &params.to_axes, &params.to);
    for (int of_pieces = 1; of_pieces >= 0; of_pieces--) {
        /* Finding a row's keys takes two trips to memory, which several runs should share. */
        int64_t stretches = tern_divide_up(width / run, SPACING);
        int depth = of_pieces ? 1 : (int)tern_min(stretches, 4);
        params.lanes = tern_divisor(tern_divide_up(stretches, depth) * SPACING);
        params.threads = (of_pieces ? piece_count : params.limit) * params.lanes.value;
        int64_t threads = tern_max(params.threads, params.limit + 1);
        tern_launch *launch =
            tern_add_launch(plan, "sum_by_index", size, tern_divide_up(threads, size));
        if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
        tern_define(launch, "OF_PIECES", of_pieces);

        tern_define(launch, "RUN", run);
        tern_define(launch, "DEPTH", depth);
        tern_define(launch, "FROM_TYPE", from->dtype);
        tern_define(launch, "FROM_RANK", from_rank);
        tern_define(launch, "TO_TYPE", of_pieces ? TERN_F32 : to->dtype);
        tern_define(launch, "TO_RANK", of_pieces ? 1 : to_rank);
        tern_pass_tensor(launch, from);
        tern_pass_tensor(launch, to);
        tern_pass_buffer(launch, &tern_scratch_buffer);
        tern_pass_value(launch, &params, sizeof params);
    }
    return TERN_OK;
}
