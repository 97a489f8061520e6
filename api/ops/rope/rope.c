/* Plans RoPE: one launch of rope.tk, and a sum by table row where tokens share rows of dcos. */

#include "api/ops/rope/rope.h"

#include "api/ops/common/layout.h"
#include "api/ops/indexing/sum_by_index.h"
#include "api/ops/rope/checks.h"
#include "kernels/rope/params.h"

#include <stdlib.h>

typedef struct {
    int run, depth, threads;
    int lanes[3], all_lanes;
    bool loops; /* whether a lane has more heads than it takes at once */
    int64_t slots;
} schedule;

static int choose_run(const tern_rope_problem *p) {
    /* Two more sums for each channel leave registers for shorter runs only. */
    int run = (int)tern_min(p->dcos ? 4 : 8, tern_full_run(p->model->dtype));
    while (p->args.rotated / 2 & (run - 1)) run /= 2;
    const tern_tensor *tables[] = {p->table, p->args.sin, p->dcos, p->dsin};
    for (int i = 0; i < TERN_COUNT(tables); i++) run = tern_longest_run(tables[i], run);
    for (const tern_rope_part *part = p->parts; part < p->parts + 3; part++)
        run =
            tern_longest_run(part->in, tern_longest_run(part->out, tern_longest_run(part->x, run)));
    return run;
}

/* On a GPU, a thread that makes one trip to memory is best: the launch starts and ends sharply.
 * A CPU would rather find each rotation once. */
static schedule choose_schedule(const tern_limits *limits, const tern_rope_problem *p) {
    schedule s = {.run = choose_run(p), .depth = limits->is_cpu ? 1 : 4};
    s.slots = tern_max(ROPE_SLOTS(p->dim, p->args.rotated, s.run), ROPE_SLOTS(p->v_dim, 0, s.run));

    /* Gradients are summed over the lanes, so those must fit in one group. */
    int most_lanes = limits->is_cpu ? 1 : p->dcos ? 2 : INT32_MAX;
    for (int i = 0; i < 3; i++) {
        const tern_rope_part *part = &p->parts[i];
        int wanted =
            (int)tern_divide_up(part->heads, ROPE_DEPTH(s.depth, part->reads, part->writes));
        s.lanes[i] = (int)tern_min(wanted, i && p->dcos ? (most_lanes + 1) / 2 : most_lanes);
        s.loops |= s.lanes[i] < wanted;
        s.all_lanes += s.lanes[i];
    }
    s.all_lanes = (int)tern_max(s.all_lanes, 1);
    s.threads = p->dcos ? COLUMNS * s.all_lanes : limits->is_cpu ? COLUMNS : 128;
    return s;
}

static rope_heads describe_heads(const tern_tensor *t) {
    if (!t || !tern_element_count(t)) return (rope_heads){0};
    int rank = t->rank;
    rope_heads heads = {tern_first_element(t),
                        tern_stride(t, 0),
                        tern_stride(t, rank - 2),
                        tern_stride(t, rank - 1),
                        tern_stride(t, 1),
                        0,
                        0};
    if (rank == 5 && t->shape[2] > 1) {
        heads.gap = heads.head - t->shape[2] * t->strides[2];
        heads.head = t->strides[2];
        heads.per_group = (u64)tern_divide_up((int64_t)1 << 32, t->shape[2]);
    }
    return heads;
}

static rope_table describe_table(const tern_tensor *t) {
    if (!t) return (rope_table){0};
    int rank = t->rank;
    return (rope_table){tern_first_element(t), rank == 3 ? tern_stride(t, 0) : 0,
                        rank > 1 ? tern_stride(t, rank - 2) : 0, tern_stride(t, rank - 1)};
}

static rope_params describe(const tern_rope_problem *p, const schedule *s) {
    const tern_rope_args *a = &p->args;
    const tern_tensor *model = p->model, *starts = a->sequence_starts;
    bool batch_is_inner = llabs(tern_stride(model, 0)) < llabs(tern_stride(model, model->rank - 2));
    rope_params params = {
        .cos = describe_table(p->table),
        .sin = describe_table(a->sin),
        .inner = tern_divisor(batch_is_inner ? p->batch : p->length),
        .all_lanes = tern_divisor(s->all_lanes),
        .tokens = p->batch * p->length,
        .table_rows = a->frequencies ? 0 : p->table->shape[p->table->rank - 2],
        .first_position = a->first_position,
        .batch_is_inner = batch_is_inner,
        .scale = a->scale,
        .accumulate = p->accumulate,
    };
    for (int i = 0; i < 3; i++) {
        params.in[i] = describe_heads(p->parts[i].in);
        params.out[i] = describe_heads(p->parts[i].out);
        params.heads[i] = p->parts[i].heads;
        params.lanes[i] = s->lanes[i];
    }
    if (a->positions) {
        rope_table as_table = describe_table(a->positions);
        params.indices = (rope_indices){as_table.offset, as_table.row, as_table.channel};
    }
    if (a->offsets)
        params.indices =
            (rope_indices){tern_first_element(a->offsets), tern_stride(a->offsets, 0), 0};
    if (starts) {
        params.starts = (rope_indices){tern_first_element(starts), 0, tern_stride(starts, 0)};
        params.sequences = starts->shape[0] - 1;
    }
    return params;
}

/* `rows`, or NULL, gets each token's row of the table. */
static tern_status add_rotation(tern_plan *plan, const tern_rope_problem *p,
                                const tern_tensor *rows) {
    static const char *const reads[] = {"Q_READS", "K_READS", "V_READS"}, *const writes[] = {
                                                                              "Q_WRITES",
                                                                              "K_WRITES",
                                                                              "V_WRITES"};
    const tern_rope_args *a = &p->args;
    const tern_tensor *indices = a->positions ? a->positions : a->offsets,
                      *starts = a->sequence_starts;
    schedule s = choose_schedule(plan->limits, p);
    if (!p->batch || !p->length || !s.slots) return TERN_OK;
    TERN_REQUIRE(p->batch * p->length <= INT32_MAX,
                 "there are %" PRId64 " tokens; expected fewer than 2^31", p->batch * p->length);

    int64_t threads = tern_divide_up(p->batch * p->length * s.slots, COLUMNS) * COLUMNS;
    TERN_REQUIRE(!__builtin_mul_overflow(threads, s.all_lanes, &threads),
                 "the tensors are too large for one launch");
    tern_launch *launch =
        tern_add_launch(plan, "rope", s.threads, tern_divide_up(threads, s.threads));
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    tern_define(launch, "TYPE", p->model->dtype);
    tern_define(launch, "DIM", p->dim);
    tern_define(launch, "V_DIM", p->v_dim);
    tern_define(launch, "ROTATED", a->rotated);
    tern_define(launch, "ADJACENT", a->pairs == TERN_ROPE_ADJACENT);
    tern_define(launch, "BACKWARD", p->is_backward);
    tern_define(launch, "SOURCE",
                a->cos      ? ROPE_FROM_COS_SIN
                : a->angles ? ROPE_FROM_ANGLES
                            : ROPE_FROM_FREQUENCIES);
    tern_define(launch, "TABLE_TYPE", p->table->dtype);
    tern_define(launch, "FULL_WIDTH", p->table->shape[p->table->rank - 1] == a->rotated);
    tern_define(launch, "HAS_POSITIONS", a->positions != NULL);
    tern_define(launch, "INDEX_TYPE", indices ? indices->dtype : 0);
    tern_define(launch, "STARTS_TYPE", starts ? starts->dtype : 0);
    tern_define(launch, "GRADIENT_TYPE", p->dcos ? p->dcos->dtype : 0);
    tern_define(launch, "RUN", s.run);

    tern_define(launch, "LOOPS", s.loops);

    tern_define(launch, "DEPTH", s.depth);
    for (int i = 0; i < 3; i++) {
        tern_define(launch, reads[i], p->parts[i].reads);
        tern_define(launch, writes[i], p->parts[i].writes);
    }

    for (int i = 0; i < 3; i++) tern_pass_tensor(launch, p->parts[i].in);
    for (int i = 0; i < 3; i++) tern_pass_tensor(launch, p->parts[i].out);
    tern_pass_tensor(launch, p->table);
    tern_pass_tensor(launch, a->sin);
    tern_pass_tensor(launch, indices);
    tern_pass_tensor(launch, starts);
    tern_pass_buffer(launch, starts || (indices && !a->frequencies) ? &tern_faults_buffer : NULL);
    rope_params params = describe(p, &s);
    tern_pass_value(launch, &params, sizeof params);
    if (!p->dcos) return TERN_OK;

    rope_gradient_params gradient = {
        .x = {describe_heads(p->parts[0].x), describe_heads(p->parts[1].x)},
        .dcos = describe_table(p->dcos),
        .dsin = describe_table(p->dsin),
        .rows_offset = rows ? tern_first_element(rows) : 0,
        .rows_batch = p->length,
        .table_batch = p->table->rank == 3 && p->table->shape[0] > 1 ? params.table_rows : 0,
    };
    const tern_tensor *more[] = {p->parts[0].x, p->parts[1].x, p->dcos, p->dsin, rows};
    for (int i = 0; i < TERN_COUNT(more); i++) tern_pass_tensor(launch, more[i]);
    tern_pass_value(launch, &gradient, sizeof gradient);
    return TERN_OK;
}

static tern_status plan_rope(tern_plan *plan, const void *args) {
    tern_rope_problem problem;
    TERN_TRY(tern_check_rope(plan->device, args, &problem));
    return add_rotation(plan, &problem, NULL);
}

static bool has_a_row_for_each_token(const tern_rope_problem *p) {
    const tern_rope_args *a = &p->args;
    const tern_tensor *t = p->table;
    return !a->positions && !a->offsets && !a->sequence_starts &&
           t->shape[t->rank - 2] == p->length && (t->rank == 3 ? t->shape[0] : 1) == p->batch;
}

static tern_status plan_rope_backward(tern_plan *plan, const void *args) {
    tern_rope_problem p;
    TERN_TRY(tern_check_rope_backward(plan->device, args, &p));
    if (!p.args.rotated) p.dcos = p.dsin = NULL;
    if (!p.dcos || has_a_row_for_each_token(&p)) return add_rotation(plan, &p, NULL);

    const int64_t shape[] = {p.batch, p.length, p.table->shape[p.table->rank - 1]};
    tern_tensor dcos = tern_add_scratch(plan, TERN_F32, 3, shape),
                dsin = tern_add_scratch(plan, TERN_F32, 3, shape);
    tern_tensor rows = tern_add_scratch(plan, TERN_I64, 2, shape);
    tern_rope_problem by_token = p;
    by_token.dcos = &dcos, by_token.dsin = &dsin, by_token.accumulate = false;
    TERN_TRY(add_rotation(plan, &by_token, &rows));

    tern_tensor keys;
    TERN_TRY(tern_add_index_sort(plan, &rows, tern_row_count(p.dcos), TERN_NO_FAULT, &keys));
    TERN_TRY(tern_add_sum_by_index(plan, &keys, &dcos, p.dcos, p.accumulate));
    return tern_add_sum_by_index(plan, &keys, &dsin, p.dsin, p.accumulate);
}

tern_status tern_add_rope(tern_plan *plan, const tern_rope_args *args) {
    return plan_rope(plan, args);
}

tern_status tern_add_rope_backward(tern_plan *plan, const tern_rope_backward_args *args) {
    return plan_rope_backward(plan, args);
}

TERN_OP(rope)
TERN_OP(rope_backward)
