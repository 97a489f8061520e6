/* A chunk of rows at a time: their logits, their loss with its gradient in the logits' place, and
 * the products that take that back. */
#include "api/core/args.h"
#include "api/ops/gemm/gemm.h"
#include "api/ops/gemm/problem.h"
#include "api/ops/reduce/sum.h"
#include "api/ops/rowwise/loss.h"

enum {
    USUAL_CHUNK_ROWS = 4096, /* enough to hide the weight's gradient going to and from memory */
    MOST_CHUNK_BYTES = 1 << 30,
    ROUNDED_CHUNKS = 4,   /* rounding so few sums adds little to the error of rounded logits */
    MOST_CHUNKS = 1 << 12 /* each launch takes 4 KiB of host memory until the call ends */
};

typedef tern_linear_cross_entropy_args call;

/* Logits stay whole only where they are no larger than the weight. */
static int64_t choose_chunk_rows(const call *a) {
    int64_t rows = a->x->shape[0];
    if (a->chunk_rows) return tern_max(tern_min(a->chunk_rows, rows), 1);
    int64_t fit = MOST_CHUNK_BYTES / a->weight->shape[0] >> tern_size_shift(a->x->dtype);
    int64_t most = tern_max(tern_min(USUAL_CHUNK_ROWS, fit / 128 * 128), 128);
    int64_t chunks = tern_max(tern_divide_up(rows, most), rows > a->x->shape[1] ? 2 : 1);
    int64_t even = tern_divide_up(rows, tern_min(chunks, MOST_CHUNKS));
    return tern_max(tern_min(tern_divide_up(even, 128) * 128, rows), 1);
}

/* A gradient that every chunk adds to, and where the chunks before the last leave their sum. */
typedef struct {
    const tern_tensor *out;
    tern_tensor so_far;
    bool is_apart;
} running_sum;

static running_sum start_sum(tern_plan *plan, const tern_tensor *out, tern_dtype of_logits,
                             int64_t chunks) {
    if (!out) return (running_sum){0};
    bool is_apart =
        out->dtype != TERN_F32 && chunks > (out->dtype == of_logits ? ROUNDED_CHUNKS : 1);
    return (running_sum){
        out, is_apart ? tern_add_scratch(plan, TERN_F32, out->rank, out->shape) : *out, is_apart};
}

/* dweight += dlogits^T x */
static tern_status add_dweight(tern_plan *plan, const running_sum *sum, const tern_tensor *dlogits,
                               const tern_tensor *x, bool is_first, bool is_last, bool accumulate) {
    tern_tensor turned = tern_transposed(*dlogits);
    tern_gemm_args g = TERN_GEMM_ARGS_INIT;
    g.a = &turned, g.b = x;
    if (sum->is_apart && is_last)
        g.out = sum->out, g.residual = &sum->so_far, g.beta = accumulate;
    else
        g.out = &sum->so_far, g.beta = !is_first || (accumulate && !sum->is_apart);
    return tern_add_gemm(plan, &g);
}

static tern_status check(const tern_plan *plan, const call a) {
    unsigned reduced = tern_loss_shape(a.reduction);
    TERN_CHECK_OPERANDS(plan, TERN_FIELD(x, TERN_FLOATS, 0), TERN_FIELD(weight, TERN_FLOATS, 0),
                        TERN_FIELD(bias, TERN_OPTIONAL_FLOATS, 0),
                        TERN_FIELD(labels, TERN_INDICES, 0),
                        TERN_FIELD(class_weights, TERN_OPTIONAL_FLOATS, 0),
                        TERN_FIELD(loss, TERN_OPTIONAL_FLOAT_OUTPUT | reduced, 0),
                        TERN_FIELD(dloss, TERN_OPTIONAL_FLOATS | reduced, 0),
                        TERN_FIELD(dx, TERN_OPTIONAL_FLOAT_OUTPUT, 0),
                        TERN_FIELD(dweight, TERN_OPTIONAL_FLOAT_OUTPUT, 0),
                        TERN_FIELD(dbias, TERN_OPTIONAL_FLOAT_OUTPUT, 0));
    TERN_TRY(tern_check_dtype_is("weight", a.weight, "x", a.x->dtype));
    TERN_REQUIRE(a.x->rank == 2 && a.weight->rank == 2 && a.x->shape[1] == a.weight->shape[1] &&
                     a.weight->shape[0] >= 1 &&
                     tern_max(a.weight->shape[0], tern_max(a.x->shape[0], a.x->shape[1])) <=
                         1 << 30,
                 "x has shape %s and weight %s; expected [T, H] and [V, H], with at least one "
                 "class and no size over 2^30",
                 TERN_SHAPE(a.x), TERN_SHAPE(a.weight));
    TERN_TRY(tern_check_shape_is("bias", a.bias, 1, a.weight->shape));
    TERN_TRY(tern_check_shape_is("dx", a.dx, 2, a.x->shape));
    TERN_TRY(tern_check_shape_is("dweight", a.dweight, 2, a.weight->shape));
    TERN_TRY(tern_check_shape_is("dbias", a.dbias, 1, a.weight->shape));
    TERN_REQUIRE(a.loss || a.dx || a.dweight || a.dbias,
                 "loss, dx, dweight and dbias are all NULL");
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_WITHIN(chunk_rows, 0, INFINITY);
    TERN_REQUIRE(!a.chunk_rows || (a.x->shape[0] - 1) / a.chunk_rows < MOST_CHUNKS,
                 "chunk_rows is %" PRId64 " for x of shape %s; expected at most %d chunks",
                 a.chunk_rows, TERN_SHAPE(a.x), MOST_CHUNKS);
    return TERN_OK;
}

static tern_loss loss_of(const call *a) {
    tern_loss loss = {
        {.labels = a->labels,
         .class_weights = a->class_weights,
         .loss = a->loss,
         .dloss = a->dloss,
         .ignore_index = a->ignore_index,
         .reduction = a->reduction,
         .label_smoothing = a->label_smoothing,
         .softcap = a->softcap,
         .z_loss = a->z_loss,
         .has_defaults = a->has_defaults},
        *a->x,
        a->weight->shape[0],
        .has_gradient = a->dx || a->dweight || a->dbias,
    };
    loss.rows.rank = 1;
    return loss;
}

static tern_status plan_linear_cross_entropy(tern_plan *plan, const void *args) {
    TERN_ARGS(call, TERN_LINEAR_CROSS_ENTROPY_ARGS_INIT);
    TERN_TRY(check(plan, a));
    tern_loss loss = loss_of(&a);
    TERN_TRY(tern_begin_loss(plan, &loss));

    int64_t rows = a.x->shape[0], classes = loss.classes, step = choose_chunk_rows(&a);
    int64_t chunks = tern_max(tern_divide_up(rows, step), 1);
    /* Rows start on lines of the cache, whatever the vocabulary. */
    int64_t padded[] = {step, tern_divide_up(classes, 64) * 64};
    tern_tensor room = tern_sliced(tern_add_scratch(plan, a.x->dtype, 2, padded), 1, 0, classes);
    tern_tensor turned = tern_transposed(*a.weight), dbiases = {0};
    running_sum dweight = start_sum(plan, a.dweight, a.x->dtype, chunks);
    if (a.dbias) dbiases = tern_add_scratch(plan, TERN_F32, 2, (int64_t[]){chunks, classes});

    size_t kept = plan->scratch_bytes, most = kept;
    for (int64_t i = 0; i < chunks; i++) {
        int64_t first = i * step, stop = tern_min(first + step, rows);
        tern_tensor x = tern_sliced(*a.x, 0, first, stop),
                    logits = tern_sliced(room, 0, 0, stop - first);
        tern_gemm_args g = TERN_GEMM_ARGS_INIT;
        g.a = &x, g.b = &turned, g.bias = a.bias, g.out = &logits;
        TERN_TRY(tern_add_gemm(plan, &g));
        TERN_TRY(
            tern_add_loss_rows(plan, &loss, &logits, loss.has_gradient ? &logits : NULL, first));
        if (a.dx) {
            tern_tensor dx = tern_sliced(*a.dx, 0, first, stop);
            g.a = &logits, g.b = a.weight, g.bias = NULL, g.out = &dx;
            TERN_TRY(tern_add_gemm(plan, &g));
        }
        if (a.dweight)
            TERN_TRY(add_dweight(plan, &dweight, &logits, &x, !i, i == chunks - 1, a.accumulate));
        if (a.dbias) {
            tern_tensor part = tern_sliced(dbiases, 0, i, i + 1);
            TERN_TRY(
                tern_add_sum(plan, "dbias", (tern_summation){&logits, .out = &part, .scale = 1}));
        }
        /* The next chunk's products use these ones' scratch again. */
        most = plan->scratch_bytes > most ? plan->scratch_bytes : most, plan->scratch_bytes = kept;
    }
    plan->scratch_bytes = most;
    TERN_TRY(tern_add_sum(
        plan, "dbias",
        (tern_summation){&dbiases, .out = a.dbias, .accumulate = a.accumulate, .scale = 1}));
    return tern_end_loss(plan, &loss);
}

TERN_OP(linear_cross_entropy)
