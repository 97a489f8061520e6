#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/interrupt.h"
#include "models/files/training_state.h"
#include "models/tool/clock.h"
#include "models/tool/commands.h"
#include "models/tool/saving.h"
#include "models/tool/stepper.h"

typedef struct run {
    const options *options;
    lm_ranks *ranks;
    batches plan;
    run_record record;
    const lm_training *training;
    saver saver; /* rank 0's */

    int64_t step; /* the last whole one */
    bool was_skipped;
    int interrupt; /* the signal that stopped it early */
} run;

/* mpirun can give ranks different command lines, and machines can have different folders. Such
 * ranks would wait for each other for ever, or drift apart. */
static void check_ranks_are_alike(lm_work *work, const run *r, const lm_model *model) {
    const options *o = r->options;
    lm_ranks *ranks = r->ranks;
    int64_t parameters = 0;
    for (int64_t i = 0; i < model->weights.count; i++)
        parameters += lm_element_count(&model->weights.list[i].value);
    const double mine[] = {parameters,       model->weights.count,
                           o->dtype,         o->batch,
                           o->length,        r->record.steps,
                           r->step,          o->warmup,
                           o->seed,          o->rate,
                           o->decay,         o->clip,
                           o->has_no_dropout};
    const char *all = lm_gather(work, ranks, mine, sizeof mine);
    for (int rank = 1; all && rank < ranks->count; rank++)
        if (memcmp(all, all + rank * sizeof mine, sizeof mine) != 0)
            LM_REFUSE(work, "ranks 0 and %d have different models or options", rank);
}

static float rate_at(const options *o, int64_t step) {
    if (!o->warmup) return o->rate;
    return o->rate * (float)(step < o->warmup ? step : o->warmup) / (float)o->warmup;
}

static void take_next_step(lm_work *work, run *r, const stepper *s) {
    const lm_training *t = r->training;
    double start = seconds_since_start();
    int64_t step = ++r->step;
    if (step <= r->options->warmup) lm_upload(work, &t->rate, &(float){rate_at(r->options, step)});
    int64_t tokens = upload_batch(work, &r->plan, (step - 1) * r->plan.batch, r->plan.batch,
                                  t->pass, &t->labels);
    float loss = take_step(work, s, tokens), sum_of_squares = 0;
    lm_download(work, &sum_of_squares, &t->sum_of_squares);
    r->was_skipped = !isfinite(sum_of_squares);
    if (work->status || r->ranks->rank) return;
    printf("step %" PRId64 "/%" PRId64 "  loss %.6f  norm %.6f  %.1f tokens/s%s\n", step,
           r->record.steps, loss, sqrtf(sum_of_squares) * t->adamw.gradient_scale,
           (double)tokens / (seconds_since_start() - start), r->was_skipped ? "  skipped" : "");
    fflush(stdout);
}

/* A signal to any rank stops all at the same step. */
static int agree_on_interrupt(lm_work *whole, lm_ranks *ranks) {
    if (!lm_all_ok(whole, ranks)) return 0;
    lm_work work = lm_branch(whole);
    int mine = stopping_signal, found = 0;
    const int *all = lm_gather(&work, ranks, &mine, sizeof mine);
    for (int rank = 0; all && rank < ranks->count && !found; rank++) found = all[rank];
    lm_join(whole, &work);
    return found;
}

static void take_steps(lm_work *work, run *r) {
    const options *o = r->options;
    bool is_first_rank = !r->ranks->rank, is_save_due = false;
    stepper s = create_stepper(work, r->ranks, r->training);
    if (!work->status && r->ranks->count > 1 && is_first_rank)
        fprintf(stderr, "tern-lm: %s; a step has %" PRId64 " sequences\n", s.reducer.description,
                r->plan.batch);
    if (r->step) lm_upload(work, &r->training->rate, &(float){rate_at(o, r->step)});
    if (o->out) catch_interrupts(false);
    while (!work->status && r->step < r->record.steps) {
        take_next_step(work, r, &s);
        if (is_first_rank && r->step == 1 && o->gradients) save_gradients(work, &r->saver);
        if (r->step == r->record.steps || (r->interrupt = agree_on_interrupt(work, r->ranks)))
            break;
        /* After a skipped step it waits for one that shows that the model hasn't diverged. */
        is_save_due |= is_first_rank && o->save_every && r->step % o->save_every == 0;
        if (is_save_due && !r->was_skipped) {
            check_worth_saving(work, r->training);
            save_progress(work, &r->saver, r->step);
            is_save_due = false;
        }
    }
    lm_all_ok(work, r->ranks); /* since NCCL's ranks must leave together */
    destroy_stepper(work, &s);
}

static void finish(lm_work *work, const run *r) {
    const char *out = r->options->out;
    check_worth_saving(work, r->training);
    if (!lm_all_ok(work, r->ranks) || r->ranks->rank) return;
    if (!out) {
        if (r->was_skipped) lm_fail(work, TERN_ERROR_DEVICE_DATA, MAY_HAVE_DIVERGED);
        return;
    }
    if (r->interrupt)
        fprintf(stderr, "tern-lm: interrupted; saving step %" PRId64 ", for --resume\n", r->step);
    save_result(work, &r->saver, r->step, r->was_skipped);
    if (!work->status) printf("saved %s\n", out);
}

static const lm_training *create_training(lm_work *work, const run *r, const lm_model *model) {
    const options *o = r->options;
    lm_training_options how = {
        .batch = r->plan.rows,
        .length = r->plan.length,
        .rate = o->rate,
        .decay = o->decay,
        .max_norm = o->clip,
        /* This undoes the mean's division, so the logits' gradients are about 1 at most. */
        .loss_scale = o->dtype == TERN_F16 ? (float)(r->plan.batch * r->plan.length) : 0,
        .has_dropout = !o->has_no_dropout,
        .seed = (uint64_t)o->seed,
        .is_shared = r->ranks->count > 1,
        .first_sequence = r->plan.first_row,
    };
    return lm_create_training(work, model, how);
}

static void check_trainable(lm_work *work, const inputs *in) {
    const char *kind = in->info.quantization.kind ? "is quantised"
                       : in->config.experts       ? "is a mixture of experts"
                       : in->info.family->inner   ? "has more than a model of text"
                                                  : NULL;
    if (kind)
        LM_REFUSE(work, "%s %s; eval and generate take that, and train doesn't", in->folder, kind);
}

int command_train(lm_work *work, const options *o, const inputs *in, outputs *to, lm_ranks *ranks) {
    check_trainable(work, in);
    run r = {.options = o, .ranks = ranks, .saver = {.to = to, .record = &r.record}};
    r.plan = plan_batches(work, &in->config, in->sequences, o->batch * ranks->count, o->length, 2);
    if (work->status) return 0;
    share_batches(&r.plan, ranks->rank, ranks->count);
    if (!ranks->rank) warn_if_too_long(in, r.plan.length);
    if (!ranks->rank && !o->out)
        fputs("tern-lm: warning: without --out, the model won't be saved\n", stderr);
    if (to->model.path || to->gradients.path)
        r.saver.source = lm_read_source(work, in->folder, in->info.family);
    r.record = record_run(work, o, in, &r.plan);

    const lm_model *model = load_model(work, o, in, TERN_F32);
    r.saver.training = r.training = create_training(work, &r, model);
    if (o->resumes) r.step = lm_load_training_state(work, in->folder, in->info.family, r.training);
    check_ranks_are_alike(work, &r, model);
    take_steps(work, &r);
    finish(work, &r);
    json_decref(r.record.strings);
    return r.interrupt;
}
