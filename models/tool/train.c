#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "models/files/io.h"
#include "models/tool/batches.h"
#include "models/tool/commands.h"
#include "models/tool/stepper.h"

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void report_step(lm_work *work, const lm_training *training, int64_t step, int64_t steps,
                        float loss, int64_t tokens, double start) {
    float sum_of_squares = 0;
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

/* mpirun can give ranks different command lines, and machines can have different folders. Such
 * ranks would wait for each other for ever, or drift apart. */
static void check_ranks_are_alike(lm_work *work, const options *o, const lm_model *model,
                                  lm_ranks *ranks) {
    int64_t parameters = 0;
    for (int64_t i = 0; i < model->weights.count; i++)
        parameters += lm_element_count(&model->weights.list[i].value);
    const double mine[] = {parameters, model->weights.count,
                           o->dtype,   o->batch,
                           o->length,  o->steps,
                           o->warmup,  o->seed,
                           o->rate,    o->decay,
                           o->clip,    o->has_no_dropout};
    const char *all = lm_gather(work, ranks, mine, sizeof mine);
    for (int rank = 1; all && rank < ranks->count; rank++)
        if (memcmp(all, all + rank * sizeof mine, sizeof mine) != 0)
            LM_REFUSE(work, "ranks 0 and %d have different models or options", rank);
}

static void take_steps(lm_work *work, const options *o, const inputs *in, const batches *plan,
                       const lm_training *training, lm_ranks *ranks) {
    int64_t steps = o->steps ? o->steps : (plan->sequences.count - 1) / plan->batch + 1;
    stepper s = create_stepper(work, ranks, training);
    if (!work->status && ranks->count > 1 && !ranks->rank)
        fprintf(stderr, "tern-lm: %s; a step has %" PRId64 " sequences\n", s.reducer.description,
                plan->batch);
    for (int64_t step = 1; step <= steps && !work->status; step++) {
        double start = seconds();
        if (step <= o->warmup)
            lm_upload(work, &training->rate, &(float){o->rate * (float)step / (float)o->warmup});
        int64_t tokens = upload_batch(work, plan, (step - 1) * plan->batch, plan->batch,
                                      training->pass, &training->labels);
        float loss = take_step(work, &s, tokens);
        if (ranks->rank) continue;
        report_step(work, training, step, steps, loss, tokens, start);
        if (step == 1 && o->gradients) save_gradients(work, o, in, training);
    }
    lm_all_ok(work, ranks); /* since NCCL's ranks must leave together */
    destroy_stepper(work, &s);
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

void command_train(lm_work *work, const options *o, const inputs *in, lm_ranks *ranks) {
    batches plan =
        plan_batches(work, &in->config, in->sequences, o->batch * ranks->count, o->length, 2);
    if (work->status) return;
    share_batches(&plan, ranks->rank, ranks->count);
    if (!ranks->rank) warn_if_too_long(in, plan.length);
    if (!ranks->rank && !o->out)
        fputs("tern-lm: warning: without --out, the model won't be saved\n", stderr);
    const lm_model *model = load_model(work, o, in, TERN_F32);
    check_ranks_are_alike(work, o, model, ranks);
    lm_training_options how = {
        .batch = plan.rows,
        .length = plan.length,
        .rate = o->rate,
        .decay = o->decay,
        .max_norm = o->clip,
        /* This undoes the mean's division, so the logits' gradients are about 1 at most. */
        .loss_scale = o->dtype == TERN_F16 ? (float)(plan.batch * plan.length) : 0,
        .has_dropout = !o->has_no_dropout,
        .seed = (uint64_t)o->seed,
        .is_shared = ranks->count > 1,
        .first_sequence = plan.first_row,
    };
    const lm_training *training = lm_create_training(work, model, how);
    take_steps(work, o, in, &plan, training, ranks);
    check_last_step(work, o, training);
    if (!lm_all_ok(work, ranks) || ranks->rank || !o->out) return;
    lm_save_checkpoint(work, o->folder, o->out, &in->info, model, false);
    if (!work->status) printf("saved %s\n", o->out);
}
