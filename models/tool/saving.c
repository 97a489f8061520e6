#include "models/tool/saving.h"

#include <math.h>
#include <unistd.h>

#include "models/files/training_state.h"

/* The next step overwrites the gradients, so they can be unscaled in place. */
void save_gradients(lm_work *work, const saver *s) {
    if (work->status) return;
    const tern_adamw_args *adamw = &s->training->adamw;
    tern_scale_args unscale = TERN_SCALE_ARGS_INIT;
    unscale.scale = adamw->gradient_scale;
    for (int64_t i = 0; unscale.scale != 1 && i < adamw->count; i++) {
        unscale.x = unscale.out = &adamw->gradients[i];
        LM_CALL(work, scale, &unscale);
    }
    draft d;
    lm_begin_save(work, &d, &s->to->gradients);
    lm_write_model(work, d.path, &s->source, s->training->pass->model, adamw->gradients);
    lm_end_save(work, &d, &s->to->gradients);
}

void check_worth_saving(lm_work *work, const lm_training *training) {
    tern_sum_of_squares_args sum = TERN_SUM_OF_SQUARES_ARGS_INIT;
    sum.tensors = training->adamw.weights;
    sum.count = training->adamw.count;
    sum.out = &training->sum_of_squares;
    LM_CALL(work, sum_of_squares, &sum);
    float sum_of_squares = 0;
    int32_t updates = 0;
    lm_download(work, &sum_of_squares, &training->sum_of_squares);
    lm_download(work, &updates, &training->steps);
    if (!work->status && (!isfinite(sum_of_squares) || !updates))
        lm_fail(work, TERN_ERROR_DEVICE_DATA,
                "the %s aren't finite, so the model isn't saved: the weights were damaged, the "
                "rate is too high, or the model overflows %s",
                updates ? "weights" : "gradients", tern_dtype_name(sum.tensors->dtype));
}

static void write_model(lm_work *work, const saver *s, draft *d) {
    lm_begin_save(work, d, &s->to->model);
    lm_write_model(work, d->path, &s->source, s->training->pass->model, NULL);
    record_saved_model(work, s->record, d->path);
}

static void write_state(lm_work *work, const saver *s, const draft *d, int64_t step) {
    lm_write_training_state(work, d->path, s->source.family, s->training, step, s->record->strings);
}

void save_progress(lm_work *whole, const saver *s, int64_t step) {
    if (whole->status) return;
    lm_work work = lm_branch(whole);
    draft d;
    write_model(&work, s, &d);
    write_state(&work, s, &d, step);
    lm_end_save(&work, &d, &s->to->model);
    lm_join(whole, &work);
}

void save_result(lm_work *work, const saver *s, int64_t step, bool was_skipped) {
    if (work->status) return;
    lm_destination *to = &s->to->model;
    draft d;
    write_model(work, s, &d);
    lm_work state = lm_branch(work);
    write_state(&state, s, &d, step);
    const char *flaw = was_skipped ? MAY_HAVE_DIVERGED : NULL;
    if (state.status && !work->status) {
        unlink(lm_path_in(work, d.path, LM_TRAINING_STATE));
        flaw = lm_format(work, "%s, so the run can't be resumed from this step", state.message);
    }
    lm_free(&state);
    if (flaw && lm_holds_model(to->path)) {
        lm_end_save_beside(work, &d, lm_format(work, "%s; %s is left as it was", flaw, to->name));
        return;
    }
    lm_end_save(work, &d, to);
    if (flaw) lm_fail(work, TERN_ERROR_DEVICE_DATA, "%s; the model is in %s", flaw, to->name);
}
