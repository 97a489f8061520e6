/* A language model's head with its mean loss, and the gradients of both its factors. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"
#include "reference/array.h"

#include <math.h>
#include <stdlib.h>

enum { CHECKED_CLASSES = 8 };

typedef struct {
    tern_linear_cross_entropy_args args;
    const tern_tensor *dweights[WINDOW_COUNT]; /* windows of it, each from one product in f32 */
} linear_loss;

static void *set_up(fixture *fx) {
    int64_t rows = fixture_parameter(fx, "rows"), width = fixture_parameter(fx, "width"),
            classes = fixture_parameter(fx, "classes");
    linear_loss l = {.args = TERN_LINEAR_CROSS_ENTROPY_ARGS_INIT};
    tern_linear_cross_entropy_args *a = &l.args;
    a->x = matrix(fx, fixture_input), a->dx = matrix(fx, fixture_output);
    a->weight = fixture_input(fx, a->x->dtype, SHAPE(classes, width));
    a->dweight = fixture_output(fx, a->x->dtype, SHAPE(classes, width));
    a->labels = fixture_upload(fx, TERN_I64, SHAPE(rows), fixture_random_ids(fx, rows, classes));
    a->loss = fixture_output(fx, TERN_F32, SCALAR);
    tern_scale_args scale = TERN_SCALE_ARGS_INIT; /* so that logits are standard normal */
    scale.x = scale.out = a->weight, scale.scale = 1 / sqrtf((float)width);
    CALL(fx, scale, &scale);
    FIXTURE_MOVES(fx, a->x, a->dx, a->weight, a->dweight, a->labels, a->loss);
    fx->flops = 6 * rows * width * classes, fx->is_compute_bound = true;
    return KEEP(fx, l);
}

static void call(fixture *fx, void *state) {
    CALL(fx, linear_cross_entropy, &((linear_loss *)state)->args);
}

static window class_window(const linear_loss *l, int which) {
    return window_of_size(which, l->args.weight->shape[0], CHECKED_CLASSES);
}

/* Each chunk of rows rounds the sum so far, so a step is that of the class's largest element. */
static void check_dweight(fixture *fx, const void *state) {
    const linear_loss *l = state;
    int64_t width = l->args.x->shape[1];
    for (int i = 0; i < WINDOW_COUNT && !fx->outcome; i++) {
        window w = class_window(l, i);
        ref_array exact = ref_download(fx->context->stream, l->dweights[i]),
                  got = ref_download(fx->context->stream,
                                     fixture_slice(fx, l->args.dweight, 0, w.start, w.stop));
        for (int64_t first = 0; first < got.count; first += width) {
            double largest = 0;
            for (int64_t j = first; j < first + width; j++)
                largest = fmax(largest, fabs(exact.values[j]));
            for (int64_t j = first; j < first + width; j++)
                if (!(fabs(got.values[j] - exact.values[j]) <=
                      2 * ref_step(l->args.x->dtype, largest)))
                    fixture_fail(fx, FIXTURE_WRONG, "dweight has %g; expected %g", got.values[j],
                                 exact.values[j]);
        }
        free(exact.values), free(got.values);
    }
}

static tern_gemm_args product(const tern_tensor *a, const tern_tensor *b, const tern_tensor *out) {
    tern_gemm_args g = TERN_GEMM_ARGS_INIT;
    g.a = a, g.b = b, g.out = out;
    return g;
}

/* The reference can't take all the logits, so separate ops make them, and their gradient. */
static void expect(fixture *fx, void *state) {
    linear_loss *l = state;
    const tern_linear_cross_entropy_args *a = &l->args;
    if (fx->small) {
        EXPECT(fx, linear_cross_entropy, a);
        return;
    }
    int64_t rows = a->x->shape[0];
    const tern_tensor *logits = fixture_output(fx, a->x->dtype, SHAPE(rows, a->weight->shape[0]));
    tern_gemm_args g = product(a->x, fixture_move_axis(fx, a->weight, 0, 1), logits);
    CALL(fx, gemm, &g);
    float share = 1 / (float)rows;
    tern_cross_entropy_args c = TERN_CROSS_ENTROPY_ARGS_INIT;
    c.logits = c.dlogits = logits, c.labels = a->labels, c.reduction = TERN_REDUCE_NONE;
    c.loss = fixture_output(fx, TERN_F32, SHAPE(rows));
    c.dloss = fixture_upload(fx, TERN_F32, SCALAR, &share);
    CALL(fx, cross_entropy, &c);
    expect_total(fx, a->loss, c.loss, share);
    g = product(logits, a->weight, a->dx);
    expect_product(fx, &g);
    for (int i = 0; i < WINDOW_COUNT; i++) {
        window w = class_window(l, i);
        l->dweights[i] = fixture_output(fx, TERN_F32, SHAPE(w.stop - w.start, a->x->shape[1]));
        g = product(fixture_move_axis(fx, fixture_slice(fx, logits, 1, w.start, w.stop), 0, 1),
                    a->x, l->dweights[i]);
        CALL(fx, gemm, &g);
    }
    fx->after_replay = check_dweight, fx->after_replay_state = l;
}

const family linear_loss_family = {set_up,
                                   call,
                                   expect,
                                   {{"rows", 8192, 80},
                                    {"width", 2048, 64},
                                    {"classes", 128256, 256},
                                    {"dtype", TERN_BF16, TERN_BF16}}};
