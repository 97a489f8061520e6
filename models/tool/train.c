#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "models/tool/batches.h"
#include "models/tool/commands.h"
#include "models/training.h"

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static tern_graph *record_step(lm_work *work, const lm_training *training) {
    tern_graph *graph = NULL;
    if (work->status || !lm_ok(work, tern_graph_begin(work->stream))) return NULL;
    lm_train_step(work, training);
    lm_ok(work, tern_graph_end(work->stream, &graph));
    return graph;
}

static void report_step(lm_work *work, const lm_training *training, int64_t step, int64_t steps,
                        int64_t tokens, double start) {
    float loss = 0, sum_of_squares = 0;
    lm_download(work, &loss, &training->loss);
    lm_download(work, &sum_of_squares, &training->sum_of_squares);
    if (work->status) return;
    printf("step %" PRId64 "/%" PRId64 "  loss %.6f  norm %.6f  %.1f tokens/s%s\n", step, steps,
           loss, sqrtf(sum_of_squares) * training->adamw.gradient_scale,
           (double)tokens / (seconds() - start), isfinite(sum_of_squares) ? "" : "  skipped");
    fflush(stdout);
}

/* The next step overwrites the gradients, so they can be unscaled in place. */
static void save_gradients(lm_work *work, const options *o, const inputs *in,
                           const lm_training *training) {
    tern_scale_args unscale = TERN_SCALE_ARGS_INIT;
    unscale.scale = training->adamw.gradient_scale;
    for (int64_t i = 0; unscale.scale != 1 && i < training->adamw.count; i++) {
        unscale.x = unscale.out = &training->adamw.gradients[i];
        LM_CALL(work, scale, &unscale);
    }
    lm_save_checkpoint(work, o->folder, o->gradients, &in->info, training->pass->model, true);
}

static void take_steps(lm_work *work, const options *o, const inputs *in, const batches *plan,
                       const lm_training *training) {
    int64_t steps = o->steps ? o->steps : (plan->sequences.count - 1) / plan->batch + 1;
    tern_graph *graph = record_step(work, training);
    for (int64_t step = 1; step <= steps && !work->status; step++) {
        double start = seconds();
        if (step <= o->warmup)
            lm_upload(work, &training->rate, &(float){o->rate * (float)step / (float)o->warmup});
        int64_t tokens = upload_batch(work, plan, (step - 1) * plan->batch, plan->batch,
                                      training->pass, &training->labels);
        if (!work->status) lm_ok(work, tern_graph_launch(graph, work->stream));
        report_step(work, training, step, steps, tokens, start);
        if (step == 1 && o->gradients) save_gradients(work, o, in, training);
    }
    tern_graph_destroy(graph);
}

/* A model that has diverged mustn't replace a good one. The last update can overflow too. */
static void check_last_step(lm_work *work, const options *o, const lm_training *training) {
    tern_sum_of_squares_args with_weights = TERN_SUM_OF_SQUARES_ARGS_INIT;
    with_weights.tensors = training->adamw.weights;
    with_weights.count = (int32_t)training->adamw.count;
    with_weights.out = &training->sum_of_squares;
    with_weights.accumulate = true;
    LM_CALL(work, sum_of_squares, &with_weights);
    float sum_of_squares = 0;
    lm_download(work, &sum_of_squares, &training->sum_of_squares);
    if (!isfinite(sum_of_squares))
        lm_fail(work, TERN_ERROR_DEVICE_DATA,
                "the last step's gradient or weights aren't finite, so the model isn't saved: the "
                "weights were damaged, the rate is too high, or the model overflows %s",
                tern_dtype_name(o->dtype));
}

void command_train(lm_work *work, const options *o, const inputs *in) {
    batches plan = plan_batches(work, &in->config, in->sequences, o->batch, o->length, 2);
    if (work->status) return;
    warn_if_too_long(in, plan.length);
    if (!o->out) fputs("tern-lm: warning: without --out, the model won't be saved\n", stderr);
    const lm_model *model = load_model(work, o, in, TERN_F32);
    lm_training_options how = {
        .batch = plan.batch,
        .length = plan.length,
        .rate = o->rate,
        .decay = o->decay,
        .max_norm = o->clip,
        /* This undoes the mean's division, so the logits' gradients are about 1 at most. */
        .loss_scale = o->dtype == TERN_F16 ? (float)(plan.batch * plan.length) : 0,
        .has_dropout = !o->has_no_dropout,
        .seed = (uint64_t)o->seed,
    };
    const lm_training *training = lm_create_training(work, model, how);
    take_steps(work, o, in, &plan, training);
    check_last_step(work, o, training);
    if (!o->out) return;
    lm_save_checkpoint(work, o->folder, o->out, &in->info, model, false);
    if (!work->status) printf("saved %s\n", o->out);
}
